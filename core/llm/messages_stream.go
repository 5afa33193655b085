package llm

import "dshkit/core/jsontree"

// addMessagesEvent passes over events that it does not know, which may have any shape.
func (a *Assembler) addMessagesEvent(event jsontree.Value) {
	switch delta := event.Get("delta"); event.Get("type").Text {
	case "message": // from a server that does not stream
		a.update(&a.reply, event)
	case "message_start":
		a.update(&a.reply, event.Get("message"))
	case "content_block_start":
		a.growMembers(a.start(a.reply.At("content"), event.Get("index")), event.Get("content_block"))
	case "content_block_delta":
		block := a.indexed(a.reply.At("content"), event)
		a.growMembers(block, delta, "type", "citation")
		if citation := delta.Get("citation"); citation.IsSet() {
			a.grow(block.At("citations"), jsontree.Value{Kind: '[', Items: []jsontree.Value{citation.As("")}})
		}
	case "message_delta":
		if a.reply.Get("stop_reason").Str() == "" { // as on Chat, the first stands
			a.update(&a.reply, delta)
		}
		if usage := event.Get("usage"); usage.IsSet() {
			a.update(a.reply.At("usage"), usage)
		}
	case "message_stop":
		a.ended = true
	}
	if len(a.reply.Get("content").Items) > maxParts { // blocks can come in a message too
		a.room = -1
	}
}

// finishBlocks leaves input that is not JSON, as when the output limit cut it, in partial_json.
func finishBlocks(blocks []jsontree.Value) {
	for i, block := range blocks {
		blocks[i] = block.Without("index")
		streamed := block.Get("partial_json").Text
		if input, err := jsontree.Parse([]byte(streamed)); err == nil || streamed == "" {
			blocks[i] = blocks[i].Without("partial_json").With(input.As("input"))
		}
	}
}

func messagesUsage(usage jsontree.Value) Usage {
	return Usage{
		InputTokens:      count(usage.Get("input_tokens")),
		CacheReadTokens:  count(usage.Get("cache_read_input_tokens")),
		CacheWriteTokens: count(usage.Get("cache_creation_input_tokens")),
		OutputTokens:     count(usage.Get("output_tokens")),
	}
}
