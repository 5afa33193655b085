package llmtest

import (
	"time"

	"github.com/google/uuid"
)

func chatEnvelope(kind, model string) object {
	return object{"id": uuid.NewString(), "object": kind, "created": time.Now().Unix(), "model": model, "system_fingerprint": "fp_scripted"}
}

func chatStream(model string, turn Turn) []string {
	chunk := chatEnvelope("chat.completion.chunk", model)
	var frames []string
	add := func(delta object, finish any) {
		chunk["choices"] = []object{{"index": 0, "delta": delta, "logprobs": nil, "finish_reason": finish}}
		frames = append(frames, event("", chunk.String()))
	}
	add(object{"role": "assistant", "content": nil, "reasoning_content": ""}, nil)
	for _, piece := range pieces(turn.Reasoning) {
		add(object{"content": nil, "reasoning_content": piece}, nil)
	}
	for _, piece := range pieces(turn.Text) {
		add(object{"content": piece, "reasoning_content": nil}, nil)
	}
	for i, call := range turn.Calls {
		add(object{"tool_calls": []object{chatCall(i, Call{ID: call.ID, Name: call.Name})}}, nil)
		for _, piece := range pieces(call.Arguments) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	addChatUsage(chunk, turn)
	add(object{"content": "", "reasoning_content": nil}, turn.Finish)
	return append(frames, event("", "[DONE]"))
}

func chatCompletion(model string, turn Turn) object {
	message := object{"role": "assistant", "content": turn.Text, "reasoning_content": turn.Reasoning}
	var calls []object
	for i, call := range turn.Calls {
		calls = append(calls, chatCall(i, call))
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	completion := chatEnvelope("chat.completion", model)
	completion["choices"] = []object{{"index": 0, "message": message, "logprobs": nil, "finish_reason": turn.Finish}}
	addChatUsage(completion, turn)
	return completion
}

func chatCall(index int, call Call) object {
	return object{"index": index, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}}
}

func addChatUsage(envelope object, turn Turn) {
	usage := turn.Usage
	if usage == nil {
		return
	}
	misses := usage.InputTokens + usage.CacheWriteTokens
	envelope["usage"] = object{
		"prompt_tokens":             misses + usage.CacheReadTokens,
		"completion_tokens":         usage.OutputTokens,
		"total_tokens":              usage.Total(),
		"prompt_cache_hit_tokens":   usage.CacheReadTokens,
		"prompt_cache_miss_tokens":  misses,
		"prompt_tokens_details":     object{"cached_tokens": usage.CacheReadTokens},
		"completion_tokens_details": object{"reasoning_tokens": min(tokens(len(turn.Reasoning)), usage.OutputTokens)},
	}
}
