package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/jsontree"
	"dshkit/core/sse"
)

// maxReplyBytes is eight times the longest reply that DeepSeek allows.
const maxReplyBytes = 16 << 20

// ReadReply reads a model's answer, streamed or not, with call ids as the server
// gave them. Beside an error, the Reply holds only the usage seen so far.
func ReadReply(protocol Protocol, r io.Reader) (reply Reply, err error) {
	a := NewAssembler(protocol, maxReplyBytes)
	switch err = a.read(r); {
	case err == nil:
		reply, err = toReply(a.reply)
	case errors.Is(err, ErrTooLarge) || errors.Is(err, sse.ErrTooLarge):
		err = core.Errorf(core.Server, "%w: it is past 16 MiB, 1,024 calls or 256 MiB of events", ErrTooLarge).
			WithHint("the model is running away: give the server an output limit")
	}
	reply.Usage = UsageOf(protocol, a.reply)
	return reply, err
}

// read stops at the stream's last event, and fails unless the server has given a finish reason.
func (a *Assembler) read(r io.Reader) error {
	broken := io.ErrUnexpectedEOF
	for event, err := range events(r) {
		if err != nil {
			broken = err
			break
		}
		if err := a.Add(event.Data); err != nil {
			return err
		}
		if a.ended {
			break
		}
	}
	switch {
	case errors.Is(broken, sse.ErrTooLarge):
		return broken
	case cmp.Or(finishReasons(a.reply)...) == "":
		return core.Errorf(core.Transport, "the reply broke off before its end: %v", broken).WithHint("check the network and any proxy, then run again")
	}
	return nil
}

// events gives one event if the server answers with a JSON document, be it a reply or an error.
func events(r io.Reader) iter.Seq2[sse.Event, error] {
	in := bufio.NewReaderSize(r, 16)
	if !opensObject(in) {
		return sse.Read(in, maxReplyBytes)
	}
	return func(yield func(sse.Event, error) bool) {
		document, err := io.ReadAll(io.LimitReader(in, maxReplyBytes))
		if len(document) == maxReplyBytes {
			err = sse.ErrTooLarge
		}
		yield(sse.Event{Data: string(document)}, err)
	}
}

// opensObject skips the blank lines that a queueing server sends, and looks at what follows.
func opensObject(in *bufio.Reader) bool {
	for {
		next, err := in.Peek(1)
		if err != nil || len(bytes.TrimSpace(next)) > 0 {
			return string(next) == "{"
		}
		_, _ = in.Discard(1) // it is in the buffer
	}
}

// finishReasons lists why the server stopped: for each choice on Chat, and once on Messages.
func finishReasons(reply jsontree.Value) (reasons []string) {
	for _, choice := range reply.Get("choices").Items {
		reasons = append(reasons, choice.Get("finish_reason").Str())
	}
	if reason := reply.Get("stop_reason"); reasons == nil && reason.IsSet() {
		return []string{reason.Str()}
	}
	return reasons
}

// GaveUp reports whether the server ended a reply, as either protocol spells it, because it failed.
func GaveUp(reply jsontree.Value) bool {
	return slices.ContainsFunc(finishReasons(reply), func(reason string) bool {
		return reason == "insufficient_system_resource" || reason == "aborted" || reason == "abort" || reason == "error"
	})
}

// toReply goes by whether there are calls, not by the finish reason: many servers end calls with "stop".
func toReply(assembled jsontree.Value) (Reply, error) {
	reasons, m := finishReasons(assembled), toMessage(assembled)
	endedBy := func(causes ...string) bool {
		return slices.ContainsFunc(reasons, func(reason string) bool { return slices.Contains(causes, reason) })
	}
	switch {
	case GaveUp(assembled):
		return Reply{}, core.Errorf(core.Server, "the server gave up on the reply (%s)", cmp.Or(reasons...)).WithHint("%s", hintFor(core.Server))
	case endedBy("content_filter", "refusal"):
		return Reply{}, core.Errorf(core.ContentFilter, "the provider's filter stopped the reply").WithHint("%s", hintFor(core.ContentFilter))
	case endedBy("length", "max_tokens", "model_context_window_exceeded"):
		return Reply{Message: m, Cut: true}, nil
	case len(m.Calls) == 0 && strings.TrimSpace(m.Text) == "" && strings.TrimSpace(m.Reasoning) == "":
		return Reply{}, core.Errorf(core.Server, "the model's reply was empty").WithHint("%s", hintFor(core.Server))
	}
	return Reply{Message: m}, nil
}

func toMessage(assembled jsontree.Value) Message {
	m := Message{Role: Assistant, Source: FromModel}
	m.addContent(assembled.Get("content"))
	for _, choice := range assembled.Get("choices").Items { // only one is asked for, but gateways put calls in a second
		m.addChoice(choice.Get("message"))
	}
	// A server with no reasoning parser leaves the model's own tags in the text.
	if rest, tagged := strings.CutPrefix(strings.TrimSpace(m.Text), "<think>"); tagged && m.Reasoning == "" {
		reasoning, text, _ := strings.Cut(rest, "</think>")
		m.Reasoning, m.Text = strings.TrimSpace(reasoning), strings.TrimSpace(text)
	}
	return m
}

func (m *Message) addChoice(message jsontree.Value) {
	m.addContent(message.Get("content"))
	// vLLM, Ollama and OpenRouter use the second name, and some versions both.
	m.Reasoning += cmp.Or(message.Get("reasoning_content").Str(), message.Get("reasoning").Str())
	if details := message.Get("reasoning_details"); len(details.Items) > 0 {
		m.ReasoningDetails = string(details.JSON())
	}
	for _, call := range message.Get("tool_calls").Items {
		function := call.Get("function")
		m.Calls = append(m.Calls, ToolCall{ID: call.Get("id").Str(), Name: function.Get("name").Str(), Arguments: argumentsText(function.Get("arguments"))})
	}
}

// addContent takes a string or a list of blocks.
func (m *Message) addContent(content jsontree.Value) {
	texts, thoughts := []string{m.Text, content.Str()}, []string{m.Reasoning}
	for _, block := range content.Items {
		texts, thoughts = append(texts, block.Get("text").Str()), append(thoughts, block.Get("thinking").Str())
		switch block.Get("type").Text {
		case "thinking":
			m.Signature = block.Get("signature").Str() // joined, the signatures of two blocks would be neither's
		case "tool_use":
			arguments := cmp.Or(block.Get("partial_json").Str(), argumentsText(block.Get("input")))
			m.Calls = append(m.Calls, ToolCall{ID: block.Get("id").Str(), Name: block.Get("name").Str(), Arguments: arguments})
		}
	}
	m.Text, m.Reasoning = strings.Join(texts, ""), strings.Join(thoughts, "")
}

// UsageOf returns what a reply, as its protocol spells it, used. It is nil if the server did not say.
func UsageOf(protocol Protocol, reply jsontree.Value) *Usage {
	read := chatUsage
	if protocol == Messages {
		read = messagesUsage
	}
	// Some servers send zeros for "not counted", and a negative count must not earn credit.
	u := read(reply.Get("usage"))
	if u.Total() <= 0 || min(u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens) < 0 {
		return nil
	}
	return &u
}

// count is 0 for a member that is not set, and negative for one that is no plausible count.
func count(v jsontree.Value) int64 {
	if !v.IsSet() {
		return 0
	}
	if n, err := strconv.ParseFloat(v.Text, 64); err == nil && n >= 0 && n < 1e12 {
		return int64(n)
	}
	return -1
}
