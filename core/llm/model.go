// Package llm speaks to language models: the conversation types, both of
// DeepSeek's wire protocols, and retries. Start at Model and Client.Complete: an
// encoder makes the request, an Assembler parses the stream, and ReadReply makes a Reply of it.
package llm

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Model answers a conversation with one assembled reply.
type Model interface {
	Complete(context.Context, Request) (Reply, error)
}

// ModelFunc adapts a function to Model.
type ModelFunc func(context.Context, Request) (Reply, error)

// Complete calls f.
func (f ModelFunc) Complete(ctx context.Context, req Request) (Reply, error) { return f(ctx, req) }

// Request is one call to a model.
type Request struct {
	Model    string
	Effort   Effort
	Tools    []ToolSpec
	Messages []Message
}

// Effort is how hard a model thinks. Empty leaves it to the server.
type Effort string

// The efforts that DeepSeek offers.
const (
	EffortOff  Effort = "off"
	EffortLow  Effort = "low"
	EffortHigh Effort = "high"
	EffortMax  Effort = "max"
)

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"` // a JSON Schema
}

// Role says who speaks in a message.
type Role string

// The roles.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Source says where a message came from, in the words of dsh's log. The set is open.
type Source string

// The sources that dshkit writes.
const (
	FromSystemPrompt Source = "system-prompt"
	FromRuntime      Source = "runtime-context"
	FromInstructions Source = "agent-instructions"
	FromRepeatGuard  Source = "repeat-tool-reminder"
	FromProof        Source = "plugin:dshkit-proof"
	FromUser         Source = "user"
	FromModel        Source = "model"
	FromTool         Source = "tool"
)

// Message is one entry of a conversation.
type Message struct {
	Role   Role
	Source Source
	Text   string
	Images []*Image // only in a user's message

	// An assistant's message. Servers insist on getting all of it back unchanged.
	Reasoning        string
	Signature        string // of the thinking block, on Messages
	ReasoningDetails string // raw JSON, from OpenRouter
	Calls            []ToolCall

	// A tool's result.
	CallID  string
	IsError bool
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string // as the model wrote them: may be empty or invalid JSON
}

// Reply is a model's whole answer to one request.
type Reply struct {
	Message Message
	Cut     bool   // the output limit ended it, so its calls must not run
	Usage   *Usage // nil if the server did not say
}

// Usage counts tokens. Input leaves out cache reads; output includes reasoning.
type Usage struct {
	InputTokens      int64 `json:"inputTokens"`
	CacheReadTokens  int64 `json:"cacheReadTokens"`
	CacheWriteTokens int64 `json:"cacheWriteTokens"`
	OutputTokens     int64 `json:"outputTokens"`
}

// Plus returns the sum of u and other.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		InputTokens:      u.InputTokens + other.InputTokens,
		CacheReadTokens:  u.CacheReadTokens + other.CacheReadTokens,
		CacheWriteTokens: u.CacheWriteTokens + other.CacheWriteTokens,
		OutputTokens:     u.OutputTokens + other.OutputTokens,
	}
}

// Total counts every token of the prompt and the reply.
func (u Usage) Total() int64 {
	return u.InputTokens + u.CacheReadTokens + u.CacheWriteTokens + u.OutputTokens
}

// Protocol is a wire format.
type Protocol string

// The protocols.
const (
	Chat     Protocol = "chat"
	Messages Protocol = "messages"
)

// Endpoint says where and how a model is reached.
type Endpoint struct {
	BaseURL     string   // empty: DefaultBaseURL
	Protocol    Protocol // empty: Messages if BaseURL ends in /anthropic, else Chat
	Key         string
	IdleTimeout time.Duration // the longest silence, from connecting to the last byte; 0: DefaultIdleTimeout
}

// Retry reports a failed attempt that will be made again.
type Retry struct {
	Number, Max int // Number counts from 1
	Delay       time.Duration
	Err         error
	Usage       *Usage // what the failed attempt used, if the server said
}
