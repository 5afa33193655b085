//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func newBatchRig(t *testing.T, file string) *rig {
	t.Helper()
	t.Parallel()
	r := newRig(t)
	r.serve(obey)
	r.write("tasks.yaml", file)
	return r
}

// obey answers a task with what it has between << and >>, and first runs that if it begins with "$ ".
func obey(request llmtest.Received) llmtest.Turn {
	var task string
	for _, message := range request.Messages {
		if _, text, found := strings.Cut(message.Text, "<<"); found && message.Role == llm.User && task == "" {
			task = text[:strings.LastIndex(text, ">>")]
		}
	}
	command, isCommand := strings.CutPrefix(task, "$ ")
	switch {
	case task == "fail":
		return llmtest.Turn{Status: 400}
	case task == "stall":
		return llmtest.Turn{Text: "Never finished.", Stall: true}
	case task == "costly":
		return llmtest.Turn{Text: task, Usage: &llm.Usage{OutputTokens: 10_000_000}}
	case isCommand && request.Messages[len(request.Messages)-1].CallID == "":
		return step(bash(command))
	}
	return llmtest.Turn{Text: task}
}

func (r *rig) batch(status int, args ...string) *process {
	r.t.Helper()
	return r.dshkit(append([]string{"batch", "tasks.yaml", "--json"}, args...)...).start().exits(status)
}

// has compares the JSON at a path of the result.
func (p *process) has(path, want string) *process {
	p.rig.t.Helper()
	p.rig.equal(path, p.result().Get(path).Raw, want)
	return p
}

func TestBatchPassesAnswersOnAsText(t *testing.T) {
	r := newBatchRig(t, `
- {id: last, task: "<<{{ 第一.answer }}|{{typed.output.n}}|{{typed.output}}>>", needs: [第一, typed], output: last.txt}
- {id: 第一, task: '<<--hold \{{typed.answer}} $(x)>>', hold: false}
- {id: typed, task: '<<{"n":[1]}>>', schema: schema.json}
- {id: broken, task: <<fail>>, retries: 3}
- {id: after, task: <<never>>, needs: broken}
- {id: limited, task: <<$ true>>, max-steps: 1}
`)
	r.write("schema.json", `{"type":"object"}`)
	p := r.batch(6, "--junit", "report.xml").has("tasks.#.status", `["completed","completed","completed","failed","skipped","limit"]`)
	p.has("tasks.4.result", "null").has("tasks.3.result.error.code", `"invalid_request"`).has("tasks.3.earlier", "")
	r.equal("answer", r.read("last.txt"), `--hold {{typed.answer}} $(x)|[1]|{"n":[1]}`+"\n")
	r.contains(p.stderr.String(), "[limited]   1 ")
	r.contains(r.read("report.xml"), `tests="6" failures="0" errors="2" skipped="1"`)
	r.checkAtRest()
}

func TestBatchRefusesBadFlagsBeforeAnythingRuns(t *testing.T) {
	r := newBatchRig(t, "")
	for key, want := range map[string]string{
		"max_steps: 3":       "did you mean max-steps?",
		"max-steps: many":    "whole number",
		"gate-timeout: soon": "gate-timeout",
		"base: main":         "does nothing without --worktree",
		"dir: absent":        "working directory",
		"attach: absent.txt": "cannot read the attachment",
		"attach: '-'":        "stdin",
		"output: out.txt":    "another task",
		"events: true":       "no key",
	} {
		r.write("tasks.yaml", "- {id: a, task: fine, output: out.txt}\n- id: b\n  task: fine\n  "+key+"\n")
		said := r.batch(2).has("tasks", "[]").stderr.String()
		r.contains(said, "tasks.yaml:4: ")
		r.contains(said, want)
	}
	r.equal("requests", len(r.server.Requests()), 0)
}

func TestBatchWritersTakeTurnsAndKeepTheirOwnChanges(t *testing.T) {
	r := newBatchRig(t, `
- {id: reader, task: "<<$ until test -e sub/b; do sleep 0.02; done>>", permission-mode: read-only}
- {id: outer, task: "<<$ mkdir sub/busy && sleep 0.3 && rmdir sub/busy && echo >a>>"}
- {id: inner, task: "<<$ mkdir busy && sleep 0.3 && rmdir busy && echo >b || echo >b >clash>>", dir: sub}
`)
	r.write("sub/kept", "")
	r.batch(0).has("tasks.0.result.change", "null").has("tasks.1.result.change.files.#.path", `["a"]`).has("tasks.2.result.change.files.#.path", `["b"]`)
}

func TestBatchRetriesWhatCanPass(t *testing.T) {
	r := newBatchRig(t, "- {id: a, task: work, retries: 1}")
	var asked atomic.Int32
	r.serve(func(llmtest.Received) llmtest.Turn {
		if asked.Add(1) <= 9 { // more than one run tries, and fewer than two do
			return llmtest.Turn{Status: 503, RetryAfter: "0"}
		}
		return done
	})
	r.batch(0).has("tasks.0.earlier.#.error.code", `["server"]`).has("tasks.0.result.answer", `"Done."`)
}

func TestBatchKeepsTheOriginalOfAProtectedFile(t *testing.T) {
	r := newBatchRig(t, "- {id: a, task: work, retries: 1, protect: '*_test.sh'}")
	r.write("a_test.sh", "exit 1")
	var asked atomic.Int32
	r.serve(func(llmtest.Received) llmtest.Turn {
		switch n := asked.Add(1); {
		case n == 1:
			return llmtest.Turn{Calls: []llmtest.Call{{Name: "bash", Arguments: `{"command":"echo true > a_test.sh"}`}}}
		case n <= 7: // as often as one run tries
			return llmtest.Turn{Status: 503, RetryAfter: "0"}
		}
		return done
	})
	r.batch(1).has("tasks.0.result.error.code", `"protected"`).has("tasks.0.earlier.#", "1")
	r.batch(1, "--continue").has("tasks.0.result.error.code", `"protected"`)
	r.batch(0)
}

func TestBatchForgetsBatchesThatAreLongUnused(t *testing.T) {
	r := newBatchRig(t, "- {id: a, task: <<one>>}")
	r.write("other.yaml", "- {id: a, task: <<two>>}")
	r.batch(0)
	r.beside(0, "batch", "other.yaml")
	states, _ := filepath.Glob(filepath.Join(r.home, "batches", "*"))
	for _, state := range states {
		r.must(os.Chtimes(state, time.Time{}, time.Now().AddDate(0, 0, -91)))
	}
	r.batch(0, "--continue").has("tasks.0.reused", "true")
	left, _ := filepath.Glob(filepath.Join(r.home, "batches", "*"))
	r.equal("states before and after", []int{len(states), len(left)}, []int{2, 1})
}

func TestBatchLimitsHoldForAllTasks(t *testing.T) {
	r := newBatchRig(t, "- {id: a, task: <<costly>>}\n- {id: b, task: <<cheap>>, max-cost: 1000CNY}")
	p := r.batch(6, "--max-cost", "1CNY").has("tasks.#.status", `["completed","limit"]`)
	p.has("cost", p.result().Get("tasks.0.result.cost").Raw)
	r.equal("requests", len(r.server.Requests()), 1)
	r.batch(0, "--continue", "--max-cost", "2CNY").has("tasks.#.reused", "[true,false]")

	r.write("tasks.yaml", "- {id: a, task: <<stall>>, timeout: 1h, retries: 5}\n- {id: b, task: <<cheap>>}")
	r.batch(124, "--timeout", "1s").has("tasks.#.status", `["timeout","skipped"]`)
}

func TestBatchContinuesAfterASignalOrAKill(t *testing.T) {
	const file = "- {id: a, task: <<one>>, attach: notes.txt}\n- {id: b, task: '<<%s>>', needs: a}\n- {id: c, task: <<three>>}"
	r := newBatchRig(t, fmt.Sprintf(file, "stall"))
	r.write("notes.txt", "first")
	stalled := make(chan bool, 1)
	r.serve(func(request llmtest.Received) llmtest.Turn {
		turn := obey(request)
		if turn.Stall {
			stalled <- true
		}
		return turn
	})
	p := r.dshkit("batch", "tasks.yaml", "--json").start()
	<-stalled
	r.batch(3).has("error.code", `"locked"`)
	r.must(p.Process.Signal(syscall.SIGTERM))
	p.exits(143).has("tasks.#.status", `["completed","interrupted","skipped"]`)

	p = r.dshkit("batch", "tasks.yaml").start()
	<-stalled
	r.must(p.Process.Kill())
	p.exits(-1)
	r.write("tasks.yaml", fmt.Sprintf(file, "{{a.answer}}"))
	r.batch(0, "--continue").has("tasks.#.reused", "[true,false,false]").has("tasks.1.result.answer", `"one"`)
	r.batch(0, "--continue").has("tasks.#.reused", "[true,true,true]")
	r.write("notes.txt", "second")
	r.batch(0, "--continue").has("tasks.#.reused", "[false,false,true]")
	r.batch(0).has("tasks.#.reused", "[false,false,false]")
}

func TestBatchShardsKeepNeedsTogether(t *testing.T) {
	r := newBatchRig(t, "[{id: a, task: <<a>>}, {id: b, task: <<b>>}, {id: c, task: <<c>>}, {id: d, task: <<d>>, needs: [a, c]}]")
	for shard, want := range map[string]string{"1/3": `["a","c","d"]`, "2/3": `["b"]`, "3/3": `[]`} {
		r.batch(0, "--shard", shard).has("tasks.#.id", want)
	}
}

func TestBatchRecordsAndReplays(t *testing.T) {
	const file = `
- {id: a, task: <<$ echo one >made>>%s}
- {id: b, task: "<<saw {{a.answer}}>>", needs: a%s}
- {id: c, task: <<three>>, permission-mode: read-only%s}
`
	r := newBatchRig(t, fmt.Sprintf(file, "", "", ""))
	inside := []string{"../all.jsonl", "--", "dshkit", "batch", "tasks.yaml", "--json"}
	r.dshkit(slices.Concat([]string{"cassette", "record"}, inside)...).start().exits(0)
	r.write("keys.yaml", fmt.Sprintf(file, ", record: ../a.jsonl", ", record: ../b.jsonl", ", record: ../c.jsonl"))
	r.must(os.Remove(r.path("made")))
	r.dshkit("batch", "keys.yaml").start().exits(0)
	r.write("keys.yaml", strings.ReplaceAll(r.read("keys.yaml"), "record:", "replay:"))
	r.server.Close()
	for _, args := range [][]string{{"batch", "keys.yaml", "--json"}, slices.Concat([]string{"cassette", "replay"}, inside)} {
		r.must(os.Remove(r.path("made")))
		r.dshkit(args...).start().exits(0).has("tasks.#.result.replayed", "[true,true,true]").has("tasks.1.result.answer", `"saw $ echo one >made"`)
		r.equal("made", r.read("made"), "one\n")
	}
}

func TestBatchTasksWithOneLockTakeTurns(t *testing.T) {
	r := newBatchRig(t, `
- {id: a, task: <<$ sleep 0.2>>, lock: db, permission-mode: read-only}
- {id: b, task: <<$ sleep 0.2>>, lock: db, permission-mode: read-only}
`)
	r.batch(0).has("tasks.#.status", `["completed","completed"]`)
}
