//go:build unix

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
	"dshkit/core/session"
	"dshkit/headless/tools"
)

const corpus = "../shared/corpus/dsh-sessions"

// A loggedRun is what a model once did in dsh, and what dsh's tools showed of it.
type loggedRun struct {
	replies []llm.Message
	results map[string]llm.Message // by call
}

func TestRepliesFromRealSessionsDriveTheLoop(t *testing.T) {
	t.Parallel()
	logs, _ := filepath.Glob(corpus + "/v*/*/*.jsonl")
	if len(logs) == 0 {
		t.Skip("the corpus of dsh sessions is not beside this checkout")
	}
	sessions, filesChecked := 0, 0
	for _, log := range logs {
		logged := loadRun(t, log)
		if !logged.canBeDriven() {
			continue
		}
		before, after := logged.files()
		sessions, filesChecked = sessions+1, filesChecked+len(after)
		t.Run(strings.TrimPrefix(log, corpus+"/"), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			for name, text := range before {
				r.write(name, text)
			}
			r.serve(llmtest.Sequence(logged.script(r.dir)...))
			p := r.command("Do as before.", "--events").start().exits(0)
			r.equal("steps", p.final().Get("result.steps").Int(), int64(len(logged.script(r.dir))))
			logged.checkResults(r, gjson.Get(p.stdout.String(), `..#(type=="tool_result")#`).Array())
			for name, text := range after {
				r.equal(name, strings.TrimSuffix(r.read(name), "\n"), strings.TrimSuffix(text, "\n"))
			}
			r.checkAtRest()
		})
	}
	if t.Logf("%d sessions, %d files", sessions, filesChecked); sessions < 20 || filesChecked < 5 {
		t.Error("the corpus holds more than that")
	}
}

func loadRun(t *testing.T, log string) loggedRun {
	read, err := session.ReadTurns(log)
	if err != nil {
		t.Fatalf("%s: %v", log, err)
	}
	var messages []llm.Message
	for _, turn := range read.Turns {
		messages = append(messages, turn.Messages...)
	}
	logged := loggedRun{results: map[string]llm.Message{}}
	for _, message := range messages {
		if len(message.Calls) > 0 {
			logged.replies = append(logged.replies, message)
		} else if message.Role == llm.Tool {
			logged.results[message.CallID] = message
		}
	}
	return logged
}

func (l loggedRun) calls() (calls []llm.ToolCall) {
	for _, reply := range l.replies {
		calls = append(calls, reply.Calls...)
	}
	return calls
}

// canBeDriven admits our tools, and of shell commands only plain ones that stay in the workspace.
func (l loggedRun) canBeDriven() bool {
	plain := regexp.MustCompile(`^(?:echo|printf|cat|rm|true|test)\b[^/~$;&|(\x60]*$`)
	return len(l.replies) > 0 && !slices.ContainsFunc(l.calls(), func(call llm.ToolCall) bool {
		return !slices.Contains(tools.Names(), call.Name) || call.Name == tools.ReadImage || call.Name == "bash" && !plain.MatchString(gjson.Get(call.Arguments, "command").Str)
	})
}

func (l loggedRun) script(dir string) (script turns) {
	for _, reply := range l.replies {
		turn := llmtest.Turn{Text: reply.Text, Reasoning: reply.Reasoning}
		for _, call := range reply.Calls {
			turn.Calls = append(turn.Calls, llmtest.Call{ID: call.ID, Name: call.Name, Arguments: strings.ReplaceAll(call.Arguments, "{{cwd}}", dir)})
		}
		script = append(script, turn)
	}
	return append(script, done)
}

// files works out from the log what files held at first, and what those that were changed became.
func (l loggedRun) files() (before, after map[string]string) {
	before, after = map[string]string{}, map[string]string{}
	numbered, commands := regexp.MustCompile(`(?m)^\d+: (.*)$`), ""
	for _, call := range l.calls() {
		result, arguments := l.results[call.ID], gjson.Parse(call.Arguments)
		name := strings.TrimPrefix(arguments.Get("file_path").Str, "{{cwd}}/")
		commands += arguments.Get("command").Str
		if result.IsError || asksForMoreRights(call) || !filepath.IsLocal(name) {
			continue
		}
		switch call.Name {
		case "read":
			text := ""
			for _, line := range numbered.FindAllStringSubmatch(result.Text, -1) {
				text += line[1] + "\n"
			}
			if _, written := after[name]; !written && !strings.Contains(commands, name) {
				before[name] = text
			} else {
				after[name] = text
			}
		case "write":
			after[name] = arguments.Get("content").Str
		case "edit":
			after[name] = strings.Replace(before[name], arguments.Get("old_string").Str, arguments.Get("new_string").Str, 1)
		}
	}
	return before, after
}

func asksForMoreRights(call llm.ToolCall) bool {
	return gjson.Get(call.Arguments, "sandbox_permissions").Str == "danger-full-access"
}

// checkResults expects what worked in dsh to work here, and a read or a cat to show the same text.
func (l loggedRun) checkResults(r *rig, results []gjson.Result) {
	calls := l.calls()
	if len(results) != len(calls) {
		r.t.Fatalf("%d results for %d calls", len(results), len(calls))
	}
	for i, call := range calls {
		logged, got := l.results[call.ID], results[i].Get("result").Str
		failed := results[i].Get("status").Str == "error"
		switch {
		case logged.IsError:
		case failed != asksForMoreRights(call):
			r.t.Errorf("%s %s gave: %s", call.Name, call.Arguments, got)
		case call.Name == "read" || strings.HasPrefix(gjson.Get(call.Arguments, "command").Str, "cat "):
			_, content, _ := strings.Cut(logged.Text, "</path>")
			r.equal(call.Name+" "+call.Arguments+" shows the same", got == logged.Text || content != "" && strings.HasSuffix(got, content), true)
		}
	}
}
