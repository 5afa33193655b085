package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/sse"
)

// A responseReader reads what the server sends for one request, or for none, over one response or several.
type responseReader struct {
	*streamable
	request   message
	lastEvent string
	answered  bool
}

func isEventStream(response *http.Response) bool {
	return sse.IsStream(response.Header.Get("Content-Type"))
}

// resume reads on from the last event, and reports whether the server had a stream to offer.
func (in *responseReader) resume(ctx context.Context, opened func()) bool {
	header := in.headerFor("")
	if in.lastEvent != "" {
		header.Set("Last-Event-ID", in.lastEvent)
	}
	response, err := in.do(ctx, http.MethodGet, header, "")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return false
	}
	opened()
	return in.read(ctx, response)
}

// read reports false if it has ended the session, over a message that is too large.
func (in *responseReader) read(ctx context.Context, response *http.Response) bool {
	if errors.Is(in.deliverAll(response), sse.ErrTooLarge) {
		in.lose(ctx, messageTooLarge())
		return false
	}
	return true
}

func (in *responseReader) deliverAll(response *http.Response) error {
	if !isEventStream(response) {
		body, err := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1))
		if len(body) > maxMessageBytes {
			return sse.ErrTooLarge
		}
		in.deliver(string(body)) // a cut body holds no answer
		return err
	}
	for event, err := range sse.Read(response.Body, maxMessageBytes) {
		if err != nil {
			return err
		}
		in.lastEvent = cmp.Or(event.LastEventID, in.lastEvent)
		if in.deliver(event.Data); in.answered {
			break
		}
	}
	return nil
}

func (in *responseReader) deliver(data string) {
	for _, m := range messagesIn(data) {
		if m.method() == "" && in.request != "" {
			if m.id() != in.request.id() { // a refusal by the transport has no id, or one of its own
				m = m.bare().addressed(in.request.id())
			}
			in.answered = true
			in.learn(m)
			in.endCall(in.request.id())
		}
		line := jsontext.Value(m)
		_ = line.Compact(core.LenientJSON()) // valid, as it was parsed
		in.receive(string(line))
	}
}

// learn keeps what later requests need in their headers.
func (in *responseReader) learn(answer message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch in.request.method() {
	case initialize:
		in.version = answer.get("result", "protocolVersion").Str
	case "tools/list":
		for _, tool := range answer.get("result", "tools").Array() {
			in.headerArguments[tool.Get("name").Str] = headerArgumentsIn(tool.Get("inputSchema"), nil)
		}
	}
}
