package llmtest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

const (
	chat     = "/v1/chat/completions"
	messages = "/anthropic/v1/messages"
	user     = `{"role":"user","content":"hi"}`
)

func start(t *testing.T, script llmtest.Script) *llmtest.Server {
	server := llmtest.Start(script)
	t.Cleanup(server.Close)
	return server
}

func request(options string, history ...string) string {
	return `{"model":"m","max_tokens":100,"tools":[{"name":"t","input_schema":{},"function":{"name":"t"}}],` + options + `"messages":[` + strings.Join(history, ",") + `]}`
}

func post(t *testing.T, url, body string) (int, string) {
	t.Helper()
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

func TestRefusals(t *testing.T) {
	const (
		call     = `{"role":"assistant","content":null,"reasoning_content":"","tool_calls":[{"id":"a","function":{"name":"t","arguments":"{}"}}]}`
		result   = `{"role":"tool","tool_call_id":"a","content":"ok"}`
		bare     = `{"role":"assistant","content":"hello"}`
		thinking = `{"type":"thinking","thinking":"","signature":""}`
		use      = `{"role":"assistant","content":[` + thinking + `,{"type":"tool_use","id":"a","name":"t","input":{}},{"type":"tool_use","id":"b","name":"t","input":{}}]}`
		a, b     = `{"type":"tool_result","tool_use_id":"a"}`, `{"type":"tool_result","tool_use_id":"b"}`
		text     = `{"type":"text","text":"x"}`
	)
	blocks := func(list ...string) string { return `{"role":"user","content":[` + strings.Join(list, ",") + `]}` }
	tests := map[string]struct{ path, body, fault string }{
		"sound chat":           {chat, request("", user, call, result, user, user), ""},
		"call with no result":  {chat, request("", user, call), "insufficient tool messages"},
		"message in between":   {chat, request("", user, call, user, result), "insufficient tool messages"},
		"result with no call":  {chat, request("", user, result), "preceding tool call"},
		"id used twice":        {chat, request("", user, call, result, call, result), "unique id"},
		"reasoning dropped":    {chat, request("", user, bare, user), "must be passed back"},
		"thinking off":         {chat, request(`"thinking":{"type":"disabled"},`, user, bare, user), ""},
		"null content":         {chat, request("", user, `{"role":"assistant","content":null}`), "content or tool_calls must be set"},
		"too long":             {chat, request("", `{"role":"user","content":"`+strings.Repeat("a", 4<<20)+`"}`), "maximum context length is 1048576 tokens"},
		"forced tool":          {chat, request(`"tool_choice":"required",`, user), "tool_choice"},
		"stream options alone": {chat, request(`"stream_options":{},`, user), "stream_options"},
		"not JSON":             {chat, "{", "deserialize"},
		"sound messages":       {messages, request("", user, use, blocks(a, b, text)), ""},
		"use with no result":   {messages, request("", user, use, blocks(a)), "ids were found without"},
		"results do not lead":  {messages, request("", user, use, blocks(text, a, b)), "ids were found without"},
		"results apart":        {messages, request("", user, use, blocks(a), blocks(b)), "ids were found without"},
		"thinking dropped":     {messages, request("", user, bare, user), "must be passed back"},
		"input not an object":  {messages, request("", user, strings.ReplaceAll(use, "{}", "[]"), blocks(a, b)), "must be an object"},
		"empty text":           {messages, request("", `{"role":"user","content":""}`), "non-empty"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := start(t, llmtest.Sequence(llmtest.Turn{Text: "ok"}))
			status, body := post(t, server.URL+test.path, test.body)
			if (status == http.StatusBadRequest) != (test.fault != "") || !strings.Contains(body, test.fault) || !strings.Contains(server.Requests()[0].Fault, test.fault) {
				t.Errorf("got %d %s", status, body)
			}
		})
	}
}

func TestOwnReplyWithNoReasoningMayComeBackBare(t *testing.T) {
	for reasoning, want := range map[string]int{"": http.StatusOK, "hm": http.StatusBadRequest} {
		server := start(t, llmtest.Sequence(llmtest.Turn{Text: "hello", Reasoning: reasoning}, llmtest.Turn{Text: "bye"}))
		post(t, server.URL+chat, request("", user))
		if status, body := post(t, server.URL+chat, request("", user, `{"role":"assistant","content":"hello"}`, user)); status != want {
			t.Errorf("reasoning %q: got %d %s", reasoning, status, body)
		}
	}
}

func TestByStepAndCacheHits(t *testing.T) {
	server := start(t, llmtest.ByStep(llmtest.Turn{Text: "one"}, llmtest.Turn{Text: "two"}))
	long, reply := `{"role":"user","content":"`+strings.Repeat("a", 1000)+`"}`, `{"role":"assistant","content":"one","reasoning_content":""}`
	var got []string
	for _, body := range []string{
		request("", long), request("", long, reply, user), request("", user),
		`{"model":"m","messages":[` + user + `]}`, request("", user, reply, user, reply, user),
	} {
		_, answer := post(t, server.URL+"/chat/completions", body)
		got = append(got, gjson.Get(answer, "[choices.0.message.content,usage.prompt_cache_hit_tokens,error.message]").Raw)
	}
	want := []string{`["one",0]`, `["two",256]`, `["one",0]`, `["Scripted task",0]`, `["past the end of the script: turn 3 was asked for, and it has 2"]`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestParseScript(t *testing.T) {
	got, err := llmtest.ParseScript([]byte("# a note\r\n\r\n" +
		`{"calls":[{"name":"a","arguments":{"n":1}},{"id":"i","name":"b","arguments":"{oops"},{"name":"c"}],"usage":{"inputTokens":3}}` + "\n" +
		`{"status":429,"retryAfter":"2","delayMs":5}`))
	want := []llmtest.Turn{
		{Calls: []llmtest.Call{{Name: "a", Arguments: `{"n":1}`}, {ID: "i", Name: "b", Arguments: "{oops"}, {Name: "c", Arguments: "{}"}}, Usage: &llm.Usage{InputTokens: 3}},
		{Status: 429, RetryAfter: "2", DelayMs: 5},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := llmtest.ParseScript([]byte("{}\n{\"txet\":\"a\"}")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
