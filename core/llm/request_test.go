package llm_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func TestRequestBytes(t *testing.T) {
	const (
		chat     = `"stream":true,"stream_options":{"include_usage":true},`
		chatRest = `"messages":[{"role":"user","content":"a<b"},{"role":"assistant","content":"c","reasoning_content":"","reasoning_details":[{"d":1}]}]}`
		user     = `"messages":[{"role":"user","content":[{"type":"text","text":"a<b"}]},{"role":"assistant","content":[`
		thought  = `{"type":"thinking","thinking":"","signature":""},`
		answer   = `{"type":"text","text":"c"}]}]}`
	)
	tests := []struct {
		protocol llm.Protocol
		model    string
		effort   llm.Effort
		want     string
	}{
		{llm.Chat, "qwen", "", chat + chatRest},
		{llm.Chat, "qwen", llm.EffortOff, chat + `"thinking":{"type":"disabled"},` + chatRest},
		{llm.Chat, "deepseek-flash", llm.EffortMax, chat + `"max_tokens":131072,"thinking":{"type":"enabled"},"reasoning_effort":"max",` + chatRest},
		{llm.Messages, "qwen", "", `"stream":true,"max_tokens":8192,` + user + thought + answer},
		{llm.Messages, "qwen", llm.EffortOff, `"stream":true,"max_tokens":8192,"thinking":{"type":"disabled"},` + user + answer},
		{llm.Messages, "deepseek-v4-pro", llm.EffortLow, `"stream":true,"max_tokens":131072,"thinking":{"type":"enabled"},"output_config":{"effort":"low"},` + user + thought + answer},
	}
	for _, test := range tests {
		server := start(t, llmtest.Turn{Text: "ok"})
		history := []llm.Message{{Role: llm.User, Text: "a<b"}, {Role: llm.Assistant, Text: "c", ReasoningDetails: `[{"d":1}]`}}
		mustComplete(t, llm.NewClient(llm.Endpoint{BaseURL: server.URL, Protocol: test.protocol}), llm.Request{Model: test.model, Effort: test.effort, Messages: history})
		if got, want := string(server.Requests()[0].Body), `{"model":"`+test.model+`",`+test.want; got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

// grow adds a user's message, or a reply with the results of its calls.
func grow(t *rapid.T, history []llm.Message) []llm.Message {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", "{}", "[1]", `{"a":1,"a":"\ud83d"}`, "{\"a\":\"\xff\"}", "{} {}"}), rapid.String())
	role := rapid.SampledFrom([]llm.Role{llm.User, llm.System, llm.Assistant}).Draw(t, "role")
	message := llm.Message{Role: role, Text: text.Draw(t, "text")}
	var results []llm.Message
	if role == llm.Assistant {
		message.Reasoning = text.Draw(t, "reasoning")
		for i := range rapid.IntRange(0, 3).Draw(t, "calls") {
			id := fmt.Sprint(len(history), "-", i)
			message.Calls = append(message.Calls, llm.ToolCall{ID: id, Name: "read", Arguments: text.Draw(t, "arguments")})
			results = append(results, llm.Message{Role: llm.Tool, CallID: id, Text: text.Draw(t, "result")})
		}
	}
	return append(append(history, message), results...)
}

// Whatever happens to a conversation, the strict server accepts it, a client that has seen
// its past sends the same bytes as a new one, and growth leaves the prefix alone.
func TestRequestsAreValidAndByteStable(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol llm.Protocol) {
		rapid.Check(t, func(t *rapid.T) {
			server := llmtest.Start(func(llmtest.Received) llmtest.Turn { return llmtest.Turn{Text: "ok"} })
			defer server.Close()
			endpoint := llm.Endpoint{BaseURL: server.URL, Protocol: protocol}
			send := func(client *llm.Client, req llm.Request) []byte {
				if _, err := client.Complete(t.Context(), req); err != nil {
					t.Fatal(err)
				}
				sent := server.Requests()
				return sent[len(sent)-1].Body
			}
			client, req := llm.NewClient(endpoint), question()
			var before, after []byte
			for range 6 {
				switch before = nil; rapid.IntRange(0, 9).Draw(t, "change") {
				case 0:
					req.Messages = req.Messages[:2]
				case 1:
					message := &req.Messages[rapid.IntRange(0, len(req.Messages)-1).Draw(t, "message")]
					if len(message.Calls) > 0 {
						message.Calls[0].Name += "x"
					} else {
						message.Text += "!"
					}
				case 2:
					copy(req.Tools[0].Parameters, `{"kind"`)
				case 3:
					req.Effort = llm.EffortOff
				default:
					before, req.Messages = bytes.TrimRight(after, "]}"), grow(t, req.Messages)
				}
				if after = send(client, req); !bytes.HasPrefix(after, before) {
					t.Fatalf("the prefix changed:\n%s\n%s", before, after)
				}
			}
			if fresh := send(llm.NewClient(endpoint), req); !bytes.Equal(fresh, after) {
				t.Fatalf("the clients differ:\n%s\n%s", fresh, after)
			}
		})
	})
}

func TestParallelConversationsShareAClient(t *testing.T) {
	server := llmtest.Start(func(req llmtest.Received) llmtest.Turn { return llmtest.Turn{Text: req.Messages[1].Text} })
	defer server.Close()
	client := llm.NewClient(llm.Endpoint{BaseURL: server.URL})
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error {
			req := question()
			req.Messages[1].Text = strings.Repeat(fmt.Sprint(i), 10_000)
			for range 5 {
				reply, err := client.Complete(t.Context(), req)
				if err != nil || reply.Message.Text != req.Messages[1].Text {
					return fmt.Errorf("conversation %d got another's reply, or: %w", i, err)
				}
				req.Messages = append(req.Messages, reply.Message, llm.Message{Role: llm.User, Text: "Again."})
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

// The server only discards what it gets, so that the figure is mostly the client's.
func BenchmarkTwoHundredSteps(b *testing.B) {
	body := chatCalls(`{"index":0,"function":{"name":"read","arguments":"{}"}}`)
	base := serve(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, body)
	})
	output := strings.Repeat("a line of a file, as read\n", 55)
	b.ReportAllocs()
	for b.Loop() {
		client, req := llm.NewClient(llm.Endpoint{BaseURL: base}), question()
		for range 200 {
			message := mustComplete(b, client, req).Message
			req.Messages = append(req.Messages, message, llm.Message{Role: llm.Tool, CallID: message.Calls[0].ID, Text: output})
		}
	}
}
