package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

const (
	maxEager   = 4000 // bytes of MCP tools that are shown whole
	maxListing = 2600 // bytes of names that are shown in their place
	maxFound   = 50

	loaderSchema = `{"type":"object","properties":{"names":{"type":"array","items":{"type":"string"},"description":"Full names to load"},` +
		`"search":{"type":"string","description":"Words to look for in names and descriptions"}}}`
)

// Lazy hides MCP tools, once they are large, until the model asks for them. It
// has a part on each side of a Tap, which so sees the whole list and every call.
type Lazy struct {
	hidden []llm.ToolSpec
	loader llm.ToolSpec
	wanted []string // in the order asked for, so that the list of tools only ever grows at its end
}

type loadRequest struct {
	Names  []string `json:"names"`
	Search string   `json:"search"`
}

// NewLazy returns a Lazy that keeps loaded what earlier turns have loaded.
func NewLazy(history []llm.Message) *Lazy {
	l := &Lazy{}
	for _, message := range history {
		for _, call := range message.Calls {
			l.note(call)
		}
	}
	return l
}

// requestIn is what a call asks to have loaded. Calling a hidden tool loads it too.
func requestIn(call llm.ToolCall) (request loadRequest) {
	if strings.HasPrefix(call.Name, agent.MCPPrefix) {
		return loadRequest{Names: []string{call.Name}}
	}
	if call.Name != agent.LoadTools || json.Unmarshal([]byte(call.Arguments), &request) != nil {
		return loadRequest{}
	}
	return request
}

func (l *Lazy) note(call llm.ToolCall) {
	for _, name := range requestIn(call).Names {
		if !slices.Contains(l.wanted, name) {
			l.wanted = append(l.wanted, name)
		}
	}
}

// Hiding is the part on the model's side.
func (l *Lazy) Hiding(tools agent.Toolbox) agent.Toolbox { return hiding{tools, l} }

type hiding struct {
	agent.Toolbox
	*Lazy
}

func (h hiding) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	all, err := h.Toolbox.Specs(ctx)
	if err != nil {
		return nil, err
	}
	if h.hidden == nil {
		h.hide(all)
	}
	shown := slices.DeleteFunc(slices.Clone(all), agent.IsMCP)
	if h.hidden == nil {
		return append(shown, agent.MCPTools(all)...), nil
	}
	shown = append(shown, h.loader)
	for _, name := range h.wanted {
		if i := h.index(name); i >= 0 {
			shown = append(shown, h.hidden[i])
		}
	}
	return shown, nil
}

func (h hiding) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	h.note(call)
	return h.Toolbox.Call(ctx, call)
}

func (l *Lazy) hide(all []llm.ToolSpec) {
	specs, size := agent.MCPTools(all), 0
	for _, spec := range specs {
		size += len(`{"type":"function","function":{"name":"","description":"","parameters":}},`) + len(spec.Name) + len(spec.Description) + len(spec.Parameters)
	}
	if size > maxEager {
		about := "Find and load more tools. Load a tool before you call it; its full name is its line's prefix and then its own name.\n"
		l.hidden, l.loader = specs, llm.ToolSpec{Name: agent.LoadTools, Description: about + listing(specs), Parameters: []byte(loaderSchema)}
	}
}

func (l *Lazy) index(name string) int {
	return slices.IndexFunc(l.hidden, func(spec llm.ToolSpec) bool { return spec.Name == name })
}

// listing gives each server a line, and a share of the room.
func listing(specs []llm.ToolSpec) string {
	var servers []string
	names := map[string][]string{}
	for _, spec := range specs {
		server, name, _ := strings.Cut(strings.TrimPrefix(spec.Name, agent.MCPPrefix), "__")
		if names[server] == nil {
			servers = append(servers, server)
		}
		names[server] = append(names[server], name)
	}
	slices.SortStableFunc(servers, func(a, b string) int { return len(names[a]) - len(names[b]) }) // what the small leave goes to the large
	var text strings.Builder
	for i, server := range servers {
		end := text.Len() + (maxListing-text.Len())/(len(servers)-i)
		text.WriteString(agent.MCPPrefix + server + "__:")
		for j, name := range names[server] {
			if text.Len()+len(name) >= end {
				fmt.Fprintf(&text, " (%d more: search)", len(names[server])-j)
				break
			}
			text.WriteString(" " + name)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Answering is the part on the live side.
func (l *Lazy) Answering(tools agent.Toolbox) agent.Toolbox {
	return answering{agent.Layer{Toolbox: tools}, l}
}

type answering struct {
	agent.Layer
	*Lazy
}

func (a answering) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if call.Name != agent.LoadTools || a.hidden == nil {
		return a.Toolbox.Call(ctx, call)
	}
	request := requestIn(call)
	if len(request.Names) == 0 && request.Search == "" {
		return failed("INVALID_ARGS", "give names, a list of tools to load, or search, a text"), nil
	}
	var lines []string
	for _, name := range request.Names {
		if a.index(name) >= 0 {
			lines = append(lines, "Loaded "+name)
		} else {
			lines = append(lines, fmt.Sprintf("There is no tool %q. Give a full name, or search.", name))
		}
	}
	if request.Search != "" {
		lines = append(lines, a.search(request.Search)...)
	}
	return agent.Output{Text: strings.Join(lines, "\n")}, nil
}

// search lists the tools that have the most of the words.
func (l *Lazy) search(query string) (lines []string) {
	words, most := strings.Fields(strings.ToLower(query)), 1
	for _, spec := range l.hidden {
		text, count := strings.ToLower(spec.Name+" "+spec.Description), 0
		for _, word := range words {
			if strings.Contains(text, word) {
				count++
			}
		}
		if count > most {
			most, lines = count, nil
		}
		if count == most {
			lines = append(lines, fmt.Sprintf("%s: %.160s", spec.Name, strings.Join(strings.Fields(spec.Description), " ")))
		}
	}
	switch {
	case len(lines) == 0:
		return []string{"No tool matches."}
	case len(lines) > maxFound:
		return append(lines[:maxFound], fmt.Sprintf("(%d more: add a word)", len(lines)-maxFound))
	}
	return lines
}
