package llm_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/llm"
)

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

const chatStop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func chatDeltas(deltas ...string) string {
	var events []string
	for _, delta := range deltas {
		events = append(events, `{"choices":[{"delta":`+delta+`,"finish_reason":null}],"usage":null}`)
	}
	return stream(append(events, chatStop, "[DONE]")...)
}

func chatCalls(parts ...string) string {
	var deltas []string
	for _, part := range parts {
		deltas = append(deltas, `{"tool_calls":[`+part+`]}`)
	}
	return chatDeltas(deltas...)
}

func wantReply(t *testing.T, protocol llm.Protocol, body string, want llm.Reply) {
	t.Helper()
	want.Message.Role, want.Message.Source = llm.Assistant, llm.FromModel
	for _, r := range []io.Reader{strings.NewReader(body), iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(body, "\n", "\r\n")))} {
		got, err := llm.ReadReply(protocol, r)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func TestChatCallQuirks(t *testing.T) {
	const one, two = `"function":{"name":"read","arguments":"{\"n\":1}"}`, `"function":{"name":"read","arguments":"{\"n\":2}"}`
	tests := map[string]struct {
		ids   [2]string
		parts []string
	}{
		"no index":        {[2]string{"a", "b"}, []string{`{"id":"a",` + one + `}`, `{"id":"b",` + two + `}`}},
		"index always 0":  {[2]string{"a", "b"}, []string{`{"index":0,"id":"a",` + one + `}`, `{"index":0,"id":"b",` + two + `}`}},
		"no id":           {[2]string{}, []string{`{"index":0,` + one + `}`, `{"index":1,` + two + `}`}},
		"no id, no index": {[2]string{}, []string{`{` + one + `}`, `{` + two + `}`}},
		"one id for both": {[2]string{"a", "a"}, []string{`{"index":0,"id":"a",` + one + `}`, `{"index":0,"id":"a",` + two + `}`}},
		"object arguments": {[2]string{"a", "b"}, []string{
			`{"index":0,"id":"a","function":{"name":"read","arguments":{"n":1}}},{"index":1,"id":"b",` + two + `}`,
		}},
		"interleaved, with fields repeated or blank": {[2]string{"a", "b"}, []string{
			`{"index":0,"id":"a","function":{"name":"read","arguments":null}}`,
			`{"index":1,"id":"b","function":{"name":"read","arguments":"{\"n\""}}`,
			`{"index":0,"id":"","function":{"name":null,"arguments":"{\"n\":1}"}}`,
			`{"index":1,"id":"b","function":{"name":"read","arguments":":2}"}}`,
			`{"index":1,"id":null,"function":{"name":"read","arguments":""}}`,
		}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			calls := []llm.ToolCall{{ID: test.ids[0], Name: "read", Arguments: `{"n":1}`}, {ID: test.ids[1], Name: "read", Arguments: `{"n":2}`}}
			wantReply(t, llm.Chat, chatCalls(test.parts...), llm.Reply{Message: llm.Message{Calls: calls}})
		})
	}
}

func TestChatQuirks(t *testing.T) {
	const hi = `{"choices":[{"delta":{"content":"你好"}}]}`
	greeting := llm.Message{Text: "你好"}
	tests := map[string]struct {
		body string
		want llm.Reply
	}{
		"comments, no [DONE]": {": OPENROUTER PROCESSING\n\n" + stream(hi) + ": keep-alive\n\n" + stream(chatStop), llm.Reply{Message: greeting}},
		"usage after the finish": {
			stream(hi, chatStop, `{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":12,"prompt_tokens_details":{"cached_tokens":64}}}`, "[DONE]"),
			llm.Reply{Message: greeting, Usage: &llm.Usage{InputTokens: 26, CacheReadTokens: 64, OutputTokens: 12}},
		},
		"zeros after the usage": {
			stream(hi, chatStop, `{"usage":{"prompt_tokens":9,"completion_tokens":1}}`, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`),
			llm.Reply{Message: greeting, Usage: &llm.Usage{InputTokens: 9, OutputTokens: 1}},
		},
		"usage of zeros":  {stream(hi, chatStop, `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`), llm.Reply{Message: greeting}},
		"negative usage":  {stream(hi, chatStop, `{"usage":{"prompt_tokens":9,"completion_tokens":-1}}`), llm.Reply{Message: greeting}},
		"finish repeated": {stream(hi, `{"choices":[{"finish_reason":"length"}]}`, chatStop), llm.Reply{Message: greeting, Cut: true}},
		"not streamed":    {"\n\n" + `{"choices":[{"message":{"content":"你好"},"finish_reason":"stop"}]}`, llm.Reply{Message: greeting}},
		"both reasoning fields": {
			chatDeltas(`{"reasoning":"a","reasoning_content":"a"}`, `{"reasoning":"b","reasoning_content":"b"}`),
			llm.Reply{Message: llm.Message{Reasoning: "ab"}},
		},
		"the other name of reasoning":        {chatDeltas(`{"reasoning":"a"}`, `{"reasoning":"b"}`), llm.Reply{Message: llm.Message{Reasoning: "ab"}}},
		"content in parts":                   {chatDeltas(`{"content":[{"type":"text","text":"你"}]}`, `{"content":[{"type":"text","text":"好"}]}`, `{"content":""}`), llm.Reply{Message: greeting}},
		"the whole message again at the end": {stream(hi, `{"choices":[{"delta":{},"message":{"content":"你好"},"finish_reason":"stop"}]}`), llm.Reply{Message: greeting}},
		"a call in a second choice": {
			stream(hi, `{"choices":[{"index":1,"delta":{"tool_calls":[{"id":"a","function":{"name":"f"}}]},"finish_reason":"tool_calls"}]}`),
			llm.Reply{Message: llm.Message{Text: "你好", Calls: []llm.ToolCall{{ID: "a", Name: "f"}}}},
		},
		"absurd usage": {stream(hi, chatStop, `{"usage":{"prompt_tokens":9223372036854775807,"completion_tokens":1}}`), llm.Reply{Message: greeting}},
		"reasoning details": {
			chatDeltas(`{"reasoning_details":[{"n":1}]}`, `{"content":"a","reasoning_details":[{"n":2}]}`),
			llm.Reply{Message: llm.Message{Text: "a", ReasoningDetails: `[{"n":1},{"n":2}]`}},
		},
		"think tags":          {chatDeltas(`{"content":"<thi"}`, `{"content":"nk>\nhm\n</think>\n\nok"}`), llm.Reply{Message: llm.Message{Text: "ok", Reasoning: "hm"}}},
		"think tags as words": {chatDeltas(`{"content":"use <think>a</think>"}`), llm.Reply{Message: llm.Message{Text: "use <think>a</think>"}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { wantReply(t, llm.Chat, test.body, test.want) })
	}
}

func TestMessagesQuirks(t *testing.T) {
	want := llm.Reply{
		Message: llm.Message{Reasoning: "hm", Signature: "s", Calls: []llm.ToolCall{{ID: "a", Name: "read", Arguments: `{"n":1}`}}},
		Usage:   &llm.Usage{InputTokens: 5, CacheWriteTokens: 3, OutputTokens: 9},
		Cut:     true,
	}
	const thinking, call = `{"type":"thinking","thinking":"hm","signature":"s"}`, `{"type":"tool_use","id":"a","name":"read","input":{"n":1}}`
	wantReply(t, llm.Messages, stream(
		`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":3,"output_tokens":1}}}`,
		`{"delta":"of another shape","type":"news"}`,
		`{"type":"content_block_start","index":0,"content_block":`+thinking+`}`,
		`{"type":"content_block_start","index":1,"content_block":`+call+`}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"input_tokens":null,"output_tokens":9}}`,
		`{"type":"message_stop"}`), want)
	wantReply(t, llm.Messages, `{"type":"message","content":[`+thinking+`,`+call+`],"stop_reason":"max_tokens",
		"usage":{"input_tokens":5,"cache_creation_input_tokens":3,"output_tokens":9}}`, want)
}

func TestStreamCutBeforeItsFinishIsNoReply(t *testing.T) {
	body := chatDeltas(`{"content":"half"}`, `{"content":" and half"}`)
	for end := range strings.Index(body, chatStop) + len(chatStop) {
		_, err := llm.ReadReply(llm.Chat, strings.NewReader(body[:end]))
		wantFailure(t, err, core.Transport)
	}
	_, err := llm.ReadReply(llm.Chat, strings.NewReader(stream(`{"choices":[{"delta":{"content":"half"}}]}`, "[DONE]")))
	wantFailure(t, err, core.Transport)
}

func TestTextIsNeverDroppedInSilence(t *testing.T) {
	_, err := llm.ReadReply(llm.Chat, strings.NewReader(chatDeltas(`{"content":"half"}`, `{"content":[]}`)))
	wantFailure(t, err, core.Server, "cannot be read")
}

func TestAnErrorKeepsTheUsageBeforeIt(t *testing.T) {
	reply, err := llm.ReadReply(llm.Chat, strings.NewReader(stream(`{"usage":{"prompt_tokens":7}}`, `{"error":{"message":"down"},"usage":null}`)))
	wantFailure(t, err, core.Server, "down")
	if diff := cmp.Diff(&llm.Usage{InputTokens: 7}, reply.Usage); diff != "" {
		t.Error(diff)
	}
}

func TestReplySizeIsBounded(t *testing.T) {
	var members strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&members, `"m%d":1,`, i)
	}
	megabyte := `{"choices":[{"delta":{"content":"` + strings.Repeat("a", 1<<20) + `"}}]}`
	if reply, err := llm.ReadReply(llm.Chat, strings.NewReader(stream(megabyte, chatStop))); err != nil || len(reply.Message.Text) != 1<<20 {
		t.Errorf("a large event: %v", err)
	}
	for _, body := range []string{
		strings.Repeat(stream(megabyte), 17),
		"data: " + strings.Repeat("a", 17<<20),
		"{" + strings.Repeat(" ", 17<<20),
		stream("{" + members.String() + `"choices":[]}`),
		chatCalls(strings.Repeat(`{"function":{"name":"a","arguments":"{}"}},`, 2000) + "{}"),
	} {
		_, err := llm.ReadReply(llm.Chat, strings.NewReader(body))
		wantFailure(t, err, core.Server, "16 MiB")
	}
}

// BenchmarkReadReply reads a reply as DeepSeek streams it: an event for each of 1,000 tokens.
func BenchmarkReadReply(b *testing.B) {
	const token = `{"id":"91cfbb94-554b-4136-8e21-fa02280d56ed","object":"chat.completion.chunk","created":1798891802,"model":"deepseek-flash",` +
		`"system_fingerprint":"fp_0123456789_prod","choices":[{"index":0,"delta":{"content":null,"reasoning_content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`
	body := strings.Repeat(stream(token), 1000) + stream(chatStop, "[DONE]")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := llm.ReadReply(llm.Chat, strings.NewReader(body)); err != nil {
			b.Fatal(err)
		}
	}
}
