package llm

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// smallOutputCap is for models of unknown size: Messages insists on a cap.
const smallOutputCap = 8 << 10

// messagesFormat is the Messages protocol. Neighbours that are not the assistant's
// become blocks of one user message, so the last message stays open until the tail.
type messagesFormat struct{}

type messagesOptions struct {
	Model        string         `json:"model"`
	Stream       bool           `json:"stream"`
	MaxTokens    int            `json:"max_tokens"`
	Thinking     thinkingSwitch `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort Effort `json:"effort"`
	} `json:"output_config,omitzero"`
	Tools  []messagesTool `json:"tools,omitzero"`
	System string         `json:"system,omitzero"`
}

type messagesTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
}

// contentBlock is a part of a message.
type contentBlock struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Thinking  *string        `json:"thinking,omitzero"`
	Signature *string        `json:"signature,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	CallID    string         `json:"tool_use_id,omitzero"`
	Content   string         `json:"content,omitzero"`
	IsError   bool           `json:"is_error,omitzero"`
	Source    *imageSource   `json:"source,omitzero"`
}

func (messagesFormat) setHeaders(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

func (messagesFormat) appendHead(buf []byte, req Request, system []Message) ([]byte, error) {
	options := messagesOptions{Model: req.Model, Stream: true, MaxTokens: smallOutputCap}
	options.Thinking, options.OutputConfig.Effort = thinking(req.Effort)
	if isHosted(req.Model) {
		options.MaxTokens = hostedOutputCap
	}
	for _, tool := range req.Tools {
		options.Tools = append(options.Tools, messagesTool{tool.Name, tool.Description, tool.schema()})
	}
	var prompts []string
	for _, message := range system {
		prompts = append(prompts, message.Text)
	}
	options.System = strings.Join(prompts, "\n\n")
	return appendOpenRequest(buf, options)
}

func (messagesFormat) appendMessage(buf []byte, message Message, previous Role, effort Effort) ([]byte, error) {
	opening := `{"role":"` + string(speaker(message.Role)) + `","content":[`
	separator := "]}," + opening
	if previous == "" {
		separator = opening
	} else if speaker(previous) == speaker(message.Role) {
		separator = ","
	}
	for _, block := range toBlocks(message, effort) {
		var err error
		if buf, err = appendJSON(append(buf, separator...), block); err != nil {
			return nil, err
		}
		separator = ","
	}
	return buf, nil
}

func (messagesFormat) tail() string { return "]}]}" }

func speaker(role Role) Role {
	if role == Assistant {
		return Assistant
	}
	return User
}

// toBlocks returns at least one block, and never an empty text.
func toBlocks(message Message, effort Effort) []contentBlock {
	if message.Role == Tool {
		return []contentBlock{{Type: "tool_result", CallID: message.CallID, Content: sendableText(message), IsError: message.IsError}}
	}
	var blocks []contentBlock
	if message.Role == Assistant && (effort != EffortOff || message.Reasoning != "") {
		blocks = append(blocks, contentBlock{Type: "thinking", Thinking: &message.Reasoning, Signature: &message.Signature})
	}
	if message.Text != "" || len(message.Calls) == 0 {
		blocks = append(blocks, contentBlock{Type: "text", Text: sendableText(message)})
	}
	for _, image := range message.Images {
		blocks = append(blocks, contentBlock{Type: "image", Source: &imageSource{"base64", image.MediaType, image.Data}})
	}
	for _, call := range message.Calls {
		blocks = append(blocks, contentBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: jsontext.Value(sendableArguments(call))})
	}
	return blocks
}
