package llm

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// chatFormat is the Chat Completions protocol.
type chatFormat struct{}

type chatOptions struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens int            `json:"max_tokens,omitzero"`
	Thinking  thinkingSwitch `json:"thinking,omitzero"`
	Effort    Effort         `json:"reasoning_effort,omitzero"`
	Tools     []chatTool     `json:"tools,omitzero"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function ToolSpec `json:"function"`
}

type chatMessage struct {
	Role             Role           `json:"role"`
	Content          string         `json:"content"`
	Reasoning        *string        `json:"reasoning_content,omitzero"`
	ReasoningDetails jsontext.Value `json:"reasoning_details,omitzero"`
	Calls            []chatCall     `json:"tool_calls,omitzero"`
	CallID           string         `json:"tool_call_id,omitzero"`
}

type chatCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (chatFormat) setHeaders(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

func (chatFormat) appendHead(buf []byte, req Request, system []Message) ([]byte, error) {
	options := chatOptions{Model: req.Model, Stream: true}
	options.StreamOptions.IncludeUsage = true
	options.Thinking, options.Effort = thinking(req.Effort)
	if isHosted(req.Model) { // any other server knows best what fits its context
		options.MaxTokens = hostedOutputCap
	}
	for _, tool := range req.Tools {
		tool.Parameters = tool.schema()
		options.Tools = append(options.Tools, chatTool{"function", tool})
	}
	buf, err := appendOpenRequest(buf, options)
	for i := 0; i < len(system) && err == nil; i++ {
		buf, err = appendJSON(buf, toChatMessage(system[i]))
		buf = append(buf, ',')
	}
	return buf, err
}

func (chatFormat) appendMessage(buf []byte, message Message, previous Role, _ Effort) ([]byte, error) {
	if previous != "" {
		buf = append(buf, ',')
	}
	if len(message.Images) > 0 {
		return appendJSON(buf, toChatImageMessage(message))
	}
	return appendJSON(buf, toChatMessage(message))
}

func (chatFormat) tail() string { return "]}" }

func toChatMessage(message Message) chatMessage {
	if message.Role != Assistant {
		return chatMessage{Role: message.Role, Content: sendableText(message), CallID: message.CallID}
	}
	// DeepSeek refuses a history in which any reply lacks content or reasoning; "" will do for both.
	wire := chatMessage{Role: Assistant, Content: message.Text, Reasoning: &message.Reasoning}
	if details := jsontext.Value(message.ReasoningDetails); details.IsValid() {
		wire.ReasoningDetails = details
	}
	for _, call := range message.Calls {
		wire.Calls = append(wire.Calls, chatCall{call.ID, "function", chatFunction{call.Name, sendableArguments(call)}})
	}
	return wire
}
