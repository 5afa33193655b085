package llm

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type chatChunk struct {
	Choices []struct {
		Delta   chatDelta `json:"delta"`
		Message chatDelta `json:"message"` // from a server that does not stream
		Finish  string    `json:"finish_reason"`
	} `json:"choices"`
	Usage  chatUsage      `json:"usage"`
	Error  jsontext.Value `json:"error"`
	Object string         `json:"object"` // "error" from vLLM
}

type chatDelta struct {
	Content          string           `json:"content"`
	ReasoningContent string           `json:"reasoning_content"`
	Reasoning        string           `json:"reasoning"` // vLLM, Ollama and OpenRouter
	ReasoningDetails []jsontext.Value `json:"reasoning_details"`
	Calls            []chatCallDelta  `json:"tool_calls"`
}

type chatCallDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"` // a string, or from llama.cpp an object
	} `json:"function"`
}

type chatUsage struct {
	Prompt     int64 `json:"prompt_tokens"` // includes the hits
	Completion int64 `json:"completion_tokens"`
	Hits       int64 `json:"prompt_cache_hit_tokens"`
	Details    struct {
		Hits int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

// ReadChat assembles a Chat Completions reply, streamed or not, with call ids as the
// server gave them. Beside an error, the Reply holds only the usage seen so far.
func ReadChat(r io.Reader) (Reply, error) { return assemble(r, (*draft).addChatChunk) }

func (d *draft) addChatChunk(event string) error {
	if d.ended = strings.TrimSpace(event) == "[DONE]"; d.ended {
		return nil
	}
	var chunk chatChunk
	if err := decodeEvent(event, &chunk); err != nil {
		return err
	}
	if u := chunk.Usage; u != (chatUsage{}) {
		hits := max(u.Hits, u.Details.Hits)
		d.usage = Usage{InputTokens: u.Prompt - hits, CacheReadTokens: hits, OutputTokens: u.Completion}
	}
	if isSet(chunk.Error) || chunk.Object == "error" {
		return serverError(0, event)
	}
	for _, choice := range chunk.Choices {
		d.addChatDelta(choice.Delta)
		d.addChatDelta(choice.Message)
		// A later chunk may repeat the finish, and must not turn "length" into "stop".
		if d.finish == "" || choice.Finish == "error" {
			d.finish = choice.Finish
		}
	}
	return nil
}

func (d *draft) addChatDelta(delta chatDelta) {
	d.write(&d.text, delta.Content)
	d.write(&d.reasoning, cmp.Or(delta.ReasoningContent, delta.Reasoning))
	for _, detail := range delta.ReasoningDetails {
		if d.details.Len() > 0 {
			d.write(&d.details, ",")
		}
		d.write(&d.details, string(detail))
	}
	for _, part := range delta.Calls {
		if d.overflows() {
			return
		}
		arguments := part.arguments()
		call := d.callFor(part, arguments)
		call.id, call.name = cmp.Or(call.id, part.ID), cmp.Or(call.name, part.Function.Name)
		d.write(&call.arguments, arguments)
	}
}

// callFor finds the call that part continues, or starts one. Servers leave out the
// index or the id, or repeat one for every call, so no single field can decide.
func (d *draft) callFor(part chatCallDelta, arguments string) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if part.Index != nil && *part.Index != call.index || part.ID != "" && call.id != "" && part.ID != call.id {
			continue
		}
		name := part.Function.Name
		startsOver := name != call.name || strings.HasPrefix(arguments, "{") && isObject(call.arguments.String())
		if name != "" && call.name != "" && startsOver {
			break
		}
		return call
	}
	return d.startCall(&draftCall{index: *cmp.Or(part.Index, new(len(d.calls))), id: part.ID, name: part.Function.Name})
}

func (c chatCallDelta) arguments() string {
	switch raw := c.Function.Arguments; {
	case raw.Kind() == '"':
		text, _ := jsontext.AppendUnquote(nil, raw) // it fails only on bad UTF-8, which it replaces
		return string(text)
	case isSet(raw):
		return string(raw)
	default:
		return ""
	}
}
