package session

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/core/session/sessiontest"
)

// tester is what *testing.T, *testing.B and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t tester, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantCode(t tester, err error, code core.Code, mention string) {
	t.Helper()
	if e := core.AsError(err); e == nil || e.Code != code || e.Hint == "" || !strings.Contains(e.Message+e.Hint, mention) {
		t.Fatalf("want %s with a hint, mentioning %q; got %#v", code, mention, e)
	}
}

func save(t tester, path string, data []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), core.PrivateDir); err != nil {
		t.Fatalf("%v", err)
	}
	if err := os.WriteFile(path, data, core.PrivateFile); err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

func tree(root string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(os.ReadFile(path)))
		}
		return nil
	})
	return files
}

func framed(batches ...string) (data []byte) {
	for _, batch := range batches {
		data = frameEncoder().EncodeAll([]byte(batch), data)
	}
	return data
}

func corpus(t testing.TB, name string) string {
	path := must(filepath.Abs(filepath.Join("../../../shared/corpus", name)))
	if _, err := os.Stat(path); err != nil {
		t.Skip("the corpus is absent")
	}
	return path
}

// field lists what the events of one type hold at a gjson path.
func field(log, eventType, path string) (values []string) {
	for _, row := range must(sessiontest.Rows(log)) {
		if row.Get("type").Str == eventType {
			values = append(values, gjson.Get(row.Raw, path).String())
		}
	}
	return values
}

// world is two homes and a workspace.
type world struct {
	Options
	root string
}

func newWorld(t testing.TB) world {
	base := t.TempDir()
	return world{
		Options: Options{Homes: Homes{Own: filepath.Join(base, "own"), Dsh: filepath.Join(base, "dsh")}},
		root:    filepath.Join(base, "my 项目"),
	}
}

func (w world) resuming(name string) world {
	w.Resume = name
	return w
}

func (w world) with(next agent.Runner) (agent.Result, error) {
	return Logged(w.Options, next)(context.Background(), agent.Task{Root: w.root, Emit: func(agent.Event) {}})
}

// run logs a turn, and requires a valid log that holds the conversation as the turn left it.
func (w world) run(t tester, s *script) string {
	t.Helper()
	result, err := w.with(s.run)
	if err != nil && s.err == nil {
		t.Fatalf("%v", err)
	}
	if err := sessiontest.Check(*result.SessionPath); err != nil {
		t.Fatalf("%v", err)
	}
	same(t, "history in the log", s.history, must(historyAt(*result.SessionPath)))
	return *result.SessionPath
}

// script stands in for the agent loop.
type script struct {
	prompt  string
	request llm.Request
	steps   []step
	err     *core.Error
	after   func(agent.Event)

	task    agent.Task
	history []llm.Message
}

type step struct {
	retries []llm.Retry
	reply   llm.Reply
	outputs []agent.Output
}

var systemPrompt = llm.Message{Role: llm.System, Source: llm.FromSystemPrompt, Text: "Be brief."}

func says(text string, calls ...llm.ToolCall) llm.Reply {
	return llm.Reply{
		Message: llm.Message{Role: llm.Assistant, Source: llm.FromModel, Text: text, Calls: calls},
		Usage:   &llm.Usage{InputTokens: 10, CacheReadTokens: 64, OutputTokens: 3},
	}
}

func answer() *script { return &script{prompt: "go on", steps: []step{{reply: says("ok")}}} }

func bugFix() *script {
	first := says("", llm.ToolCall{ID: "c1", Name: "read", Arguments: `{"file_path":"a"}`}, llm.ToolCall{ID: "c2", Name: "bash", Arguments: `{"comm`})
	first.Message.Signature, first.Message.ReasoningDetails = "sig", `[ {"b":1.0, "a":"\u00e9"} ]`
	return &script{prompt: "修复 the failing test in a.go", steps: []step{
		{reply: first, outputs: []agent.Output{{Text: "A\r\n", Meta: []byte(`{"path": "a"}`)}, {Text: "Error: bad", IsError: true, Code: "INVALID_ARGS"}}},
		{reply: says("done"), retries: []llm.Retry{{Number: 1, Max: 5, Err: core.Errorf(core.Server, "busy")}}},
	}}
}

func (s *script) emit(event agent.Event) {
	s.task.Emit(event)
	if s.after != nil {
		s.after(event)
	}
}

func (s *script) run(_ context.Context, task agent.Task) (agent.Result, error) {
	s.task, s.history = task, slices.Clone(task.History)
	s.emit(agent.TurnStarted{Session: task.Session.ID, Turn: task.Session.Turns + 1})
	for i, step := range s.steps {
		s.emit(agent.StepStarted{Step: i + 1})
		if len(s.history) == 0 || s.history[0].Role != llm.System {
			s.history = slices.Insert(s.history, 0, systemPrompt)
			s.emit(agent.MessageAdded{Message: systemPrompt})
		}
		if i == 0 {
			s.history = append(s.history, llm.Message{Role: llm.User, Source: llm.FromUser, Text: s.prompt})
			s.emit(agent.MessageAdded{Message: s.history[len(s.history)-1]})
		}
		s.emit(agent.Requested{Request: s.request})
		for _, retry := range step.retries {
			s.emit(agent.Retried{Retry: retry})
		}
		s.history = append(s.history, step.reply.Message)
		s.emit(agent.Replied{Reply: step.reply})
		for j, call := range step.reply.Message.Calls {
			s.emit(agent.CallStarted{Call: call})
			s.history = append(s.history, step.outputs[j].Message(call))
			s.emit(agent.CallFinished{Call: call, Output: step.outputs[j]})
		}
		s.emit(agent.StepEnded{})
	}
	s.emit(agent.TurnEnded{Err: s.err})
	if s.err != nil {
		return agent.Result{}, s.err
	}
	return agent.Result{}, nil
}

// wantPaired requires what servers do: the results of a reply's calls follow it, and there are no others.
func wantPaired(t tester, history []llm.Message) {
	t.Helper()
	var open []llm.ToolCall
	for i, m := range history {
		at := slices.IndexFunc(open, func(call llm.ToolCall) bool { return call.ID == m.CallID })
		switch {
		case m.Role == llm.Tool && at >= 0:
			open = slices.Delete(open, at, at+1)
		case m.Role == llm.Tool || len(open) > 0:
			t.Fatalf("message %d breaks the pairing of calls and results: %+v", i, history)
		default:
			open = slices.Clone(m.Calls)
		}
	}
	if len(open) > 0 {
		t.Fatalf("unanswered calls: %+v", open)
	}
}

func load(path string) (*conversation, error) {
	r, err := Open(path)
	if err != nil {
		return &conversation{}, err
	}
	defer r.Close()
	return readConversation(r)
}

// surfaceAt gives the messages of a log as they stand, with no result made up.
func surfaceAt(path string) ([]llm.Message, error) {
	c, err := load(path)
	return messagesOf(c.surface), err
}

// historyAt gives what a model would see next.
func historyAt(path string) ([]llm.Message, error) {
	c, err := load(path)
	return messagesOf(c.history()), err
}
