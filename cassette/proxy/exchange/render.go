package exchange

import (
	"fmt"
	"net/http"
	"strconv"

	"dshkit/core/llm"
	"dshkit/core/sse"
)

// replayTime is the time of every replayed reply: 2025-01-01, in seconds.
const replayTime = 1735689600

// A response is an answer made ready to send.
type response struct {
	status      int
	contentType string
	body        []byte
	streamed    bool
	midway      int // where the body can break off between events, before any says that it is done
}

// render makes a stored reply anew. Its call ids are unique in the cassette.
func render(req request, step int, reply value, cut bool) response {
	nameCalls(reply, fmt.Sprintf("call_%d_", step))
	out := response{status: http.StatusOK, contentType: "application/json", streamed: req.stream}
	failure := reply.Get("error")
	chat := req.protocol() == llm.Chat
	if chat {
		reply = object(str("id", "chatcmpl-"+strconv.Itoa(step)), str("object", "chat.completion"), number("created", replayTime)).With(reply.Items...)
	} else {
		reply = object(str("id", "msg_"+strconv.Itoa(step))).With(reply.Items...)
	}
	switch {
	case !req.stream:
		out.body = reply.JSON()
		out.midway = len(out.body) / 2
		return out
	case chat:
		out.addChunks(reply.Without("error"))
	default:
		out.addEvents(reply.Without("error"))
	}
	out.contentType = sse.ContentType + "; charset=utf-8"
	if cut {
		if out.body = out.body[:out.midway]; failure.IsSet() {
			out.addEvent("error", failure)
		}
		out.midway = len(out.body)
	}
	return out
}

func (r *response) addData(data value) { r.body = sse.Append(r.body, "", data.JSON()) }

func (r *response) addChunks(reply value) {
	envelope := reply.Without("choices", "usage").With(str("object", "chat.completion.chunk"))
	chunk := func(index int, delta value, rest ...value) value {
		choice := object(number("index", index), delta.As("delta"), null("finish_reason")).With(rest...)
		return envelope.With(array(choice).As("choices"))
	}
	choices := reply.Get("choices").Items
	for i, choice := range choices {
		message := choice.Get("message")
		// Reasoning goes first, as a client that shows it expects.
		r.addData(chunk(i, object(str("role", "assistant")).With(message.Without("content", "tool_calls").Items...)))
		if content := message.Get("content"); content.IsSet() {
			r.addData(chunk(i, object(content)))
		}
		for j, call := range message.Get("tool_calls").Items {
			r.addData(chunk(i, object(array(call.With(number("index", j))).As("tool_calls"))))
		}
	}
	r.midway = len(r.body)
	for i, choice := range choices {
		last := chunk(i, object(), choice.Without("index", "message").Items...)
		if i == len(choices)-1 {
			last = last.With(reply.Get("usage"))
		}
		r.addData(last)
	}
	r.body = sse.Append(r.body, "", []byte("[DONE]"))
}

func (r *response) addEvent(kind string, members ...value) {
	r.body = sse.Append(r.body, kind, object(str("type", kind)).With(members...).JSON())
}

func (r *response) addEvents(reply value) {
	usage := object().With(reply.Get("usage").Items...).As("usage")
	r.addEvent("message_start", reply.With(array().As("content"), null("stop_reason"), null("stop_sequence"), usage).As("message"))
	for i, block := range reply.Get("content").Items {
		index := number("index", i)
		start, deltas := splitBlock(block)
		r.addEvent("content_block_start", index, start.As("content_block"))
		for _, delta := range deltas {
			r.addEvent("content_block_delta", index, delta.As("delta"))
		}
		r.addEvent("content_block_stop", index)
	}
	r.midway = len(r.body)
	r.addEvent("message_delta", object().With(reply.Get("stop_reason"), reply.Get("stop_sequence"), reply.Get("stop_details")).As("delta"), usage)
	r.addEvent("message_stop")
}

// splitBlock returns a block as it starts, and the deltas that fill it.
func splitBlock(block value) (start value, deltas []value) {
	start = block.Without("partial_json")
	for _, name := range []string{"thinking", "signature", "text"} {
		if member := block.Get(name); member.Kind == '"' {
			start, deltas = start.With(str(name, "")), append(deltas, object(str("type", name+"_delta"), member))
		}
	}
	if input := block.Get("input"); input.IsSet() {
		streamed := block.Get("partial_json")
		if !streamed.IsSet() {
			streamed = str("partial_json", string(input.JSON()))
		}
		start, deltas = start.With(object().As("input")), append(deltas, object(str("type", "input_json_delta"), streamed))
	}
	return start, deltas
}

// send writes the body up to end, at once.
func (r response) send(w http.ResponseWriter, end int) {
	if r.contentType != "" {
		w.Header().Set("Content-Type", r.contentType)
	}
	if !r.streamed {
		w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body[:end]) // it fails if the program has left
}

// breakOff sends the body up to midway, waits for what the caller says, and drops the connection.
func (r response) breakOff(w http.ResponseWriter, wait func()) {
	if r.status != 0 {
		r.send(w, r.midway)
		_ = http.NewResponseController(w).Flush()
	}
	wait()
	panic(http.ErrAbortHandler)
}
