package llmtest

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// eventStream collects the frames of a streamed message.
type eventStream struct {
	frames []string
	blocks int
}

func (s *eventStream) add(kind string, data object) {
	data["type"] = kind
	s.frames = append(s.frames, event(kind, data.String()))
}

func (s *eventStream) addBlock(start object, deltas ...object) {
	s.add("content_block_start", object{"index": s.blocks, "content_block": start})
	for _, delta := range deltas {
		s.add("content_block_delta", object{"index": s.blocks, "delta": delta})
	}
	s.add("content_block_stop", object{"index": s.blocks})
	s.blocks++
}

func deltas(kind, field, text string) []object {
	var all []object
	for _, piece := range pieces(text) {
		all = append(all, object{"type": kind, field: piece})
	}
	return all
}

func messageStream(model string, turn Turn) []string {
	var s eventStream
	start := messageEnvelope(model)
	end := object{"delta": object{"stop_reason": stopReason(turn.Finish), "stop_sequence": nil}}
	if turn.Usage != nil {
		start["usage"], end["usage"] = messageUsage(turn, 0), messageUsage(turn, turn.Usage.OutputTokens)
	}
	s.add("message_start", object{"message": start})
	s.add("ping", object{})
	if turn.Reasoning != "" {
		signed := append(deltas("thinking_delta", "thinking", turn.Reasoning), object{"type": "signature_delta", "signature": sign(turn.Reasoning)})
		s.addBlock(object{"type": "thinking", "thinking": "", "signature": ""}, signed...)
	}
	if turn.Text != "" {
		s.addBlock(object{"type": "text", "text": ""}, deltas("text_delta", "text", turn.Text)...)
	}
	for _, call := range turn.Calls {
		s.addBlock(toolUse(Call{ID: call.ID, Name: call.Name}), deltas("input_json_delta", "partial_json", call.Arguments)...)
	}
	s.add("message_delta", end)
	s.add("message_stop", object{})
	return s.frames
}

func wholeMessage(model string, turn Turn) object {
	var blocks []object
	if turn.Reasoning != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": turn.Reasoning, "signature": sign(turn.Reasoning)})
	}
	if turn.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": turn.Text})
	}
	for _, call := range turn.Calls {
		blocks = append(blocks, toolUse(call))
	}
	message := messageEnvelope(model)
	message["content"], message["stop_reason"] = blocks, stopReason(turn.Finish)
	if turn.Usage != nil {
		message["usage"] = messageUsage(turn, turn.Usage.OutputTokens)
	}
	return message
}

func messageEnvelope(model string) object {
	return object{"id": uuid.NewString(), "type": "message", "role": "assistant", "model": model, "content": []object{}, "stop_reason": nil, "stop_sequence": nil}
}

func toolUse(call Call) object {
	input := jsontext.Value(call.Arguments)
	if !input.IsValid() {
		input = jsontext.Value("{}")
	}
	return object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input}
}

func messageUsage(turn Turn, output int64) object {
	return object{
		"input_tokens":                turn.Usage.InputTokens,
		"cache_read_input_tokens":     turn.Usage.CacheReadTokens,
		"cache_creation_input_tokens": turn.Usage.CacheWriteTokens,
		"output_tokens":               output,
	}
}

func stopReason(finish string) string {
	switch finish {
	case "stop":
		return "end_turn"
	case "tool_calls":
		return "tool_use"
	case "length":
		return "max_tokens"
	case "content_filter":
		return "refusal"
	default:
		return finish
	}
}

func sign(reasoning string) string {
	sum := sha256.Sum256([]byte(reasoning))
	return base64.StdEncoding.EncodeToString(sum[:18])
}
