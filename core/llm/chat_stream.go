package llm

import (
	"cmp"
	"slices"
	"strings"

	"dshkit/core/jsontree"
)

func (a *Assembler) addChatChunk(chunk jsontree.Value) {
	if a.reply.Get("usage").IsSet() && chatUsage(chunk.Get("usage")).Total() == 0 { // some servers end with a chunk of zeros
		a.update(&a.reply, chunk, "choices", "usage")
	} else {
		a.update(&a.reply, chunk, "choices")
	}
	for _, part := range chunk.Get("choices").Items {
		if a.room < 0 {
			return
		}
		choice, delta := a.indexed(a.reply.At("choices"), part), part.Get("delta")
		if len(delta.Items) == 0 && len(choice.Get("message").Items) == 0 {
			delta = part.Get("message") // from a server that does not stream
		}
		a.addChatDelta(choice.At("message"), delta)
		a.growMembers(choice, part, "delta", "message")
		if finish := part.Get("finish_reason"); finish.Text == "error" {
			*choice.At(finish.Name) = finish.Clone()
		}
	}
}

func (a *Assembler) addChatDelta(message *jsontree.Value, delta jsontree.Value) {
	a.growMembers(message, delta, "tool_calls")
	for _, part := range delta.Get("tool_calls").Items {
		if a.room >= 0 {
			a.growMembers(a.callFor(message.At("tool_calls"), part), part)
		}
	}
}

// callFor finds the call that part continues, or starts one. Servers leave out the
// index or the id, or repeat one for every call, so no single field can decide.
func (a *Assembler) callFor(calls *jsontree.Value, part jsontree.Value) *jsontree.Value {
	index, id := part.Get("index"), part.Get("id").Str()
	for i, call := range slices.Backward(calls.Items) {
		if known := call.Get("id").Str(); !hasIndex(call, i, index) || id != "" && known != "" && id != known {
			continue
		}
		if startsOver(call.Get("function"), part.Get("function")) {
			break
		}
		return &calls.Items[i]
	}
	return a.start(calls, index)
}

// startsOver reports whether next names another function, or the same one with new arguments.
func startsOver(function, next jsontree.Value) bool {
	known, name := function.Get("name").Str(), next.Get("name").Str()
	if known == "" || name == "" {
		return false
	}
	return name != known || strings.HasPrefix(argumentsText(next.Get("arguments")), "{") && isObject(argumentsText(function.Get("arguments")))
}

// argumentsText takes a string, or the object that llama.cpp and the Messages protocol send.
func argumentsText(arguments jsontree.Value) string {
	if arguments.Kind == '"' || !arguments.IsSet() {
		return arguments.Str()
	}
	return string(arguments.JSON())
}

func sortChoices(choices []jsontree.Value) {
	slices.SortStableFunc(choices, func(a, b jsontree.Value) int { return cmp.Compare(count(a.Get("index")), count(b.Get("index"))) })
}

func chatUsage(usage jsontree.Value) Usage {
	hits := max(count(usage.Get("prompt_cache_hit_tokens")), count(usage.Get("prompt_tokens_details").Get("cached_tokens")))
	return Usage{InputTokens: count(usage.Get("prompt_tokens")) - hits, CacheReadTokens: hits, OutputTokens: count(usage.Get("completion_tokens"))}
}
