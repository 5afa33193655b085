package exchange

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func TestJSONIsComparedByValue(t *testing.T) {
	r := scripted(t, says("one")...)
	r.record(func() {
		r.post(chatPath, `{"model":"m","top_p":1.0,"seed":9007199254740993,"user":"a","messages":[{"role":"user","content":"é"}]}`)
	})
	const again = ` {"messages":[{"content":"\u00e9","role":"user"}], "user":"b", "top_p":1, "seed":9007199254740993, "model":"m"}`
	r.passes(func() { r.has(r.post("/v1"+chatPath, again).Body, "one") })
	found := r.replay(func() { r.post(chatPath, strings.Replace(again, "993", "992", 1)) })
	r.equal(found.Misses[0].Where, "seed")
}

func TestVolatileText(t *testing.T) {
	for _, pair := range [][2]string{
		{"2027-01-02", "2028-12-31"},
		{"2027-01-02T10:11:12.123Z", "2027-01-03T00:00:00+08:00"},
		{"Sat Jan  2 12:10:02 UTC 2027", "Sun Feb 14 01:00:00 CST 2027"},
		{"Saturday, January 2, 2027", "Sunday, May 30th, 2027"},
		{"Sat, 02 Jan 2027 12:10:02 GMT", "Mon, 15 Mar 2027 01:10:02 GMT"},
		{"Sat Jan 02 2027 12:10:02 GMT+0000 (Coordinated Universal Time)", "Sun Jan 03 2027 20:10:02 GMT+0800 (China Standard Time)"},
		{"1/2/2027, 9:05:00 AM", "12/30/2027, 11:05:00 PM"},
		{"今天是2027年1月2日", "今天是2027年11月12日"},
		{"run_0f8fad5b-d9cb-469f-a165-70867728950e", "run_ac9e6679-7425-40de-944b-e07fc1f90ae7"},
		{"1798891802", "1798891802123"},
		{"call_00_AbCdEf123", "call_1_1"},
	} {
		if a, b := withoutVolatile("Now: "+pair[0]+". Go"), withoutVolatile("Now: "+pair[1]+". Go"); a != b || !strings.HasSuffix(a, "…. Go") {
			t.Errorf("%q and %q stay apart", a, b)
		}
	}
	const steady = "May I call_tool on version 1.2.3, port 8080, 40 + 2 and 3 Marbles in 2027?"
	if got := withoutVolatile(steady); got != steady {
		t.Errorf("ordinary text became %q", got)
	}
}

func TestAnotherDayAndFolder(t *testing.T) {
	r := scripted(t, llmtest.Turn{Text: "See /srv/first/app/a and {{cwd}}.", Calls: []llmtest.Call{{Name: "read", Arguments: `{"path": "/srv/first/app/a"}`}}})
	ask := func(day, prompt string) got {
		system := `{"role":"system","content":"Today is ` + day + `"}`
		return r.post(chatPath, conversation(system, user("<system-reminder>"+day+"</system-reminder>"+prompt), user("Time sampled at "+day)))
	}
	r.lacks(r.record(func() { ask("2027-01-02", "In /srv/first/app, build 17") }), "/srv/first")
	r.Task.Dir, r.Playback.Ignore = `/tmp/a "quoted" 项目`, []string{`build \d+`}
	r.passes(func() {
		reply, err := llm.ReadReply(llm.Chat, strings.NewReader(ask("2028-02-06", "In "+r.Task.Dir+", build 204").Body))
		r.must(err)
		r.equal(reply.Message.Text, "See "+r.Task.Dir+"/a and {{cwd}}.")
		r.equal(gjson.Get(reply.Message.Calls[0].Arguments, "path").Str, r.Task.Dir+"/a")
	})
}

func TestDatesStillTellRequestsApart(t *testing.T) {
	r := scripted(t, says("moon", "wall")...)
	r.record(func() { r.ask("1969-07-20?"); r.ask("1989-11-09?") })
	r.passes(func() { r.has(r.ask("1989-11-09?").Body, "wall"); r.has(r.ask("1969-07-20?").Body, "moon") })
}

func TestAnotherDateInAPromptIsDrift(t *testing.T) {
	r := scripted(t, says("moon")...)
	program := func(day string) func() {
		return func() { r.has(r.ask(day+"?").Body, "moon"); r.send(http.MethodGet, "/usage?day="+day, "") }
	}
	r.record(program("1969-07-20"))
	for _, r.Playback.ByOrder = range []bool{false, true} {
		found := r.replay(program("1989-11-09"))
		r.equal(len(found.Misses), 0)
		r.equal(found.Drift, []cassette.Divergence{
			{Step: 1, Kind: cassette.OtherRequest, Where: "messages[0].content", Diff: "-1969-07-20?\n+1989-11-09?"},
			{Step: 2, Kind: cassette.OtherRequest, Where: "(path)", Diff: "-GET /usage?day=1969-07-20\n+GET /usage?day=1989-11-09"},
		})
	}
}

func TestRedactedRequestsMatch(t *testing.T) {
	const token, shaped = "tok-9f8e7d6c5b4a3210", "sk-a1B2c3D4e5F6g7H8i9J0k1L2"
	r := scripted(t, says("it is "+token, programKey)...)
	r.Task.Grant.Vars = core.Vars{"MY_TOKEN=" + token}
	r.lacks(r.record(func() { r.ask("use " + token + " now"); r.ask("and " + shaped) }), token, shaped, programKey)
	for vars, secret := range map[string]string{"MY_TOKEN=" + token: token, "MY_TOKEN=another-0a1b2c3d": "another-0a1b2c3d", "": "unknown-0a1b2c3d"} {
		r.Task.Grant.Vars = core.Vars{vars}
		r.passes(func() { r.ask("and " + shaped); r.has(r.ask("use "+secret+" now").Body, "[REDACTED:MY_TOKEN]") })
	}
	r.lacks(fmt.Sprint(r.replay(func() { r.ask("or " + shaped) })), shaped)
}

func TestMisses(t *testing.T) {
	r := scripted(t, says("a", "b", "never")...)
	r.record(func() { r.ask("first"); r.ask("second") })
	found := r.replay(func() {
		r.ask("first")
		missed := r.ask("2nd")
		r.equal(missed.Status, http.StatusBadRequest)
		r.has(gjson.Get(missed.Body, "error.message").Str, "step 2", "messages[0].content")
		r.ask("first")
	})
	r.equal(found.Misses, []cassette.Divergence{
		{Step: 2, Kind: cassette.OtherRequest, Where: "messages[0].content", Diff: "-second\n+2nd"},
		{Step: 1, Kind: cassette.OtherCall, Where: "POST /chat/completions: it was recorded once, and asked 2 times"},
		{Step: 2, Kind: cassette.Unused, Where: "request POST /chat/completions"},
	})
	r.has(r.replay(func() { r.ask("first"); r.ask("second"); r.ask("third") }).Misses[0].Where, "no entry matches")
	r.has(r.record(func() { r.ask("third") }), "never") // so no miss reached the service
}

func TestEqualRequestsKeepTheirOrder(t *testing.T) {
	r := scripted(t, says("pending", "running", "done")...)
	poll := func() {
		for _, want := range []string{"pending", "running", "done"} {
			r.has(r.ask("status?").Body, want)
		}
	}
	r.record(poll)
	r.passes(poll)
}

func TestByOrder(t *testing.T) {
	r := scripted(t, says("one", "two")...)
	r.record(func() { r.ask("a"); r.ask("b") })
	r.Playback.ByOrder = true
	found := r.replay(func() { r.has(r.ask("x").Body, "one"); r.has(r.ask("y").Body, "two") })
	r.equal(len(found.Misses), 0)
	r.equal([]string{found.Drift[0].Diff, found.Drift[1].Diff}, []string{"-a\n+x", "-b\n+y"})
}

func TestParallelRequests(t *testing.T) {
	const count = 12
	var arrived sync.WaitGroup
	entered := make(chan bool, count)
	r := served(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		entered <- true
		arrived.Done()
		arrived.Wait()
		fmt.Fprintf(w, `{"id":"%p","choices":[{"message":{"content":"re %s"},"finish_reason":"stop"}]}`, req, gjson.GetBytes(body, "messages.0.content").Str)
	})
	program := func(stride int, started func()) func() {
		return func() {
			var all sync.WaitGroup
			for i := range count {
				prompt := fmt.Sprint("q", i*stride%count/2, "!")
				all.Go(func() { r.has(r.ask(prompt).Body, "re "+prompt) })
				started()
			}
			all.Wait()
		}
	}
	var files []string
	for _, stride := range []int{1, 5} {
		arrived.Add(count)
		files = append(files, r.record(program(stride, func() { <-entered })))
	}
	r.equal(files[0], files[1])
	r.passes(program(7, func() {}))
}

// converse is an agent of either protocol that echoes each reply, and answers its call with result.
func (r *rig) converse(path string, stream bool, result string) (steps int) {
	messages := []string{user("work")}
	for steps = 1; ; steps++ {
		request := `{"tools":[{"name":"ls","input_schema":{},"function":{"name":"ls"},"description":"` + strings.Repeat("Lists. ", 50) + `"}],` + conversation(messages...)[1:]
		if stream {
			request = streaming(request)
		}
		answer := r.post(path, request)
		reply := parsed([]byte(answer.Body))
		if stream {
			reply, _, _ = assemble(map[string]llm.Protocol{chatPath: llm.Chat, messagesPath: llm.Messages}[path], strings.NewReader(answer.Body))
		}
		message, format := reply, `{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%q}]}`
		if choices := reply.Get("choices").Items; choices != nil {
			message, format = choices[0].Get("message"), `{"role":"tool","tool_call_id":%q,"content":%q}`
		}
		calls := messageOf(llm.Assistant, message).Calls
		if len(calls) == 0 {
			return steps
		}
		echo := object(str("role", "assistant")).With(message.Get("content"), message.Get("tool_calls"), message.Get("reasoning_content"))
		messages = append(messages, string(echo.JSON()), fmt.Sprintf(format, calls[0].ID, result))
	}
}

func TestConversations(t *testing.T) {
	work := llmtest.Turn{Reasoning: "Hm.", Text: "Looking.", Calls: []llmtest.Call{{Name: "ls", Arguments: `{"z":1,"a":2}`}}, Usage: &llm.Usage{InputTokens: 7, OutputTokens: 3}}
	for _, path := range []string{chatPath, messagesPath} {
		for _, stream := range []bool{false, true} {
			var files []string
			var r *rig
			for range 2 {
				r = scripted(t, work, work, llmtest.Turn{Text: "Done.", NoUsage: true})
				files = append(files, r.record(func() { r.converse(path, stream, "a.txt") }))
			}
			r.equal(files[0], files[1])
			r.equal([]int{strings.Count(files[0], `"work"`), strings.Count(files[0], `"description"`)}, []int{1, 1})
			r.passes(func() { r.equal(r.converse(path, stream, "a.txt"), 3) })
			r.passes(func() { r.equal(r.converse(path, !stream, "a.txt"), 3) })

			drift := cassette.Divergence{Step: 2, Kind: cassette.OtherResult, Where: "ls", Diff: "-a.txt\n+b.txt"}
			want := cassette.Findings{Served: 3, TokensSaved: 20, Drift: []cassette.Divergence{drift, drift}}
			want.Drift[1].Step = 3
			want.Reported = []llm.Usage{{InputTokens: 7, OutputTokens: 3}, {InputTokens: 7, OutputTokens: 3}}
			r.equal(r.replay(func() { r.converse(path, stream, "b.txt") }), want)

			var summarizer Summarizer
			var added []llm.Message
			_, err := cassette.Scan(r.Path, func(line cassette.Line) error {
				summary, err := summarizer.Read(line)
				added = append(added, summary.Added...)
				return err
			})
			r.must(err)
			r.equal(added, []llm.Message{{Role: llm.User, Text: "work"}, {Role: llm.Tool, Text: "a.txt", CallID: "call_1"}, {Role: llm.Tool, Text: "a.txt", CallID: "call_2"}})
		}
	}
}

func TestNoticesOfDsh(t *testing.T) {
	reminder := func(sections ...string) string {
		return user(reminderOpening + "Intro.\n\nInstructions from: " + strings.Join(sections, "\n\nInstructions from: ") + reminderClosing)
	}
	home, shared := "~/.dsh/AGENTS.md\n\nmy diary\n", "AGENTS.md\n\nuse tabs\n"
	notice := user("background job bash-1 (bash: make) finished [status: completed]. Read its output with job_output.")
	r := scripted(t, says("a", "b")...)
	file := r.record(func() {
		r.post(chatPath, `{"dsh_session_log":["my log"],"dsh_plugin_packages":["my plugin"],"metadata":{"user_id":"my id"},`+conversation(user("x"), reminder(home), notice)[1:])
		r.post(chatPath, conversation(user("y"), reminder(home, shared, "AGENTS.local.md\n\nmy notes\n")))
	})
	r.lacks(file, "my ")
	r.has(file, "use tabs")
	r.passes(func() { r.ask("x"); r.post(chatPath, conversation(user("y"), notice, reminder(shared))) })
}
