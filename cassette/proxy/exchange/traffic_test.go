package exchange

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func TestEventsAreRelayedAsTheyCome(t *testing.T) {
	seen := make(chan bool)
	r := served(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"sk-a1B2c3D4e5F6"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		<-seen
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"g7H8i9J0k1L2"},"logprobs":{"content":[{"token":"g7H8"}]},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	})
	file := r.record(func() {
		answer, err := http.Post(r.url+chatPath, "application/json", strings.NewReader(streaming(conversation())))
		r.must(err)
		defer answer.Body.Close()
		events := bufio.NewReader(answer.Body)
		first, _ := events.ReadString('\n')
		r.has(first, "sk-")
		close(seen)
		_, _ = io.Copy(io.Discard, events)
	})
	r.lacks(file, "a1B2", "g7H8")
}

func TestRepliesSurviveAStream(t *testing.T) {
	for path, reply := range map[string]string{
		chatPath: `{"choices":[{"finish_reason":"length","index":0,"logprobs":{"content":[{"token":"a"}]},"message":{"content":"a","role":"assistant"}},` +
			`{"finish_reason":"content_filter","index":1,"message":{"refusal":"no","role":"assistant"}}],"model":"m","novel":[1],"usage":{"prompt_tokens":1}}`,
		"/messages": `{"content":[{"text":"a","type":"text"},{"id":"call_1_1","input":{"a":1},"name":"f","type":"server_tool_use"},` +
			`{"content":[{"url":"u"}],"tool_use_id":"call_1_1","type":"web_search_tool_result"},{"signature":"s","thinking":"t","type":"thinking"},` +
			`{"id":"call_1_2","input":{},"name":"f","partial_json":"{\"cut","type":"tool_use"}],"stop_reason":"stop_sequence","stop_sequence":"x","usage":{"input_tokens":1}}`,
	} {
		req := request{route: route{http.MethodPost, path}, stream: true}
		again, whole, err := assemble(req.protocol(), strings.NewReader(string(render(req, 1, parsed([]byte(reply)), false).body)))
		again = again.Without("id", "object", "created")
		if again.Canonicalize(); string(again.JSON()) != reply || !whole || err != nil {
			t.Errorf("whole: %t, %v\n got %s\nwant %s", whole, err, again.JSON(), reply)
		}
	}
}

func TestAnyTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "."
		reply := object(array(object(object(str("content", text)).As("message"), str("finish_reason", "stop"))).As("choices"))
		req := request{route: route{http.MethodPost, chatPath}, stream: rapid.Bool().Draw(t, "stream")}
		read, err := llm.ReadReply(llm.Chat, strings.NewReader(string(render(req, 1, parsed(reply.JSON()), false).body)))
		if err != nil || read.Message.Text != text {
			t.Fatalf("got %q, %v", read.Message.Text, err)
		}
	})
}

func TestOtherCalls(t *testing.T) {
	const binary = "\x89PNG\x00\xff\r\n{{cwd}}"
	r := served(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("set-COOKIE", "session=abcdef123456")
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "application/octet-stream")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		fmt.Fprint(packed, map[string]string{"/models": "\n{\"data\": []}\n", "/v1/files": binary}[req.URL.Path])
	})
	program := func(boundary string) func() {
		return func() {
			r.equal(r.send(http.MethodGet, "/models?b=1&a=2", "", "Accept-Encoding", "br"), got{Status: 200, Body: "\n{\"data\": []}\n"})
			upload := "--" + boundary + "\r\n\r\n" + binary + "\r\n--" + boundary + "--\r\n"
			r.equal(r.send(http.MethodPost, "/v1/files", upload, "Content-Type", "multipart/form-data; boundary="+boundary), got{Status: 200, Body: binary})
		}
	}
	file := r.record(program("abc"))
	r.has(file, `"base64"`)
	r.lacks(file, "abcdef123456", programKey)
	r.passes(program("xyz"))
}

func TestRetriedFailuresLeaveNoTrace(t *testing.T) {
	good := llmtest.Turn{Text: "A whole answer.", NoUsage: true}
	for _, path := range []string{chatPath, messagesPath} {
		for _, request := range []string{conversation(user("x")), streaming(conversation(user("x")))} {
			clean, r := scripted(t, good), scripted(t, llmtest.Turn{Status: 429}, llmtest.Turn{Status: 503}, llmtest.Turn{Text: good.Text, Cut: true}, good)
			r.equal(r.record(func() {
				for range 4 {
					r.post(path, request)
				}
			}), clean.record(func() { clean.post(path, request) }))
		}
	}
}

func TestRefusalsAndLastFailuresAreKept(t *testing.T) {
	r := scripted(t, llmtest.Turn{Status: 400}, llmtest.Turn{Status: 500}, llmtest.Turn{Status: 500})
	program := func() {
		r.equal([]int{r.ask("bad").Status, r.ask("unlucky").Status, r.ask("unlucky").Status}, []int{400, 500, 500})
	}
	r.record(program)
	r.passes(program)
}

func TestRecordingsThatMustNotBeKept(t *testing.T) {
	r := served(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if req.URL.Path == "/responses" {
			fmt.Fprint(w, "data: {\"delta\":\"sk-a1B2c3D4e5F6\"}\n\ndata: {\"delta\":\"g7H8i9J0k1L2\"}\n\n")
			return
		}
		panic(http.ErrAbortHandler)
	})
	r.equal(core.HasCode(r.tryRecord(func() { r.equal(r.ask("x").Status, 502) }), core.Transport), true)
	r.equal(core.HasCode(r.tryRecord(func() { r.post("/responses", "{}") }), core.NotReplayable), true)
	r.equal(core.HasCode(r.tryRecord(func() { r.send(http.MethodPost, chatPath, "x", "Content-Encoding", "gzip") }), core.Usage), true)
}

func TestJSONThatNestsTooDeeplyIsRefused(t *testing.T) {
	deep := strings.Repeat("[", 9996) + strings.Repeat("]", 9996)
	r := scripted(t, llmtest.Turn{Body: `{"choices":[{"message":{"deep":` + deep + `}}]}`}, llmtest.Turn{Text: "a"})
	for _, request := range []string{conversation(user("x")), `{"deep":` + deep + "," + conversation(user("x"))[1:]} {
		err := r.tryRecord(func() { r.post(chatPath, request) })
		r.equal(core.HasCode(err, core.TooLarge), true)
		r.has(fmt.Sprint(err), "1,000 levels")
	}
}

func TestRedirectsGoNowhere(t *testing.T) {
	r := served(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
		}
		http.Redirect(w, req, "http://"+req.Host+"/elsewhere", http.StatusTemporaryRedirect)
	})
	r.record(func() { r.equal(r.ask("x").Status, http.StatusTemporaryRedirect) })
}

func TestWhereRequestsGo(t *testing.T) {
	for _, c := range [][3]string{
		{"", "/v1/messages", "/anthropic/v1/messages"},
		{"", "/messages", "/anthropic/v1/messages"},
		{"", chatPath, chatPath},
		{"http://host/anthropic", chatPath, chatPath},
		{"http://host/anthropic/v1/", "/v1/messages", "/anthropic/v1/messages"},
		{"http://host/v1", "/v1" + chatPath, "/v1" + chatPath},
		{"http://host/v1", "/models", "/v1/models"},
		{"http://host/v1", "/user/balance", "/user/balance"},
		{"http://host/api/v1", "/v1/messages", "/api/v1/messages"},
		{"http://host", "/anthropic/v1/messages", "/anthropic/v1/messages"},
	} {
		base, _ := llm.Endpoint{BaseURL: c[0]}.Base()
		if got := base.Root.Path + (upstream{base}).paths(httptest.NewRequest(http.MethodPost, c[1], nil))[0]; got != c[2] {
			t.Errorf("%s at %q goes to %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestMessagesAreFoundUnderAnthropic(t *testing.T) {
	r := served(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/anthropic/v1/messages" {
			http.Error(w, req.URL.Path, http.StatusNotFound)
		}
	})
	r.record(func() {
		r.equal(r.post(messagesPath, conversation()).Status, http.StatusOK)
		r.equal(r.send(http.MethodGet, "/v1/files", "", "Anthropic-Version", "1"), got{Status: http.StatusNotFound, Body: "/v1/files\n"})
	})
}

func TestFaults(t *testing.T) {
	r := scripted(t, says("one", "two")...)
	r.record(func() { r.ask("a"); r.ask("b") })
	for _, request := range []string{conversation(user("b")), streaming(conversation(user("b")))} {
		r.passes(func() {
			r.ask("a")
			r.equal([]int{r.post(chatPath, request).Status, r.post(chatPath, request).Status}, []int{429, 500})
			cut := r.post(chatPath, request)
			r.equal(cut.Broken, true)
			r.lacks(cut.Body, "[DONE]")

			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			stalled, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.url+chatPath, strings.NewReader(request))
			if answer, err := http.DefaultClient.Do(stalled); err == nil {
				_, _ = io.Copy(io.Discard, answer.Body)
			}
			r.equal(ctx.Err() != nil, true)
			r.has(r.post(chatPath, request).Body, "two")
		}, Fault{2, RateLimit}, Fault{2, ServerError}, Fault{2, Cut}, Fault{2, Stall})
	}
	_, err := r.load(Fault{3, Cut})
	r.equal(core.HasCode(err, core.Usage), true)
	for _, bad := range []string{"", "2", "0:429", "x:cut", "1:404"} {
		_, err := ParseFault(bad)
		r.equal(core.HasCode(err, core.Usage), true)
	}
}

// firstFormat must replay for as long as its format is read.
const firstFormat = `{"kind":"cassette","format":1}
{"kind":"http","lane":"main","step":1,"method":"POST","path":"/chat/completions","request":{"model":"m","max_tokens":99},"add":[{"role":"user","content":"a"}],"status":200,"reply":{"choices":[{"finish_reason":"stop","message":{"content":"one"}}]}}
{"kind":"http","lane":"main","step":2,"method":"POST","path":"/chat/completions","request":{"model":"m","max_tokens":99},"after":1,"keep":1,"add":[{"role":"user","content":"b"}],"status":400,"body":{"text":"two"}}
{"kind":"eof"}
`

func TestCassettesAsPeopleKeepThem(t *testing.T) {
	r := newRig(t, "")
	for _, text := range []string{firstFormat, "\uFEFF" + strings.ReplaceAll(firstFormat, "\n", "\r\n")} {
		r.must(os.WriteFile(r.Path, []byte(text), 0o600))
		r.passes(func() {
			r.has(r.ask("a").Body, "one")
			r.equal(r.post(chatPath, conversation(user("a"), user("b"))), got{Status: 400, Body: "two"})
		})
	}
	for _, damage := range [][2]string{
		{`"keep":1`, `"keep":2`}, {`"keep":1`, `"keep":-1`}, {`"after":1`, `"after":2`}, {`"step":2`, `"step":1`},
		{`"status":400`, `"status":4`}, {`"after":1`, `"same":{"tools":1},"after":1`}, {`"two"}}`, `"tw`},
	} {
		r.must(os.WriteFile(r.Path, []byte(strings.Replace(firstFormat, damage[0], damage[1], 1)), 0o600))
		_, err := r.load()
		r.has(fmt.Sprint(err), "cassette.jsonl:3: ")
	}
}

func TestCallsThatComeWithoutIDsStayApart(t *testing.T) {
	const call = `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"read","arguments":"{\"n\":%d}"}}]}}]}` + "\n\n"
	const end = `data: {"choices":[{"finish_reason":"stop","native_finish_reason":"STOP"}]}` + "\n\n"
	r := scripted(t, llmtest.Turn{Body: fmt.Sprintf(call+"data: ping\n\n"+call+end+end, 1, 2)})
	request := streaming(conversation(user("x")))
	r.has(r.record(func() { r.post(chatPath, request) }), `"STOP"`)
	r.passes(func() {
		reply, err := llm.ReadReply(llm.Chat, strings.NewReader(r.post(chatPath, request).Body))
		r.must(err)
		r.equal(reply.Message.Calls, []llm.ToolCall{{Name: "read", Arguments: `{"n":1}`}, {Name: "read", Arguments: `{"n":2}`}})
	})
}

func TestAnAnswerShorterThanItsLengthBreaksOffForTheProgramToo(t *testing.T) {
	r := served(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "half\n")
	})
	program := func() { r.equal(r.send(http.MethodGet, "/models", ""), got{Status: 200, Body: "half\n", Broken: true}) }
	r.record(program)
	r.passes(program)
}
