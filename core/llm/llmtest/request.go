package llmtest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core/llm"
)

// Received is a request as the server saw it.
type Received struct {
	Protocol   llm.Protocol
	Path       string
	Header     http.Header
	RemoteAddr string
	Body       []byte

	Model    string
	Stream   bool
	Messages []Message
	Tools    []string // their names
	Fault    string   // why the server refused it without asking the script
}

// Message is an entry of a request's history, alike for both protocols: on Messages,
// the system prompt, each tool result and each text or image block of a user count as one.
type Message struct {
	Role      llm.Role
	Text      string
	Images    []Image
	Reasoning string
	Signature string
	Calls     []Call
	CallID    string
	IsError   bool // only Messages carries it
}

func (r Received) hasKey(key string) bool {
	return r.Header.Get("Authorization") == "Bearer "+key || r.Protocol == llm.Messages && r.Header.Get("X-Api-Key") == key
}

// wireRequest has the fields of both protocols.
type wireRequest struct {
	Model         string         `json:"model"`
	Stream        bool           `json:"stream"`
	StreamOptions *struct{}      `json:"stream_options"`
	MaxTokens     *int64         `json:"max_tokens"`
	ToolChoice    jsontext.Value `json:"tool_choice"`
	Effort        string         `json:"reasoning_effort"`
	Thinking      struct {
		Type string `json:"type"`
	} `json:"thinking"`
	System   content       `json:"system"`
	Messages []wireMessage `json:"messages"`
	Tools    []struct {
		Name     string    `json:"name"`
		Schema   *struct{} `json:"input_schema"`
		Function function  `json:"function"`
	} `json:"tools"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type wireMessage struct {
	Role      llm.Role `json:"role"`
	Content   content  `json:"content"`
	Reasoning *string  `json:"reasoning_content"`
	CallID    string   `json:"tool_call_id"`
	Calls     []struct {
		ID       string   `json:"id"`
		Function function `json:"function"`
	} `json:"tool_calls"`
}

// content is a list of blocks, or a string that stands for one text block. Null is nil.
type content []block

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Signature *string        `json:"signature"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	CallID    string         `json:"tool_use_id"`
	Content   content        `json:"content"`
	IsError   bool           `json:"is_error"`
	Source    Image          `json:"source"`
	ImageURL  struct {
		URL imageURL `json:"url"`
	} `json:"image_url"`
}

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.UnmarshalDecode(dec, &(*c)[0].Text)
}

func (c content) text() string {
	text := ""
	for _, b := range c {
		text += b.Text
	}
	return text
}

func (m wireMessage) hasReasoning() bool {
	return m.Reasoning != nil || slices.ContainsFunc(m.Content, func(b block) bool { return b.Type == "thinking" && b.Signature != nil })
}

// decode fills in req from its Body, and returns the wire form for the rules to judge.
func decode(req *Received) (wireRequest, error) {
	var wire wireRequest
	if err := json.Unmarshal(req.Body, &wire, jsontext.AllowDuplicateNames(true)); err != nil {
		return wire, fmt.Errorf("failed to deserialize the JSON body: %w", err)
	}
	req.Model, req.Stream = wire.Model, wire.Stream
	if req.Protocol == llm.Messages && wire.System != nil {
		req.Messages = []Message{{Role: llm.System, Text: wire.System.text()}}
	}
	for _, message := range wire.Messages {
		req.Messages = append(req.Messages, message.entries(req.Protocol)...)
	}
	for _, tool := range wire.Tools {
		name := tool.Function.Name
		if req.Protocol == llm.Messages && tool.Schema != nil {
			name = tool.Name
		}
		if name == "" {
			return wire, errors.New("a tool lacks its name or its schema")
		}
		req.Tools = append(req.Tools, name)
	}
	return wire, nil
}

func (m wireMessage) entries(protocol llm.Protocol) []Message {
	switch {
	case protocol == llm.Chat:
		return []Message{m.chatEntry()}
	case m.Role == llm.User:
		return m.userEntries()
	default:
		return []Message{m.blocksEntry()}
	}
}

func (m wireMessage) chatEntry() Message {
	entry := Message{Role: m.Role, Text: m.Content.text(), Images: m.Content.images(), CallID: m.CallID}
	if m.Reasoning != nil {
		entry.Reasoning = *m.Reasoning
	}
	for _, call := range m.Calls {
		entry.Calls = append(entry.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	return entry
}

func (m wireMessage) userEntries() []Message {
	entries := make([]Message, len(m.Content))
	for i, b := range m.Content {
		entries[i] = Message{Role: llm.User, Text: b.Text, Images: content{b}.images()}
		if b.Type == "tool_result" {
			entries[i] = Message{Role: llm.Tool, Text: b.Content.text(), CallID: b.CallID, IsError: b.IsError}
		}
	}
	return entries
}

func (m wireMessage) blocksEntry() Message {
	entry := Message{Role: m.Role, Text: m.Content.text()}
	for _, b := range m.Content {
		entry.Reasoning += b.Thinking
		if b.Signature != nil {
			entry.Signature = *b.Signature
		}
		if b.Type == "tool_use" {
			entry.Calls = append(entry.Calls, Call{b.ID, b.Name, string(b.Input)})
		}
	}
	return entry
}
