package exchange

import (
	"fmt"
	"net/http"
	"strconv"

	"dshkit/core/llm"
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
	failure := reply.get("error")
	chat := req.protocol() == llm.Chat
	if chat {
		reply = object(str("id", "chatcmpl-"+strconv.Itoa(step)), str("object", "chat.completion"), number("created", replayTime)).with(reply.items...)
	} else {
		reply = object(str("id", "msg_"+strconv.Itoa(step))).with(reply.items...)
	}
	switch {
	case !req.stream:
		out.body = reply.json()
		out.midway = len(out.body) / 2
		return out
	case chat:
		out.addChunks(reply.without("error"))
	default:
		out.addEvents(reply.without("error"))
	}
	out.contentType = "text/event-stream; charset=utf-8"
	if cut {
		if out.body = out.body[:out.midway]; failure.isSet() {
			out.addEvent("error", failure)
		}
		out.midway = len(out.body)
	}
	return out
}

func (r *response) addData(data value) {
	r.body = append(data.appendTo(append(r.body, "data: "...)), "\n\n"...)
}

func (r *response) addChunks(reply value) {
	envelope := reply.without("choices", "usage").with(str("object", "chat.completion.chunk"))
	chunk := func(index int, delta value, rest ...value) value {
		choice := object(number("index", index), delta.as("delta"), null("finish_reason")).with(rest...)
		return envelope.with(array(choice).as("choices"))
	}
	choices := reply.get("choices").items
	for i, choice := range choices {
		message := choice.get("message")
		// Reasoning goes first, as a client that shows it expects.
		r.addData(chunk(i, object(str("role", "assistant")).with(message.without("content", "tool_calls").items...)))
		if content := message.get("content"); content.isSet() {
			r.addData(chunk(i, object(content)))
		}
		for j, call := range message.get("tool_calls").items {
			r.addData(chunk(i, object(array(call.with(number("index", j))).as("tool_calls"))))
		}
	}
	r.midway = len(r.body)
	for i, choice := range choices {
		last := chunk(i, object(), choice.without("index", "message").items...)
		if i == len(choices)-1 {
			last = last.with(reply.get("usage"))
		}
		r.addData(last)
	}
	r.body = append(r.body, "data: [DONE]\n\n"...)
}

func (r *response) addEvent(kind string, members ...value) {
	r.body = append(r.body, "event: "+kind+"\n"...)
	r.addData(object(str("type", kind)).with(members...))
}

func (r *response) addEvents(reply value) {
	usage := object().with(reply.get("usage").items...).as("usage")
	r.addEvent("message_start", reply.with(array().as("content"), null("stop_reason"), null("stop_sequence"), usage).as("message"))
	for i, block := range reply.get("content").items {
		index := number("index", i)
		start, deltas := splitBlock(block)
		r.addEvent("content_block_start", index, start.as("content_block"))
		for _, delta := range deltas {
			r.addEvent("content_block_delta", index, delta.as("delta"))
		}
		r.addEvent("content_block_stop", index)
	}
	r.midway = len(r.body)
	r.addEvent("message_delta", object().with(reply.get("stop_reason"), reply.get("stop_sequence"), reply.get("stop_details")).as("delta"), usage)
	r.addEvent("message_stop")
}

// splitBlock returns a block as it starts, and the deltas that fill it.
func splitBlock(block value) (start value, deltas []value) {
	start = block.without("partial_json")
	for _, name := range []string{"thinking", "signature", "text"} {
		if member := block.get(name); member.kind == '"' {
			start, deltas = start.with(str(name, "")), append(deltas, object(str("type", name+"_delta"), member))
		}
	}
	if input := block.get("input"); input.isSet() {
		streamed := block.get("partial_json")
		if !streamed.isSet() {
			streamed = str("partial_json", string(input.json()))
		}
		start, deltas = start.with(object().as("input")), append(deltas, object(str("type", "input_json_delta"), streamed))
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
