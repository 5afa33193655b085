package llm_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func eachProtocol(t *testing.T, test func(t *testing.T, protocol llm.Protocol)) {
	for _, protocol := range []llm.Protocol{llm.Chat, llm.Messages} {
		t.Run(string(protocol), func(t *testing.T) { test(t, protocol) })
	}
}

func start(t testing.TB, turns ...llmtest.Turn) *llmtest.Server {
	server := llmtest.Start(llmtest.Sequence(turns...))
	t.Cleanup(server.Close)
	return server
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func question() llm.Request {
	return llm.Request{
		Model:    "deepseek-flash",
		Tools:    []llm.ToolSpec{{Name: "read", Description: "Read a file.", Parameters: jsontext.Value(`{"type": "object"}`)}},
		Messages: []llm.Message{{Role: llm.System, Text: "Be brief."}, {Role: llm.User, Text: "Fix it."}},
	}
}

func mustComplete(t testing.TB, model llm.Model, req llm.Request) llm.Reply {
	t.Helper()
	reply, err := model.Complete(context.Background(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func wantFailure(t *testing.T, err error, code core.Code, words ...string) {
	t.Helper()
	failure := core.AsError(err)
	if failure == nil || failure.Code != code || failure.Hint == "" {
		t.Fatalf("got %#v, want %s with a hint", failure, code)
	}
	for _, word := range words {
		if !strings.Contains(failure.Message+"\n"+failure.Hint, word) {
			t.Errorf("%q (hint %q) lacks %q", failure.Message, failure.Hint, word)
		}
	}
}

func TestConversation(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol llm.Protocol) {
		usage := llm.Usage{InputTokens: 26, CacheReadTokens: 64, OutputTokens: 12}
		calls := []llmtest.Call{{ID: "a", Name: "read", Arguments: `{"path":"说明.md"}`}, {ID: "b", Name: "read", Arguments: `{"path":`}}
		server := start(t, llmtest.Turn{Reasoning: "先看看", Text: "Looking.", Calls: calls, Usage: &usage}, llmtest.Turn{Text: "Done.", NoUsage: true})
		server.RequireKey("sk-right")
		client := llm.NewClient(llm.Endpoint{BaseURL: server.URL, Protocol: protocol, Key: "sk-right\r\n"})

		req := question()
		first := mustComplete(t, client, req)
		signature := first.Message.Signature
		if (signature != "") != (protocol == llm.Messages) {
			t.Errorf("signature %q", signature)
		}
		want := llm.Reply{Usage: &usage, Message: llm.Message{
			Role: llm.Assistant, Source: llm.FromModel, Text: "Looking.", Reasoning: "先看看", Signature: signature,
			Calls: []llm.ToolCall{llm.ToolCall(calls[0]), llm.ToolCall(calls[1])},
		}}
		if diff := cmp.Diff(want, first); diff != "" {
			t.Error(diff)
		}

		req.Messages = append(req.Messages, first.Message,
			llm.Message{Role: llm.Tool, CallID: "a"}, llm.Message{Role: llm.Tool, CallID: "b", Text: "bad \xff", IsError: true},
			llm.Message{Role: llm.User, Text: "Also"}, llm.Message{Role: llm.User, Text: "this."})
		if second := mustComplete(t, client, req); second.Message.Text != "Done." || second.Usage != nil {
			t.Errorf("second reply: %+v", second)
		}
		sent := server.Requests()
		wantSent := []llmtest.Message{
			{Role: llm.System, Text: "Be brief."}, {Role: llm.User, Text: "Fix it."},
			{Role: llm.Assistant, Text: "Looking.", Reasoning: "先看看", Signature: signature, Calls: []llmtest.Call{calls[0], {ID: "b", Name: "read", Arguments: "{}"}}},
			{Role: llm.Tool, CallID: "a", Text: "(no output)"}, {Role: llm.Tool, CallID: "b", Text: "bad \uFFFD", IsError: protocol == llm.Messages},
			{Role: llm.User, Text: "Also"}, {Role: llm.User, Text: "this."},
		}
		if diff := cmp.Diff(wantSent, sent[1].Messages); diff != "" {
			t.Error(diff)
		}
		if sent[0].RemoteAddr != sent[1].RemoteAddr {
			t.Error("the connection was not used again")
		}
	})
}

func TestFailures(t *testing.T) {
	tests := []struct {
		name  string
		turn  llmtest.Turn
		code  core.Code
		words string
	}{
		{"wrong key", llmtest.Turn{Status: 401}, core.Auth, "request id"},
		{"no balance", llmtest.Turn{Status: 402, Body: `{"error":{"message":"Insufficient Balance"}}`}, core.Quota, "Insufficient Balance"},
		{"quota as 429", llmtest.Turn{Status: 429, Body: `{"error":{"message":"No.","code":"insufficient_quota"}}`}, core.Quota, "No."},
		{"quota by the minute", llmtest.Turn{Status: 429, Body: `{"error":"Quota exceeded for requests per minute"}`}, core.RateLimit, "per minute"},
		{"request timeout", llmtest.Turn{Status: 408}, core.Server, "408"},
		{"gateway page", llmtest.Turn{Status: 502, Body: "<html>\nBad\nGateway" + strings.Repeat("!", 1<<20)}, core.Server, "Bad Gateway"},
		{"wrong path", llmtest.Turn{Status: 404, Body: `{"error_msg":"Not Found"}`}, core.InvalidRequest, "/v1"},
		{"too large a body", llmtest.Turn{Status: 413}, core.InvalidRequest, "attach less"},
		{"too long", llmtest.Turn{Status: 400, Body: `{"error":{"message":"This model's maximum context length is 1048576 tokens"}}`}, core.ContextWindow, "1048576"},
		{"overflow under 200", llmtest.Turn{Body: "\n\n" + `{"error":{"code":500,"type":"exceed_context_size_error","message":"n_ctx"}}`}, core.ContextWindow, "n_ctx"},
		{"vLLM without tools", llmtest.Turn{Status: 400, Body: `{"object":"error","message":"requires --enable-auto-tool-choice"}`}, core.InvalidRequest, "start vLLM"},
		{"moderation", llmtest.Turn{Status: 403, Body: `{"error":{"code":403,"message":"Your input was flagged"}}`}, core.ContentFilter, "flagged"},
		{"error in a stream", llmtest.Turn{Body: "data: {\"error\":{\"code\":429,\"message\":\"slow down\"}}\n\n"}, core.RateLimit, "slow down"},
		{"overloaded", llmtest.Turn{Body: "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"busy\"}}\n\n"}, core.Server, "busy"},
		{"bad event", llmtest.Turn{Body: "data: {oops\n\n"}, core.Server, "oops"},
		{"filtered", llmtest.Turn{Text: "a", Finish: "content_filter"}, core.ContentFilter, "filter"},
		{"server gave up", llmtest.Turn{Text: "a", Finish: "insufficient_system_resource"}, core.Server, "insufficient_system_resource"},
		{"empty", llmtest.Turn{Text: " \n"}, core.Server, "empty"},
		{"cut", llmtest.Turn{Text: "half an answer", Cut: true}, core.Transport, "broke off"},
	}
	eachProtocol(t, func(t *testing.T, protocol llm.Protocol) {
		for _, test := range tests {
			t.Run(test.name, func(t *testing.T) {
				reply, err := llm.NewClient(llm.Endpoint{BaseURL: start(t, test.turn).URL, Protocol: protocol, Key: "x"}).Complete(t.Context(), question())
				wantFailure(t, err, test.code, test.words)
				if len(err.Error()) > 1000 || reply.Message.Text != "" {
					t.Errorf("an error of %d bytes beside %+v", len(err.Error()), reply)
				}
			})
		}
	})
}

func TestFailedAttemptKeepsItsUsage(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol llm.Protocol) {
		usage := &llm.Usage{InputTokens: 7, OutputTokens: 2}
		server := start(t, llmtest.Turn{Finish: "aborted", Usage: usage})
		reply, err := llm.NewClient(llm.Endpoint{BaseURL: server.URL, Protocol: protocol}).Complete(t.Context(), question())
		if err == nil || !cmp.Equal(reply, llm.Reply{Usage: usage}) {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}

func TestMissingKey(t *testing.T) {
	server := start(t)
	server.RequireKey("sk-right")
	_, err := llm.NewClient(llm.Endpoint{BaseURL: server.URL}).Complete(t.Context(), question())
	wantFailure(t, err, core.NoAPIKey, "DEEPSEEK_API_KEY")
}

func TestErrorsHoldNoSecret(t *testing.T) {
	echo := "SECRET-key and SECRET-word are wrong"
	server := start(t, llmtest.Turn{Status: 401, Body: echo}, llmtest.Turn{Body: "data: " + echo + "\n\n"}, llmtest.Turn{Status: 500, Body: strings.Repeat(".", 582) + echo})
	hangUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, base := range []string{server.URL, server.URL, server.URL, hangUp, server.URL + "/%zz"} {
		endpoint := llm.Endpoint{BaseURL: strings.Replace(base, "//", "//me:SECRET-word@", 1) + "?token=SECRET", Key: "SECRET-key"}
		_, err := llm.NewClient(endpoint).Complete(t.Context(), question())
		if err == nil {
			t.Fatal("no error")
		}
		for ; err != nil; err = errors.Unwrap(err) {
			if strings.Contains(err.Error(), "SECRET") {
				t.Error(err)
			}
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := start(t, llmtest.Turn{Text: "hi"})
	base := serve(t, http.RedirectHandler(elsewhere.URL+"/chat/completions", http.StatusTemporaryRedirect).ServeHTTP)
	_, err := llm.NewClient(llm.Endpoint{BaseURL: base}).Complete(t.Context(), question())
	wantFailure(t, err, core.InvalidRequest, "redirects")
	if len(elsewhere.Requests()) > 0 {
		t.Error("the request followed")
	}
}

func TestWebPageIsNoReply(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Welcome</html>") })
	_, err := llm.NewClient(llm.Endpoint{BaseURL: base}).Complete(t.Context(), question())
	wantFailure(t, err, core.InvalidRequest, "web page", "--base-url")
}

func TestIdleTimeout(t *testing.T) {
	noHeaders, stalled := llmtest.Turn{Status: 500, DelayMs: 60_000}, llmtest.Turn{Text: "half an answer", Stall: true}
	for _, turn := range []llmtest.Turn{noHeaders, stalled} {
		_, err := llm.NewClient(llm.Endpoint{BaseURL: start(t, turn).URL, IdleTimeout: 50 * time.Millisecond}).Complete(t.Context(), question())
		wantFailure(t, err, core.Transport, "50ms", "--idle-timeout")
	}
}

func TestKeepAlivesHoldOffTheIdleTimeout(t *testing.T) {
	t.Parallel()
	server := start(t, llmtest.Turn{Text: "late", DelayMs: 1500})
	if reply := mustComplete(t, llm.NewClient(llm.Endpoint{BaseURL: server.URL, IdleTimeout: time.Second}), question()); reply.Message.Text != "late" {
		t.Errorf("got %+v", reply)
	}
}

func TestStreamLeftOpenAfterItsEnd(t *testing.T) {
	t.Parallel()
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, stream(`{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`, "[DONE]"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	if reply := mustComplete(t, llm.NewClient(llm.Endpoint{BaseURL: base, IdleTimeout: time.Hour}), question()); reply.Message.Text != "hi" {
		t.Errorf("got %+v", reply)
	}
}

func TestEndedContextGivesItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := core.Errorf(core.Timeout, "time is up")
	server := llmtest.Start(func(llmtest.Received) llmtest.Turn {
		cancel(cause)
		return llmtest.Turn{Stall: true}
	})
	defer server.Close()
	if _, err := llm.NewClient(llm.Endpoint{BaseURL: server.URL}).Complete(ctx, question()); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestCallIDsAreUniqueAndStable(t *testing.T) {
	body := chatCalls(`{"index":0,"id":"old","function":{"name":"a"}}`, `{"index":1,"function":{"name":"b"}}`,
		`{"index":2,"id":"new","function":{"name":"c"}}`, `{"index":3,"id":"new"}`)
	req := question()
	req.Messages = append(req.Messages, llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "old", Name: "read"}}}, llm.Message{Role: llm.Tool, CallID: "old"})
	reply := mustComplete(t, llm.NewClient(llm.Endpoint{BaseURL: start(t, llmtest.Turn{Body: body}).URL}), req)
	want := []llm.ToolCall{{ID: "call_4_0", Name: "a"}, {ID: "call_4_1", Name: "b"}, {ID: "new", Name: "c"}, {ID: "call_4_3", Name: "unnamed"}}
	if diff := cmp.Diff(want, reply.Message.Calls); diff != "" {
		t.Error(diff)
	}
}
