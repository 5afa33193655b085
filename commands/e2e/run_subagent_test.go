//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
	"dshkit/core/session"
)

func subagent(prompt string) llmtest.Call {
	return call("subagent", "description", "part "+prompt, "prompt", prompt)
}

// A cast is the turns of each agent, by its task. The last one is repeated.
type cast map[string][]llmtest.Turn

func (c cast) script(request llmtest.Received) llmtest.Turn {
	task, steps := "", 0
	for _, message := range request.Messages {
		if c[message.Text] != nil && message.Role == llm.User {
			task = message.Text
		} else if message.Role == llm.Assistant {
			steps++
		}
	}
	turn := c[task][min(steps, len(c[task])-1)]
	turn.Usage = &llm.Usage{InputTokens: 100, OutputTokens: 10}
	return turn
}

// slowing delays the replies to one task.
func (c cast) slowing(task string) llmtest.Script {
	return func(request llmtest.Received) llmtest.Turn {
		turn := c.script(request)
		if slices.ContainsFunc(request.Messages, func(m llmtest.Message) bool { return m.Role == llm.User && m.Text == task }) {
			turn.DelayMs = 60
		}
		return turn
	}
}

func says(text string) llmtest.Turn { return llmtest.Turn{Text: text} }

// tell runs another command than run in the workspace, and returns its stdout.
func (r *rig) tell(status int, args ...string) string {
	r.t.Helper()
	p := r.command()
	p.Args = append(p.Args[:1], args...)
	return p.start().exits(status).stdout.String()
}

func TestSubagentsWorkInParallelAndCount(t *testing.T) {
	r := newRig(t)
	meet := func(mine, other string) llmtest.Turn {
		return step(bash(fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.01; done; yes %[1]s | head -50000", mine, other)))
	}
	r.serve(cast{
		"lead": {step(subagent("a"), call("subagent", "prompt", " "), subagent("b")), step(bash("cat $TMPDIR/sub*.stdout | uniq; kill -0 $(cat pid) 2>/dev/null || echo gone")), done},
		"a":    {meet("a", "b"), step(write("/dshkit-outside", "x")), says("from a")},
		"b":    {meet("b", "a"), step(bash("sleep 600 >/dev/null 2>&1 & echo $! > pid")), says("from b")},
	}.script)
	p := r.command("lead", "--events").start().exits(0)
	result := p.final().Get("result")
	r.equal("totals", result.Get("[steps,toolCalls,usage.outputTokens,denied.#,change.files.#.path]").Raw, `[9,8,90,1,["a","b","pid"]]`)
	results := r.toolResults()
	r.equal("answers", []string{results[0], results[2], strings.TrimSpace(results[3])}, []string{"from a", "from b", "a\nb\ngone"})
	r.contains(results[1], "Error: subagent takes")
	r.equal("calls in the events", strings.Count(p.stdout.String(), `"type":"tool_call"`), 4)
	r.contains(p.stderr.String(), "\n    [1.3] bash: touch b")

	children := session.Children(result.Get("sessionPath").Str)
	r.equal("children", len(children), 2)
	r.equal("depth", children[0].Header.DelegationDepth, 1)
	r.contains(r.tell(0, "export", "last"), "yes a")
	r.tell(0, "cassette", "import", "last", "-o", "imported.jsonl")
	r.equal("steps of the import", r.tell(0, "cassette", "replay", "imported.jsonl", "--jq", ".cassettes[0].steps"), "3\n")
	r.equal("the last session", r.run(0, "lead", "--resume", "last").Get("sessionId").Str, result.Get("sessionId").Str)
	r.checkAtRest()
}

func TestSubagentsReplayInAnyOrder(t *testing.T) {
	add := func(word string) llmtest.Turn { return step(bash("echo " + word + " >> log; cat log")) }
	agents := cast{
		"lead": {step(subagent("a"), read("log"), subagent("b"), subagent("b")), add("end"), done},
		"a":    {step(read("log")), step(edit("log", "start", "stale")), step(subagent("b"), subagent("c")), add("a"), says("from a")},
		"b":    {add("b1"), add("b2"), says("from b")},
		"c":    {step(write("c", "c")), says("from c")},
	}
	r := newRig(t)
	reset := func() {
		r.write("log", "start\n")
		r.must(os.RemoveAll(r.path("c")))
	}
	var tapes []string
	for _, slow := range []string{"a", "b"} {
		reset()
		r.serve(agents.slowing(slow))
		r.run(0, "lead", "--record", "t.jsonl")
		tapes = append(tapes, r.read("t.jsonl"))
	}
	r.equal("the second cassette", tapes[1], tapes[0])
	r.contains(tapes[0], "FS_STALE_VERSION")
	end := r.read("log")

	for _, live := range [][]string{nil, {"--live=tools"}, {"--live=bash"}, {"--live=edit"}, {"--live=model"}, {"--live=model", "--live=tools"}} {
		reset()
		r.equal("steps", r.run(0, append(live, "--replay", "t.jsonl")...).Get("steps").Int(), int64(19))
		r.equal(fmt.Sprint("the file after ", live), r.read("log"), end)
		r.tell(0, append([]string{"cassette", "replay", "t.jsonl"}, live...)...)
	}
	r.contains(r.tell(0, "cassette", "show", "t.jsonl"), "        [1.1/3.2]   1 write: c")

	r.server.Close() // before its script changes
	agents["lead"][0] = step(subagent("a"), subagent("b"), subagent("b, reworded"))
	agents["b, reworded"] = agents["b"]
	r.serve(agents.slowing("b"))
	r.tell(0, "cassette", "replay", "t.jsonl", "--live=model")
	r.server.Close()
	agents["c"][0] = step(write("d", "d"))
	r.serve(agents.slowing("b"))
	r.contains(r.tell(1, "cassette", "replay", "t.jsonl", "--live=model"), "lane 1.1/3.2, step 1: the cassette has no answer to write: d")
	r.checkAtRest()
}

func TestSubagentsEndings(t *testing.T) {
	var count atomic.Int64
	busy := func(request llmtest.Received) llmtest.Turn {
		turn := cast{"lead": {step(subagent("a"), subagent("a"), subagent("a")), done}, "a": {{}}}.script(request)
		if turn.Calls == nil {
			turn.Calls = []llmtest.Call{read(fmt.Sprint(count.Add(1)))}
		}
		return turn
	}
	two := []llmtest.Turn{step(subagent("a"), subagent("b")), done}
	for name, test := range map[string]struct {
		script llmtest.Script
		flags  []string
		status int
		want   string // the steps and the error's code
		told   string // to some agent
	}{
		"steps":   {script: busy, flags: []string{"--max-steps=6"}, status: 6, want: `[6,"max_steps"]`},
		"cost":    {script: busy, flags: []string{"--max-cost=0.002CNY"}, status: 6},
		"timeout": {script: cast{"lead": two, "a": {step(bash("sleep 600"))}, "b": {done}}.script, flags: []string{"--timeout=2s"}, status: 124},
		"loop":    {script: cast{"lead": two, "a": {step(read("x"))}, "b": {done}}.script, want: `[11]`, told: "the subagent failed"},
		"cut":     {script: cast{"lead": two, "a": {{Text: "x", Finish: "length"}}, "b": {done}}.script, want: `[4]`, told: "cut off"},
		"depth":   {script: cast{"lead": {step(subagent("lead")), done}}.script, want: `[8]`, told: "at most 3 deep"},
		"many":    {script: cast{"lead": {step(slices.Repeat([]llmtest.Call{subagent("a")}, 12)...), done}, "a": {step(subagent("b"), subagent("b")), done}, "b": {done}}.script, want: `[50]`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.serve(test.script)
			ending := func(result gjson.Result) string { return result.Get("[steps,error.code]").Raw }
			recorded := ending(r.run(test.status, append(test.flags, "lead", "--record", "t.jsonl")...))
			if test.want != "" {
				r.equal("the ending", recorded, test.want)
			}
			r.contains(r.read("t.jsonl"), test.told)
			r.equal("the replay", ending(r.run(test.status, "--replay", "t.jsonl")), recorded)
			r.checkAtRest()
		})
	}
}

func TestSubagentsKeepToTheParentsRights(t *testing.T) {
	agents := cast{"lead": {step(subagent("a"), subagent("b")), done}, "a": {step(write("a", "a")), done}, "b": {step(bash("echo b > b")), done}}
	no, err := exec.LookPath("false")
	if err != nil {
		t.Fatal(err)
	}
	for _, flags := range [][]string{{"--permission-mode=read-only"}, {"--gate", no}, {"--deny=write", "--deny=bash"}, {"--deny=subagent"}} {
		r := newRig(t)
		r.serve(agents.script)
		result := r.run(0, append(flags, "lead", "--record", "t.jsonl")...)
		r.equal(fmt.Sprint("denials and change with ", flags), result.Get("[denied.#,change]").Raw, "[2,null]")
		r.equal("steps of the replay", r.run(0, "--replay", "t.jsonl").Get("steps").Int(), result.Get("steps").Int())
	}
}

func TestSubagentsOutageStopsTheRun(t *testing.T) {
	r := newRig(t)
	r.serve(cast{"lead": {step(subagent("a"), subagent("b")), done}, "a": {step(bash("sleep 600"))}, "b": {{Status: 401}}}.script)
	r.equal("status", r.run(4, "lead").Get("status").Str, "failed")
	r.checkAtRest()
}
