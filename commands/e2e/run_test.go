//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

type turns = []llmtest.Turn

func TestEveryWayOutTellsOneStoryInEveryFormat(t *testing.T) {
	t.Parallel()
	looking := llmtest.Turn{Text: "Let me look.", Calls: []llmtest.Call{call("glob", "pattern", "*")}}
	costly := llmtest.Turn{Calls: looking.Calls, Usage: &llm.Usage{InputTokens: 9_000_000}}
	always := func(status int) turns { return slices.Repeat(turns{{Status: status, RetryAfter: "0"}}, 6) }
	for _, ending := range []struct {
		name, flags, env string
		blocked          string // a folder of the home in whose place a file stands
		turns            turns
		exit             int
		status, code     string
		reason           string // of the turn, if one began
		requests         int
	}{
		{name: "an answer", turns: turns{looking, done}, status: "completed", reason: "completed", requests: 2},
		{name: "an unknown flag", flags: "--max-stepz 3", exit: 2, code: "usage"},
		{name: "flags at odds", flags: "--resume last --no-session", exit: 2, code: "usage"},
		{name: "no such session", flags: "--resume last", exit: 2, code: "not_found"},
		{name: "a cost limit with no price", flags: "--max-cost 1CNY -m unpriced", exit: 2, code: "usage"},
		{name: "no key", env: "DEEPSEEK_API_KEY=", exit: 4, code: "no_api_key"},
		{name: "a wrong key", turns: always(401), exit: 4, code: "auth", reason: "error", requests: 1},
		{name: "no credit", turns: always(402), exit: 4, code: "quota", reason: "error", requests: 1},
		{name: "a rate limit", turns: always(429), exit: 5, code: "rate_limit", reason: "error", requests: 6},
		{name: "a wait of days", turns: turns{{Status: 429, RetryAfter: "259200"}}, exit: 5, code: "rate_limit", reason: "error", requests: 1},
		{name: "a broken server", turns: append(turns{looking}, always(500)...), exit: 5, code: "server", reason: "error", requests: 7},
		{name: "a refused request", turns: always(400), exit: 5, code: "invalid_request", reason: "error", requests: 1},
		{name: "a filtered reply", turns: turns{{Text: "So", Finish: "content_filter"}}, exit: 5, code: "content_filter", reason: "error", requests: 1},
		{name: "a cut stream", turns: append(always(500)[:5], llmtest.Turn{Text: "Half an answer", Cut: true}), exit: 5, code: "transport", reason: "error", requests: 6},
		{name: "too many steps", flags: "--max-steps 2", turns: turns{looking, looking, done}, exit: 6, status: "limit", code: "max_steps", reason: "error", requests: 2},
		{name: "too much money", flags: "--max-cost 1CNY", turns: turns{costly, done}, exit: 6, status: "limit", code: "max_cost", reason: "error", requests: 1},
		{name: "too long a reply", turns: turns{{Text: "Half", Finish: "length"}}, exit: 6, status: "limit", code: "max_tokens", reason: "max-tokens", requests: 1},
		{name: "too small a window", flags: "--context-window 100", exit: 6, status: "limit", code: "context_window", reason: "error"},
		{name: "a loop", turns: slices.Repeat(turns{looking}, 20), exit: 6, status: "limit", code: "loop", reason: "error", requests: 8},
		{name: "a log that cannot be made", blocked: "sessions", exit: 7, code: "io"},
		{name: "a ledger that cannot be made", blocked: "ledger", exit: 7, code: "io", reason: "error"},
	} {
		t.Run(ending.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.env = append(r.env, strings.Fields(ending.env)...)
			if ending.blocked != "" {
				r.write("../state/"+ending.blocked, "")
			}
			in := func(format ...string) *process {
				r.serve(llmtest.Sequence(ending.turns...))
				p := r.command(slices.Concat([]string{"task"}, strings.Fields(ending.flags), format)...).start().exits(ending.exit)
				r.equal("requests", len(r.server.Requests()), ending.requests)
				return p
			}
			answer := ""
			if ending.exit == 0 {
				answer = "Done.\n"
			}
			text, object, final := in(), in("--json").result(), in("--events").final()
			r.equal("stdout", text.stdout.String(), answer)
			r.equal("stdout under --jq", in("--jq", ".answer").stdout.String(), answer)
			r.equal("an error on stderr", strings.Contains(text.stderr.String(), "error: "), ending.exit != 0)
			r.equal("the final event's reason", final.Get("reason.kind").Str, ending.reason)
			for _, result := range []gjson.Result{object, final.Get("result")} {
				r.equal("status", result.Get("status").Str, cmp.Or(ending.status, "failed"))
				r.equal("code", result.Get("error.code").Str, ending.code)
				r.equal("a hint", result.Get("error.hint").Str != "", ending.exit != 0)
				r.equal("an answer", result.Get("answer").Raw != "null", ending.exit == 0)
				r.equal("a session", result.Get("sessionId").Raw != "null", ending.reason != "")
				r.equal("denied", result.Get("denied").Raw, "[]")
				r.equal("an empty name for the model", result.Get("model").Raw == `""`, false)
			}
			r.checkAtRest()
		})
	}
}

// cachedPart is a request up to where the next one adds to it.
func cachedPart(request llmtest.Received) []byte {
	messages := gjson.GetBytes(request.Body, "messages")
	return bytes.TrimRight(request.Body[:messages.Index+len(messages.Raw)], "]}")
}

func TestEachRequestExtendsTheOneBefore(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"chat", "messages"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.write("AGENTS.md", "Be brief.")
			r.write("sub/AGENTS.md", "Use tabs.")
			r.write("sub/a.txt", "甲 <b> \u2028 \x1b \xff\n")
			script := turns{
				{Reasoning: "Look first.", Text: "Looking.", Calls: []llmtest.Call{read("sub/a.txt"), bash(`printf 'a\377\0b'`), bash("true")}},
				{Reasoning: "Hm.", Calls: []llmtest.Call{{Name: "read", Arguments: `{"file_path": `}, call("no_such_tool"), {Name: "job_list"}}},
				{Reasoning: "Enough.", Text: "Done."},
				{Reasoning: "Again.", Calls: []llmtest.Call{{Name: "read", Arguments: `{ "offset":1,  "file_path":"sub/a.txt" }`}}},
				done,
			}
			r.serve(llmtest.ByStep(script...))
			url := r.server.URL + map[string]string{"messages": "/anthropic"}[protocol]
			r.run(0, "first", "--base-url", url)
			r.run(0, "second", "--base-url", url, "--resume", "last")
			r.run(0, "first", "--base-url", url)

			requests := r.server.Requests()
			if len(requests) != 8 {
				t.Fatalf("%d requests, want 8", len(requests))
			}
			r.equal("protocol", string(requests[0].Protocol), protocol)
			for i := 1; i < len(script); i++ {
				if before := cachedPart(requests[i-1]); !bytes.HasPrefix(requests[i].Body, before) {
					r.equal(fmt.Sprint("request ", i+1), string(requests[i].Body), string(before))
				}
			}
			r.equal("the first request of another run", string(requests[5].Body), string(requests[0].Body))
			r.equal("tools", len(requests[0].Tools), 12)
			if size := len(requests[0].Body); size > 8000 {
				t.Errorf("the first request has %d bytes, want at most 8000", size)
			}
			r.checkAtRest()
		})
	}
}

func TestASpoiltAttemptIsRetriedAndPaidForButIsNoPartOfTheAnswer(t *testing.T) {
	t.Parallel()
	usage := &llm.Usage{InputTokens: 1000, OutputTokens: 10}
	cut := llmtest.Turn{Text: "Half an answer", Cut: true, Usage: usage}
	r := newRig(t, cut, llmtest.Turn{Text: "Done.", Usage: usage})
	p := r.command("task", "--events", "--base-url", r.server.URL+"/anthropic").start().exits(0)
	r.equal("result", p.final().Get("result.[answer,steps,retries,usage.inputTokens]").Raw, `["Done.",1,1,2000]`)
	r.equal("the step's tokens", gjson.Get(p.stdout.String(), `..#(phase=="step_end").usage.inputTokens`).Int(), int64(2000))
	r.contains(p.stderr.String(), "retry 1 of 5")
	r.equal("paid requests", len(r.ledger()), 2)

	r.serve(llmtest.Sequence(append(slices.Repeat(turns{{Status: 500, RetryAfter: "0"}}, 5), cut)...))
	r.equal("tokens of a last attempt", r.run(5, "task", "--base-url", r.server.URL+"/anthropic").Get("usage.inputTokens").Int(), int64(1000))
	r.checkAtRest()
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stall := llmtest.Turn{Text: "Half an answer", Stall: true}
	r.serve(llmtest.Sequence(stall, done, done, done, done, done))
	r.equal("result", r.run(0, "task", "--idle-timeout", "300ms").Get("answer").Str, "Done.")

	r.serve(llmtest.Sequence(slices.Repeat(turns{stall}, 4)...))
	var runs []*process
	for _, format := range []string{"--color=never", "--jq=.answer", "--json", "--events"} {
		runs = append(runs, r.command("task", "--timeout", "500ms", format).start())
	}
	r.equal("stdout", runs[0].exits(124).stdout.String()+runs[1].exits(124).stdout.String(), "")
	for _, result := range []gjson.Result{runs[2].exits(124).result(), runs[3].exits(124).final().Get("result")} {
		r.equal("result", result.Get("[status,error.code,answer]").Raw, `["timeout","timeout",null]`)
	}
	r.checkAtRest()
}

func (r *rig) ledger() (lines []string) {
	months, _ := filepath.Glob(filepath.Join(r.home, "ledger", "*.jsonl"))
	for _, month := range months {
		data, err := os.ReadFile(month)
		r.must(err)
		lines = slices.AppendSeq(lines, strings.Lines(string(data)))
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
}

func TestTheRepeatGuardStopsCirclesAndNothingElse(t *testing.T) {
	t.Parallel()
	background := func(command string) turns {
		return turns{step(call("bash", "command", command, "run_in_background", true))}
	}
	reworded := func(i int) llmtest.Turn {
		return step(call("bash", "command", "true", "description", fmt.Sprint("try ", i)))
	}
	for _, c := range []struct {
		name        string
		first, loop turns
		stopsAt     int64 // 0: never
	}{
		{name: "a cycle of three", loop: turns{step(read("a")), step(read("b")), step(read("c"))}, stopsAt: 24},
		{name: "one call in other words", loop: turns{reworded(1), reworded(2), reworded(3)}, stopsAt: 8},
		{name: "output that is saved to a file", loop: turns{step(bash("seq 12000"))}, stopsAt: 8},
		{name: "a search that is saved to a file", first: turns{step(bash("seq 300 > n"))}, loop: turns{step(call("grep", "pattern", "."))}, stopsAt: 9},
		{name: "waiting for a job that has ended", first: background("true"), loop: turns{step(call("job_output", "job_id", "bash-1", "wait", true))}, stopsAt: 9},
		{name: "the same while another job runs", first: append(background("true"), background("sleep 600")...), loop: turns{step(call("job_output", "job_id", "bash-1", "wait", true))}, stopsAt: 10},
		{name: "waiting for a job", first: background("sleep 600"), loop: turns{step(call("job_output", "job_id", "bash-1", "wait", true, "timeout_ms", 1))}},
		{name: "a result that changes", loop: turns{step(bash("echo x >> n; wc -l n"))}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, slices.Concat(c.first, slices.Repeat(c.loop, 10), turns{done})...)
			if c.stopsAt == 0 {
				r.run(0, "task")
			} else {
				r.equal("ending", r.run(6, "task").Get("[error.code,steps]").Raw, fmt.Sprintf(`["loop",%d]`, c.stopsAt))
			}
			warned := slices.ContainsFunc(r.lastMessages(), func(m llmtest.Message) bool { return strings.Contains(m.Text, "the same calls") })
			r.equal("the model was warned", warned, c.stopsAt != 0)
			r.checkAtRest()
		})
	}
}

func TestARunThatALimitStoppedGoesOnWithResume(t *testing.T) {
	t.Parallel()
	cutCall := llmtest.Turn{Calls: []llmtest.Call{write("whole.txt", "x"), {Name: "write", Arguments: `{"file_path":"half.txt","cont`}}, Finish: "length"}
	r := newRig(t, cutCall, step(write("a.txt", "a\n")), done)
	first := r.run(6, "task")
	r.equal("a cut reply's change", first.Get("change").Raw, "null")
	id := first.Get("sessionId").Str
	r.equal("a stopped run's change", r.run(6, "go on", "--resume", id[:16], "--max-steps", "1").Get("change.files.#.path").Raw, `["a.txt"]`)
	last := r.command("go on", "--session-id", id, "--events").start().exits(0)
	r.equal("session and turn", gjson.Get(last.stdout.String(), "[..0.sessionId,..1.turn]").Raw, fmt.Sprintf(`[%q,3]`, id))
	r.equal("this turn's result", last.final().Get("result.[steps,change]").Raw, "[1,null]")
	r.equal("logs", r.logs(), []string{first.Get("sessionPath").Str})
	r.checkAtRest()
}

func TestASessionCanChangeProtocolAndPermissions(t *testing.T) {
	t.Parallel()
	thinking := llmtest.Turn{Reasoning: "Write it.", Calls: []llmtest.Call{write("a.txt", "a\n")}}
	r := newRig(t, thinking, done, thinking, done, thinking, done)
	r.equal("denials", r.run(0, "task", "--permission-mode", "read-only").Get("denied.#").Int(), int64(1))
	r.equal("denials", r.run(0, "again", "--resume", "last", "--base-url", r.server.URL+"/anthropic", "--permission-mode", "workspace-write").Get("denied.#").Int(), int64(0))
	r.run(0, "again", "--resume", "last")
	told := slices.DeleteFunc(slices.Clone(r.lastMessages()), func(m llmtest.Message) bool { return !strings.Contains(m.Text, "You can write") })
	r.equal("times that the model was told where it can write", len(told), 2)
	r.checkAtRest()
}

func TestALongAnswerArrivesWholeAndOtherEventsAreBounded(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("长答案 ", 30_000)
	r := newRig(t)
	r.serve(llmtest.ByStep(step(write("a.txt", long), bash("seq 9000")), llmtest.Turn{Text: long}))
	p := r.command("task", "--events").start().exits(0)
	r.equal("the answer is whole", p.final().Get("text").Str == long, true)
	r.equal("cut events", gjson.Get(p.stdout.String(), "..#(truncated==true)#.type").Raw, `["tool_call","tool_result","text"]`)
	r.equal("the answer is whole in JSON", r.run(0, "task").Get("answer").Str == long, true)
}

func TestAnEditChangesOnlyTheBytesAskedFor(t *testing.T) {
	t.Parallel()
	files := []struct{ name, before, after string }{
		{"crlf.txt", "a\r\nold\r\nz\r\n", "a\r\n$&\r\n$1\r\nz\r\n"},
		{"bom.txt", "\ufeffold", "\ufeff$&\n$1"},
		{"windows-1252.txt", "caf\xe9\nold\n", "caf\xe9\n$&\n$1\n"},
		{"说 明.txt", "甲\nold\n", "甲\n$&\n$1\n"},
		{"run.sh", "old\n", "$&\n$1\n"},
		{"link", "old\n", "$&\n$1\n"},
	}
	r := newRig(t)
	r.must(os.Symlink("target.txt", r.path("link")))
	var calls []llmtest.Call
	for _, file := range files {
		r.write(file.name, file.before)
		calls = append(calls, read(file.name), edit(file.name, "old", "$&\n$1"))
	}
	r.must(os.Chmod(r.path("run.sh"), 0o750))
	r.serve(llmtest.Sequence(step(calls...), done))

	result := r.run(0, "task")
	for _, file := range files {
		r.equal(file.name, r.read(file.name), file.after)
	}
	r.equal("change", result.Get("change.files.#.path").Raw, `["bom.txt","crlf.txt","run.sh","target.txt","windows-1252.txt","说 明.txt"]`)
	r.equal("lines added", result.Get("change.files.#.added").Raw, "[2,2,2,2,2,2]")
	info, err := os.Stat(r.path("run.sh"))
	r.must(err)
	r.equal("mode", info.Mode(), os.FileMode(0o750))
	r.checkAtRest()
}

func TestWhatTheUserSavedAfterTheReadIsNotOverwritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("a.txt", "old\n")
	script := llmtest.Sequence(step(read("a.txt")), step(write("a.txt", "agent\n"), edit("a.txt", "old", "agent")), done)
	r.serve(func(request llmtest.Received) llmtest.Turn {
		if request.Messages[len(request.Messages)-1].CallID != "" {
			if err := os.WriteFile(r.path("a.txt"), []byte("old, and mine\n"), 0o644); err != nil {
				t.Error(err)
			}
		}
		return script(request)
	})
	r.run(0, "task")
	r.equal("the file", r.read("a.txt"), "old, and mine\n")
	r.contains(r.toolResults()[1], "Error: ")
	r.contains(r.toolResults()[2], "Error: ")
}
