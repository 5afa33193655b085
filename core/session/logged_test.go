package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/session/sessiontest"
)

func TestWhatIsLogged(t *testing.T) {
	w := newWorld(t)
	w.Provider, w.Now = "replay", func() time.Time { return time.UnixMilli(5000) }
	s := bugFix()
	todo := llm.ToolCall{ID: "c1", Name: "todo_write", Arguments: `{"todos":[{"content":"fix","status":"pending"}]}`}
	s.steps = slices.Insert(s.steps, 1, step{
		reply: says("", todo, llm.ToolCall{ID: "c2", Name: todo.Name, Arguments: todo.Arguments}), outputs: []agent.Output{{}, {IsError: true}},
		retries: []llm.Retry{
			{Number: 1, Delay: 2 * time.Second, Err: core.Errorf(core.RateLimit, "slow down")},
			{Number: 2, Err: core.Errorf(core.Transport, "cut"), Usage: &llm.Usage{OutputTokens: 100}},
		},
	})
	log := w.run(t, s)

	same(t, "header", Header{Type: "session", Generation: 4, ID: s.task.Session.ID, CreatedAt: 5000, Cwd: w.root}, headerOf(log))
	same(t, "title", []string{"修复 the failing test in"}, field(log, typeTitle, "data.title"))
	same(t, "provider", []string{"replay", "replay", "replay"}, field(log, typeAssistant, "data.message.source.provider"))
	same(t, "meta", []string{`{"path":"a"}`, "", "", ""}, field(log, typeResult, "data.meta"))
	same(t, "codes", []string{"", "INVALID_ARGS", "", ""}, field(log, typeResult, "data.error.code"))
	same(t, "todos", []string{todo.Arguments}, field(log, typeTodos, "data"))
	same(t, "retries", []string{`["RATE_LIMIT",2000]`, `["TRANSPORT",0]`, `["SERVER",0]`}, field(log, typeRetry, "data.[failure.code,delayMs]"))
	same(t, "retries started", []string{"1", "2", "1"}, field(log, typeRetryStarted, "data.retry"))
	same(t, "usage", llm.Usage{InputTokens: 30, CacheReadTokens: 192, OutputTokens: 109}, must(Summarize(log)).Usage)
}

func TestRequestHeaderIsWrittenWhenItChanges(t *testing.T) {
	w := newWorld(t)
	request := llm.Request{Model: "m", Tools: []llm.ToolSpec{{Name: "read", Parameters: []byte(`{ "type": "object" }`)}}}
	first, second, third := bugFix(), bugFix(), bugFix()
	first.request, second.request, third.request = request, request, llm.Request{Model: "m", Effort: llm.EffortMax}
	third.after = func(event agent.Event) {
		if _, ok := event.(agent.StepEnded); ok {
			third.request = request
		}
	}
	log := w.run(t, first)
	w.resuming("last").run(t, second)
	w.resuming("last").run(t, third)
	same(t, "reasons", []string{"initial", "resume", "change"}, field(log, typeRequest, "data.reason"))
	same(t, "config", `{"provider":"deepseek-official","model":"m","reasoningEffort":"max"}`, field(log, typeRequest, "data.header.config")[1])
	same(t, "titles", 1, len(field(log, typeTitle, "data")))
	same(t, "turns before", 2, third.task.Session.Turns)
}

func TestTurnEndFitsTheError(t *testing.T) {
	for code, want := range map[core.Code]string{
		core.MaxTokens:   `{"kind":"max-tokens"}`,
		core.Interrupted: `{"kind":"aborted","reason":{"kind":"user"}}`,
		core.Timeout:     `{"kind":"error","error":{"message":"why","code":"TIMEOUT"}}`,
		core.NoAPIKey:    `{"kind":"error","error":{"message":"why","code":"MISSING_CREDENTIAL"}}`,
	} {
		s := answer()
		s.err = core.Errorf(code, "why")
		same(t, string(code), []string{want}, field(newWorld(t).run(t, s), typeTurnEnd, "data.reason"))
	}
}

func TestTitle(t *testing.T) {
	for prompt, want := range map[string]string{
		"  one\ttwo\r\nthree\x1b four five six": "one two three four five",
		strings.Repeat("修", 20):                 strings.Repeat("修", 13),
		" \n":                                   "",
	} {
		same(t, prompt, want, titleOf(prompt))
	}
}

func TestRunThatNeverStartsLeavesNothing(t *testing.T) {
	w := newWorld(t)
	refuse := func(_ context.Context, task agent.Task) (agent.Result, error) {
		task.Emit(agent.Warned{Message: "hm"})
		return agent.Result{}, core.Errorf(core.NoSandbox, "none")
	}
	result, err := w.with(refuse)
	if !core.HasCode(err, core.NoSandbox) || result.SessionID != nil || result.SessionPath != nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	same(t, "files", map[string]string{}, tree(w.Homes.Own))

	log := w.run(t, bugFix())
	before := tree(w.Homes.Own)
	result, _ = w.resuming("last").with(refuse)
	same(t, "path", log, *result.SessionPath)
	same(t, "files", before, tree(w.Homes.Own))
}

func TestTurnLeftOpenIsClosed(t *testing.T) {
	result, _ := newWorld(t).with(func(_ context.Context, task agent.Task) (agent.Result, error) {
		for _, event := range []agent.Event{agent.TurnStarted{}, agent.StepStarted{}, agent.Requested{}, agent.Replied{Reply: bugFix().steps[0].reply}} {
			task.Emit(event)
		}
		return agent.Result{}, core.Errorf(core.Diverged, "no")
	})
	must(0, sessiontest.Check(*result.SessionPath))
	same(t, "code", []string{"DIVERGED"}, field(*result.SessionPath, typeTurnEnd, "data.reason.error.code"))
}

func TestWhatIsAboutToRunIsOnDisk(t *testing.T) {
	w, s := newWorld(t), bugFix()
	calls := 0
	s.after = func(event agent.Event) {
		switch event.(type) {
		case agent.CallStarted:
			calls++
			same(t, "calls on disk", calls, must(Summarize(must(w.Homes.Find("last", w.root)))).ToolCalls)
		case agent.Requested, agent.Retried:
			same(t, "messages on disk", s.history, must(surfaceAt(must(w.Homes.Find("last", w.root)))))
		}
	}
	w.run(t, s)
}

// fillingDisk takes half of a write once it has run out of room.
type fillingDisk struct {
	storage
	writesLeft, syncs int
}

func (d *fillingDisk) WriteAt(p []byte, at int64) (int, error) {
	if d.writesLeft--; d.writesLeft >= 0 {
		return d.storage.WriteAt(p, at)
	}
	n, err := d.storage.WriteAt(p[:len(p)/2], at)
	return n, errors.Join(err, syscall.ENOSPC)
}

func (d *fillingDisk) Sync() error {
	d.syncs++
	return d.storage.Sync()
}

func TestFullDisk(t *testing.T) {
	const writes = 6 // two requests, two calls, a retry and the end
	for room := 0; room <= writes; room++ {
		w := newWorld(t)
		w.Now = time.Now
		session := must(w.open(w.root))
		disk := &fillingDisk{storage: session.log.file, writesLeft: room}
		session.log.file = disk
		var cause error
		result, err := w.record(t.Context(), session, agent.Task{Emit: func(agent.Event) {}}, func(ctx context.Context, task agent.Task) (agent.Result, error) {
			defer func() { cause = context.Cause(ctx) }()
			return bugFix().run(ctx, task)
		})
		if room == writes {
			same(t, "error", nil, errors.Join(err, cause))
			same(t, "syncs: before bash, and at the end", 2, disk.syncs)
			continue
		}
		wantCode(t, err, core.IO, syscall.ENOSPC.Error())
		wantCode(t, cause, core.IO, syscall.ENOSPC.Error())
		same(t, "problems", nil, must(Summarize(*result.SessionPath)).Problems)
		w.resuming("last").run(t, answer())
	}
}

func TestHomeThatCannotBeMade(t *testing.T) {
	w := newWorld(t)
	save(t, w.Homes.Own, nil)
	_, err := w.with(answer().run)
	wantCode(t, err, core.IO, "DSHKIT_HOME")
}

func TestParallelRunsShareAHome(t *testing.T) {
	w := newWorld(t)
	var runs errgroup.Group
	for range 32 {
		runs.Go(func() error {
			result, err := w.with(bugFix().run)
			if err != nil {
				return err
			}
			return sessiontest.Check(*result.SessionPath)
		})
	}
	must(0, runs.Wait())
	same(t, "logs and locks", 64, len(tree(w.Homes.Own)))
}

func TestAnyConversationSurvives(t *testing.T) {
	text, word := rapid.String(), rapid.StringN(1, 20, -1)
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		s := step{reply: says(word.Draw(t, "text"))}
		m := &s.reply.Message
		m.Reasoning, m.Signature, m.ReasoningDetails = text.Draw(t, "reasoning"), text.Draw(t, "signature"), text.Draw(t, "details")
		for _, id := range rapid.SliceOfNDistinct(word, 0, 3, rapid.ID).Draw(t, "ids") {
			m.Calls = append(m.Calls, llm.ToolCall{ID: id, Name: "read", Arguments: text.Draw(t, "arguments")})
			s.outputs = append(s.outputs, agent.Output{Text: text.Draw(t, "output"), IsError: rapid.Bool().Draw(t, "failed"), Code: text.Draw(t, "code")})
		}
		return s
	}), 1, 3)
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(t)
		first := &script{prompt: word.Draw(rt, "prompt"), steps: steps.Draw(rt, "steps")}
		next := answer()
		w.resuming(w.run(rt, first)).run(rt, next)
		same(rt, "resumed history", first.history, next.task.History)
	})
}

func reads(count int) *script {
	s := &script{prompt: "read every file", request: llm.Request{Model: "deepseek-flash"}}
	for i := range 9 {
		s.request.Tools = append(s.request.Tools, llm.ToolSpec{Name: fmt.Sprint("tool", i), Description: strings.Repeat("Does a thing. ", 40), Parameters: []byte(`{"type":"object"}`)})
	}
	source := string(must(os.ReadFile("reader.go")))
	for i := range count {
		call := llm.ToolCall{ID: fmt.Sprint("call_", i), Name: "read", Arguments: fmt.Sprintf(`{"file_path":"src/%d.go"}`, i)}
		s.steps = append(s.steps, step{reply: says("", call), outputs: []agent.Output{{Text: source[i : i+1024]}}})
	}
	s.steps = append(s.steps, step{reply: says("done")})
	return s
}

func BenchmarkLogged(b *testing.B) {
	for _, count := range []int{0, 200} {
		b.Run(fmt.Sprint(count, " reads"), func(b *testing.B) {
			w, s := newWorld(b), reads(count)
			b.ReportAllocs()
			var log string
			for b.Loop() {
				log = *must(w.with(s.run)).SessionPath
			}
			b.ReportMetric(float64(must(os.Stat(log)).Size()), "B/log")
		})
	}
}

func BenchmarkRead(b *testing.B) {
	log := newWorld(b).run(b, reads(200))
	size := int64(len(must(frameDecoder().DecodeAll(must(os.ReadFile(log)), nil))))
	b.Run("Summarize", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			must(Summarize(log))
		}
	})
	b.Run("History", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			must(historyAt(log))
		}
	})
}

func TestAReplayReachesTheFileBeforeAnyFileChanges(t *testing.T) {
	w, s := newWorld(t), bugFix()
	w.Provider = billing.ReplayProvider
	var onDisk []int
	s.after = func(event agent.Event) {
		if _, started := event.(agent.CallStarted); started {
			onDisk = append(onDisk, must(Summarize(must(w.Homes.Find("last", w.root)))).ToolCalls)
		}
	}
	w.run(t, s)
	same(t, "calls on disk as read and then bash start", []int{0, 2}, onDisk)
}
