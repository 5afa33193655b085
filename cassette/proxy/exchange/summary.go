package exchange

import (
	"cmp"
	"fmt"
	"strings"

	"dshkit/cassette"
	"dshkit/core/llm"
)

// Summary is an exchange as a transcript shows it.
type Summary struct {
	Step               int
	Lane, Method, Path string
	Status             int
	Model              string
	Added              []llm.Message // what the request adds, but for the earlier reply that it repeats
	Reply              llm.Message   // of the first choice
	Body               string        // an answer that is not a model's reply
	Usage              *llm.Usage
}

// Summarizer reads the lines of one cassette, in order. Its zero value is ready.
type Summarizer struct {
	lengths map[int]int // the number of messages in each step that got a reply
}

// Read summarises an "http" line. For a line of any other kind it returns the zero Summary.
func (s *Summarizer) Read(line cassette.Line) (Summary, error) {
	var entry Entry
	if line.Kind != cassette.KindHTTP {
		return Summary{}, nil
	}
	if err := line.Decode(&entry); err != nil {
		return Summary{}, err
	}
	options := parsed(entry.Request)
	summary := Summary{
		Step: entry.Step, Lane: entry.Lane, Method: entry.Method, Path: entry.Path, Status: entry.Status,
		Model: options.Get("model").Text, Added: s.added(entry, options.Get("system")), Body: entry.Body.describe(),
	}
	if reply := parsed(entry.Reply); reply.IsSet() {
		summary.Usage = llm.UsageOf(route{entry.Method, entry.Path}.protocol(), reply)
		if choices := reply.Get("choices").Items; len(choices) > 0 {
			reply = choices[0].Get("message")
		}
		summary.Reply = messageOf(llm.Assistant, reply)
		if s.lengths == nil {
			s.lengths = map[int]int{}
		}
		s.lengths[entry.Step] = entry.Keep + len(entry.Add)
	}
	return summary, nil
}

func (s *Summarizer) added(entry Entry, system value) (added []llm.Message) {
	if system.IsSet() && entry.Keep == 0 {
		added = append(added, llm.Message{Role: llm.System, Text: textOf(system)})
	}
	if entry.Sent != nil {
		added = append(added, llm.Message{Role: llm.User, Text: entry.Sent.describe()})
	} else if entry.Request != nil && entry.Keep+len(entry.Add) == 0 {
		added = append(added, llm.Message{Role: llm.User, Text: string(entry.Request)})
	}
	for i, stored := range entry.Add {
		message := parsed(stored)
		role := llm.Role(message.Get("role").Text)
		if i == 0 && role == llm.Assistant && entry.Keep > 0 && s.lengths[entry.After] == entry.Keep {
			continue
		}
		results := resultsIn(message)
		added = append(added, results...)
		if said := messageOf(role, message); role != llm.Tool && (said.Text != "" || results == nil) {
			added = append(added, said)
		}
	}
	return added
}

func (b *Body) describe() string {
	switch {
	case b == nil:
		return ""
	case b.Base64 != nil:
		return fmt.Sprintf("[%d bytes, digest %016x]", len(b.Base64), digestOf(0, str("", b.content())))
	default:
		return b.Text
	}
}

// messageOf reads a message of either protocol, less its tool results.
func messageOf(role llm.Role, message value) llm.Message {
	said := llm.Message{Role: role, Text: textOf(message.Get("content")), Reasoning: cmp.Or(textOf(message.Get("reasoning_content")), textOf(message.Get("reasoning")))}
	for _, call := range message.Get("tool_calls").Items {
		function := call.Get("function")
		said.Calls = append(said.Calls, llm.ToolCall{ID: call.Get("id").Text, Name: function.Get("name").Text, Arguments: function.Get("arguments").Text})
	}
	for _, block := range message.Get("content").Items {
		if said.Reasoning += block.Get("thinking").Text; block.Get("input").IsSet() {
			said.Calls = append(said.Calls, llm.ToolCall{ID: block.Get("id").Text, Name: block.Get("name").Text, Arguments: string(block.Get("input").JSON())})
		}
	}
	return said
}

// resultsIn lists the tool results of a message of either protocol.
func resultsIn(message value) (results []llm.Message) {
	for _, part := range append([]value{message}, message.Get("content").Items...) {
		if isResult(part) {
			results = append(results, llm.Message{
				Role: llm.Tool, Text: textOf(part.Get("content")), IsError: part.Get("is_error").Kind == 't',
				CallID: cmp.Or(part.Get("tool_call_id").Text, part.Get("tool_use_id").Text),
			})
		}
	}
	return results
}

// textOf reads content that is a string or a list of blocks.
func textOf(content value) string {
	if content.Kind == '"' {
		return content.Text
	}
	var texts []string
	for _, block := range content.Items {
		if kind := block.Get("type").Text; kind == "text" {
			texts = append(texts, block.Get("text").Text)
		} else if strings.HasPrefix(kind, "image") {
			texts = append(texts, fmt.Sprintf("[image, digest %016x]", digestOf(0, block)))
		}
	}
	return strings.Join(texts, "\n")
}
