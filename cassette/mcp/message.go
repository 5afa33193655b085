// Package mcp stands between an MCP client and its server, to record what they
// say or to say it again without the server. Start at Front.Record, in which a relay
// feeds a collector, and Front.Replay, in which a player asks an index. docs/mcp.md describes both.
package mcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// The methods that need more than relaying.
const (
	discover     = "server/discover"
	initialize   = "initialize"
	initialized  = "notifications/initialized"
	ping         = "ping"
	listen       = "subscriptions/listen"
	acknowledged = "notifications/subscriptions/acknowledged"
	progress     = "notifications/progress"
	cancelled    = "notifications/cancelled"
)

// Keys of _meta in the modern era.
const (
	versionKey      = "io.modelcontextprotocol/protocolVersion"
	subscriptionKey = "io.modelcontextprotocol/subscriptionId"
)

// JSON-RPC error codes.
const (
	parseError     = -32700
	methodNotFound = -32601
	internalError  = -32603
)

// A message is JSON-RPC as it was sent, so that members unknown to dshkit survive.
type message string

// MarshalJSON writes the message as the object that it is.
func (m message) MarshalJSON() ([]byte, error) { return []byte(m), nil }

// UnmarshalJSON accepts any object.
func (m *message) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '{' {
		return errors.New("an MCP message must be an object")
	}
	*m = message(data)
	return nil
}

// messagesIn returns the message on a line, or those of a batch. Anything else gives none.
func messagesIn(line string) (found []message) {
	if !jsontext.Value(line).IsValid(core.LenientJSON()) {
		return nil
	}
	for _, value := range gjson.Parse(line).Array() {
		m := message(value.Raw)
		if !value.IsObject() || m.method() == "" && !m.get("result").Exists() && !m.get("error").Exists() {
			return nil
		}
		found = append(found, m)
	}
	return found
}

func (m message) get(path ...string) gjson.Result {
	if len(path) == 1 {
		return gjson.Get(string(m), gjson.Escape(path[0]))
	}
	escaped := make([]string, len(path))
	for i, name := range path {
		escaped[i] = gjson.Escape(name)
	}
	return gjson.Get(string(m), strings.Join(escaped, "."))
}

// handle returns an id or a token in the one spelling that dshkit compares and sends, or "".
func (m message) handle(path ...string) string {
	switch value := m.get(path...); value.Type {
	case gjson.String:
		return quoted(value.Str)
	case gjson.Number:
		return value.Raw
	default:
		return ""
	}
}

func (m message) method() string        { return m.get("method").Str }
func (m message) id() string            { return m.handle("id") }
func (m message) progressToken() string { return m.handle("params", "_meta", "progressToken") }
func (m message) cancelledID() string   { return m.handle("params", "requestId") }
func (m message) isRequest() bool       { return m.method() != "" && m.id() != "" }

// subject is the tool, prompt or resource that a request is about.
func (m message) subject() string {
	if name := m.get("params", "name"); name.Exists() {
		return name.Str
	}
	return m.get("params", "uri").Str
}

func (m message) title() string { return strings.TrimSpace(m.method() + " " + m.subject()) }

// with replaces the member at path by a JSON value, or removes it if that is "". It adds none.
func (m message) with(value string, path ...string) message {
	if !m.get(path...).Exists() {
		return m
	}
	object := gjson.Parse(string(m))
	if !object.IsObject() {
		return m
	}
	var members []string
	for name, member := range object.ForEach {
		switch {
		case name.Str != path[0]:
		case len(path) > 1:
			member.Raw = string(message(member.Raw).with(value, path[1:]...))
		default:
			member.Raw = value
		}
		if member.Raw != "" {
			members = append(members, name.Raw+":"+member.Raw)
		}
	}
	return message("{" + strings.Join(members, ",") + "}")
}

func (m message) without(path ...string) message { return m.with("", path...) }

// bare is the message without what addressed puts back.
func (m message) bare() message { return m.without("jsonrpc").without("id") }

// addressed makes a bare message whole. A notification has no id.
func (m message) addressed(id string) message {
	opening := `{"jsonrpc":"2.0",`
	if id != "" {
		opening += `"id":` + id + ","
	}
	return message(opening) + m[1:]
}

// canonical is what counts in something that a client sent: equal values give equal text.
func (m message) canonical() message {
	m = m.bare().without("params", "_meta").without("result", "_meta")
	if m.method() == initialize {
		m = m.without("params", "clientInfo").without("params", "capabilities")
	}
	value := jsontext.Value(m)
	// Integers stay as they are: a large one would lose digits.
	_ = value.Format(core.LenientJSON(), jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true)) // valid, as it was parsed
	if m = message(value); slices.Contains([]string{"{}", "null"}, m.get("params").Raw) {
		return m.without("params")
	}
	return m
}

// failure is a bare answer that says what went wrong.
func failure(code int, text string) message {
	return message(fmt.Sprintf(`{"error":{"code":%d,"message":%s}}`, code, quoted(text)))
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text, core.LenientJSON()) // any string can be encoded
	return string(encoded)
}
