package exchange

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tmaxmax/go-sse"

	"dshkit/core/llm"
)

// assemble turns a stream into the reply that the same request gets without one. Unlike
// llm.ReadChat, which reads for dshkit's own use, it keeps every choice, block and member.
func assemble(protocol llm.Protocol, stream io.Reader) (reply value, whole bool, err error) {
	reply, size := object(), 0
	for event, broken := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: maxBodyBytes}) {
		if size += len(event.Data); size > 2*maxBodyBytes || errors.Is(broken, bufio.ErrTooLong) {
			return value{}, false, errTooLarge
		}
		switch data := parsed([]byte(event.Data)); {
		case data.kind != '{': // [DONE], or the stream broke
		case data.get("error").isSet():
			reply = reply.with(data.get("error"))
		case protocol == llm.Chat:
			addChunk(&reply, data)
		default:
			addEvent(&reply, data)
		}
	}
	reply.walk(joinPieces)
	if protocol == llm.Chat {
		whole = finishChoices(reply.get("choices").items)
	} else {
		whole = finishBlocks(reply)
	}
	return reply, whole && !reply.get("error").isSet(), nil
}

// grow adds a delta to a value. A string gathers its pieces as items until joinPieces.
func grow(v *value, delta value) {
	switch {
	case !delta.isSet() && v.kind != 0:
	case v.kind != delta.kind:
		*v = delta.as(v.name)
	case v.kind == '{':
		for _, member := range delta.items {
			grow(v.at(member.name), member)
		}
	case v.kind == '[':
		v.items = append(v.items, delta.items...)
	case v.kind != '"' || slices.Contains([]string{"role", "id", "type", "name", "finish_reason"}, v.name): // some servers repeat these
		v.text = cmp.Or(v.text, delta.text)
	default:
		v.items = append(v.items, delta)
	}
}

func joinPieces(v *value) {
	if v.kind != '"' || v.items == nil {
		return
	}
	var text strings.Builder
	text.WriteString(v.text)
	for _, piece := range v.items {
		text.WriteString(piece.text)
	}
	v.text, v.items = text.String(), nil
}

// update takes over the members of latest, which are totals and not deltas.
func update(v *value, latest value) {
	v.kind = '{'
	for _, member := range latest.items {
		if at := v.at(member.name); member.isSet() || at.kind == 0 {
			*at = member
		}
	}
}

// element finds the item of a list that part continues, or starts one. Some
// servers give every call the same index, so another id starts another.
func element(list *value, part value) *value {
	list.kind = '['
	index, id := part.get("index"), part.get("id").text
	for i, item := range slices.Backward(list.items) {
		known := item.get("id").text
		if (!index.isSet() || item.get("index").text == index.text) && (id == "" || known == "" || id == known) {
			return &list.items[i]
		}
	}
	list.items = append(list.items, object().with(index))
	return &list.items[len(list.items)-1]
}

func addChunk(reply *value, chunk value) {
	update(reply, chunk.without("choices"))
	for _, part := range chunk.get("choices").items {
		choice, delta := element(reply.at("choices"), part), part.get("delta")
		message := choice.at("message")
		grow(message, object(delta.without("tool_calls").items...))
		for _, call := range delta.get("tool_calls").items {
			grow(element(message.at("tool_calls"), call), call)
		}
		grow(choice, part.without("delta", "message"))
	}
}

func finishChoices(choices []value) (whole bool) {
	slices.SortStableFunc(choices, func(a, b value) int {
		first, second := a.get("index").text, b.get("index").text
		return cmp.Or(len(first)-len(second), cmp.Compare(first, second))
	})
	return len(choices) > 0 && !slices.ContainsFunc(choices, func(choice value) bool {
		return textOf(choice.get("finish_reason")) == ""
	})
}

// gaveUp reports a Chat reply that the server ended because it failed.
func gaveUp(reply value) bool {
	return slices.ContainsFunc(reply.get("choices").items, func(choice value) bool {
		return slices.Contains([]string{"insufficient_system_resource", "aborted", "error"}, choice.get("finish_reason").text)
	})
}

func addEvent(reply *value, event value) {
	switch delta := event.get("delta"); event.get("type").text {
	case "message_start":
		update(reply, event.get("message"))
	case "content_block_start":
		grow(element(reply.at("content"), event), event.get("content_block"))
	case "content_block_delta":
		if citation := delta.get("citation"); citation.isSet() {
			delta = object(array(citation.as("")).as("citations"))
		}
		grow(element(reply.at("content"), event), delta.without("type"))
	case "message_delta":
		update(reply, delta)
		if usage := event.get("usage"); usage.isSet() {
			update(reply.at("usage"), usage)
		}
	}
}

// finishBlocks leaves input that is not JSON, as when the output limit cut it, in partial_json.
func finishBlocks(reply value) (whole bool) {
	blocks := reply.get("content").items
	for i, block := range blocks {
		blocks[i] = block.without("index")
		streamed := block.get("partial_json").text
		if input, err := parse([]byte(streamed)); err == nil || streamed == "" {
			blocks[i] = blocks[i].without("partial_json").with(input.as("input"))
		}
	}
	return reply.get("stop_reason").isSet()
}

// nameCalls renames the tool calls of a reply.
func nameCalls(reply value, prefix string) {
	messages := []value{reply}
	for _, choice := range reply.get("choices").items {
		messages = append(messages, choice.get("message"))
	}
	renameCalls(messages, prefix)
}

// usageOf returns nil if the server counted nothing.
func usageOf(protocol llm.Protocol, reply value) *llm.Usage {
	read := llm.ReadChat
	if protocol == llm.Messages {
		read = llm.ReadMessages
	}
	counts := object(str("type", "message")).with(reply.get("usage"))
	counted, _ := read(strings.NewReader(string(counts.json()))) // the usage comes beside the error for the missing text
	return counted.Usage
}
