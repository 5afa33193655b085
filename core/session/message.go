package session

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"dshkit/core/llm"
)

// message is a message as a log holds it.
type message struct {
	ID         string   `json:"id"`
	Role       llm.Role `json:"role"`
	Content    []block  `json:"content"`
	Source     source   `json:"source"`
	ToolCallID string   `json:"toolCallId,omitzero"`
	IsError    *bool    `json:"isError,omitzero"`
}

type source struct {
	Kind   llm.Source `json:"kind"`
	Plugin string     `json:"plugin,omitzero"` // up to v3
	CallID string     `json:"callId,omitzero"`
	author
	CompactionID string         `json:"compactionId,omitzero"`
	ReplayState  jsontext.Value `json:"replayState,omitzero"` // its shape is up to the provider
}

// author is the model that wrote a reply.
type author struct {
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
}

// block is one part of a message. Its pointers tell empty, which is written, from absent.
type block struct {
	Type      string  `json:"type"`
	Text      *string `json:"text,omitzero"`
	ID        string  `json:"id,omitzero"`
	Name      *string `json:"name,omitzero"`
	Arguments *string `json:"arguments,omitzero"`

	Attachment jsontext.Value `json:"attachment,omitzero"`

	// Up to v3 a tool's result is wrapped in a block.
	ToolCallID string  `json:"toolCallId,omitzero"`
	Content    []block `json:"content,omitzero"`
	IsError    bool    `json:"isError,omitzero"`
}

const (
	blockText      = "text"
	blockReasoning = "reasoning"
	blockCall      = "tool-call"
	blockResult    = "tool-result"
)

// messageData is the data of a message event in any generation. A user's message,
// and every message of early v0, lies directly in it.
type messageData struct {
	message
	Wrapped    *message `json:"message"`
	CallID     string   `json:"callId"`
	Provenance author   `json:"provenance"`
}

func (d *messageData) logged() *message { return cmp.Or(d.Wrapped, &d.message) }

func (d messageData) decode(role llm.Role) (llm.Message, author) {
	logged := d.logged()
	decoded := llm.Message{Role: role, Source: logged.Source.kind(role)}
	addBlocks(&decoded, logged.Content)
	switch role {
	case llm.Assistant:
		decoded.Signature = gjson.GetBytes(logged.Source.ReplayState, `blocks.#(type=="reasoning").signature`).Str
		decoded.ReasoningDetails = gjson.GetBytes(logged.Source.ReplayState, "response.reasoningDetails").Str
	case llm.Tool:
		decoded.CallID = cmp.Or(logged.ToolCallID, decoded.CallID, logged.Source.CallID, d.CallID)
		decoded.IsError = decoded.IsError || valueOf(logged.IsError)
	}
	return decoded, cmp.Or(logged.Source.author, d.Provenance)
}

func addBlocks(to *llm.Message, blocks []block) {
	var text, reasoning []string // joining one string does not copy it
	for _, part := range blocks {
		switch part.Type {
		case blockText:
			text = append(text, valueOf(part.Text))
		case blockReasoning:
			reasoning = append(reasoning, valueOf(part.Text))
		case blockCall:
			to.Calls = append(to.Calls, llm.ToolCall{ID: part.ID, Name: valueOf(part.Name), Arguments: valueOf(part.Arguments)})
		case blockResult:
			addBlocks(to, part.Content)
			text = append(text, to.Text)
			to.CallID, to.IsError = part.ToolCallID, part.IsError
		case blockImage, "file": // their bytes are not in the log
			text = append(text, Attachment{Kind: part.Type}.StandIn())
		}
	}
	to.Text, to.Reasoning = strings.Join(text, ""), strings.Join(reasoning, "")
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// kind names a source as v4 does.
func (s source) kind(role llm.Role) llm.Source {
	switch {
	case role == llm.System:
		return llm.FromSystemPrompt
	case role == llm.Assistant:
		return llm.FromModel
	case role == llm.Tool:
		return llm.FromTool
	case s.Kind != "plugin":
		return cmp.Or(s.Kind, llm.FromUser)
	}
	switch s.Plugin {
	case "@deepseek-ai/dsh-system-prompt":
		return llm.FromRuntime
	case "compact":
		return "compact-checkpoint"
	case "repeat-tool-reminder", "tool-jobs", "tool-goal", "hooks-codex", "hooks-claude-code":
		return llm.Source(s.Plugin)
	default:
		return llm.Source("plugin:" + s.Plugin)
	}
}

// encodeMessage gives m its v4 form, less what only a reply has.
func encodeMessage(m llm.Message) message {
	logged := message{ID: uuid.NewString(), Role: m.Role, Source: source{Kind: source{Kind: m.Source}.kind(m.Role)}}
	if m.Reasoning != "" || m.Signature != "" {
		logged.Content = append(logged.Content, block{Type: blockReasoning, Text: &m.Reasoning})
	}
	if m.Text != "" {
		logged.Content = append(logged.Content, block{Type: blockText, Text: &m.Text})
	}
	for _, image := range m.Images {
		logged.Content = append(logged.Content, imageBlock(image))
	}
	for _, call := range m.Calls {
		logged.Content = append(logged.Content, block{Type: blockCall, ID: call.ID, Name: &call.Name, Arguments: &call.Arguments})
	}
	if m.Role == llm.Tool {
		logged.ToolCallID, logged.Source.CallID, logged.IsError = m.CallID, m.CallID, &m.IsError
	}
	return logged
}
