package llm

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// wireFormat is how the requests of the protocols differ.
type wireFormat interface {
	setHeaders(header http.Header, key string)
	// appendHead opens a request: its options, its tools and the system messages that lead it.
	appendHead(buf []byte, req Request, system []Message) ([]byte, error)
	// appendMessage adds the next message. Previous is the role before it, or "" just after the head.
	appendMessage(buf []byte, message Message, previous Role, effort Effort) ([]byte, error)
	// tail closes a request that has a message after its head.
	tail() string
}

// body is an encoded request. Its bytes never change, because net/http can
// still be sending them after an early answer has ended the attempt.
type body struct {
	prefix []byte
	tail   string
}

func (b body) size() int64 { return int64(len(b.prefix) + len(b.tail)) }

func (b body) open() io.ReadCloser {
	return io.NopCloser(&net.Buffers{b.prefix, []byte(b.tail)})
}

// encoder keeps the last request's bytes, so that a step costs only what it adds.
// Messages come last in a request, which lets the buffer grow by appending alone.
type encoder struct {
	mu      sync.Mutex
	encoded Request // a private copy of what buf holds
	buf     []byte
}

func (e *encoder) encode(format wireFormat, req Request) (body, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	lead := slices.IndexFunc(req.Messages, func(m Message) bool { return m.Role != System })
	if lead < 0 {
		return body{}, errors.New("it has no message to answer")
	}
	if !e.isStartOf(req) || len(e.encoded.Messages) <= lead {
		head, err := format.appendHead(nil, req, req.Messages[:lead])
		if err != nil {
			return body{}, err
		}
		e.buf = head
		e.encoded = Request{Model: req.Model, Effort: req.Effort, Tools: cloneTools(req.Tools), Messages: slices.Clone(req.Messages[:lead])}
	}
	for i := len(e.encoded.Messages); i < len(req.Messages); i++ {
		message, previous := req.Messages[i], Role("")
		if i > lead {
			previous = req.Messages[i-1].Role
		}
		buf, err := format.appendMessage(e.buf, message, previous, req.Effort)
		if err != nil {
			return body{}, err
		}
		message.Calls, message.Images = slices.Clone(message.Calls), slices.Clone(message.Images)
		e.buf, e.encoded.Messages = buf, append(e.encoded.Messages, message)
	}
	return body{e.buf, format.tail()}, nil
}

// isStartOf is cheap for a growing history: strings that share memory are equal without being read.
func (e *encoder) isStartOf(req Request) bool {
	known := e.encoded
	if known.Model != req.Model || known.Effort != req.Effort || !slices.EqualFunc(known.Tools, req.Tools, sameTool) || len(known.Messages) > len(req.Messages) {
		return false
	}
	for i := range known.Messages {
		if !sameMessage(&known.Messages[i], &req.Messages[i]) {
			return false
		}
	}
	return true
}

func sameTool(a, b ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

func sameMessage(a, b *Message) bool {
	return a.Role == b.Role && a.Text == b.Text && a.CallID == b.CallID && a.IsError == b.IsError && slices.Equal(a.Calls, b.Calls) &&
		a.Reasoning == b.Reasoning && a.Signature == b.Signature && a.ReasoningDetails == b.ReasoningDetails && slices.Equal(a.Images, b.Images)
}

func cloneTools(tools []ToolSpec) []ToolSpec {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Parameters = tools[i].Parameters.Clone()
	}
	return tools
}

func appendJSON(buf []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(buf)
	err := json.MarshalWrite(out, value, core.LenientJSON())
	return out.Bytes(), err
}

// appendOpenRequest writes the object options, and leaves it open at the start of a list of messages.
func appendOpenRequest(buf []byte, options any) ([]byte, error) {
	buf, err := appendJSON(buf, options)
	return append(bytes.TrimSuffix(buf, []byte("}")), `,"messages":[`...), err
}

// thinkingSwitch is DeepSeek's own field, which other servers may refuse. It is sent only when asked for.
type thinkingSwitch struct {
	Type string `json:"type"`
}

// thinking splits an effort into the switch and the level. Zero values are not sent.
func thinking(effort Effort) (thinkingSwitch, Effort) {
	switch effort {
	case "":
		return thinkingSwitch{}, ""
	case EffortOff:
		return thinkingSwitch{"disabled"}, ""
	default:
		return thinkingSwitch{"enabled"}, effort
	}
}

func (t ToolSpec) schema() jsontext.Value {
	if len(t.Parameters) == 0 {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return t.Parameters
}

// sendableArguments stands in for broken arguments, which some servers refuse to see again.
func sendableArguments(call ToolCall) string {
	if isObject(call.Arguments) {
		return call.Arguments
	}
	return "{}"
}

func isObject(text string) bool {
	value := jsontext.Value(text)
	return value.Kind() == '{' && value.IsValid(core.LenientJSON())
}

// sendableText stands in for an empty result or prompt, which some servers refuse.
func sendableText(message Message) string {
	if message.Role == Tool {
		return cmp.Or(message.Text, "(no output)")
	}
	return cmp.Or(message.Text, "(empty)")
}
