package mcp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"dshkit/core"
)

// An inflow is what the server sends for one request, or for none, over one response or several.
type inflow struct {
	*streamable
	request   message
	lastEvent string
	answered  bool
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// resume reads on from the last event, and reports whether the server had a stream to offer.
func (in *inflow) resume(ctx context.Context, opened func()) bool {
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
	in.read(response)
	return true
}

func (in *inflow) read(response *http.Response) {
	if !isEventStream(response) {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes)) // a cut body holds no answer
		in.deliver(string(body))
		return
	}
	for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxMessageBytes}) {
		if err != nil {
			return
		}
		in.lastEvent = cmp.Or(event.LastEventID, in.lastEvent)
		if in.deliver(event.Data); in.answered {
			return
		}
	}
}

func (in *inflow) deliver(data string) {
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
func (in *inflow) learn(answer message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch in.request.method() {
	case initialize:
		in.version = answer.get("result", "protocolVersion").Str
	case "tools/list":
		for _, tool := range answer.get("result", "tools").Array() {
			in.mirrors[tool.Get("name").Str] = mirrorsIn(tool.Get("inputSchema"), nil)
		}
	}
}
