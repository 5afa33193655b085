//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
	"dshkit/core/session"
)

// A longRun is a model that reads one file after another, and whose server has a window.
type longRun struct {
	*rig
	files, window int // the window is in bytes of request
	summary       llmtest.Turn

	read, summaries, overflows, replies int
}

func newLongRun(t *testing.T, files, lines int) *longRun {
	l := &longRun{rig: newRig(t), files: files, window: 1 << 30, summary: llmtest.Turn{Text: "Read some notes."}}
	l.write("AGENTS.md", "Top rule.")
	l.write("notes/AGENTS.md", "Nested rule.")
	for i := range files {
		l.write(fmt.Sprintf("notes/%d.txt", i), strings.Repeat(fmt.Sprintf("note %d 笔记 %s\n", i, strings.Repeat("x", 80)), lines))
	}
	l.serve(l.answer)
	return l
}

func (l *longRun) answer(request llmtest.Received) llmtest.Turn {
	if len(request.Body) > l.window {
		l.overflows++
		return llmtest.Turn{Status: 400, Body: `{"error":{"message":"This model's maximum context length is exceeded"}}`}
	}
	turn := done
	if strings.HasPrefix(request.Messages[len(request.Messages)-1].Text, "Stop here") {
		turn, l.summaries = l.summary, l.summaries+1
	} else if l.read < l.files {
		turn, l.read = step(read(fmt.Sprintf("notes/%d.txt", l.read))), l.read+1
	}
	turn.Usage, l.replies = &llm.Usage{InputTokens: int64(len(request.Body) / 4), OutputTokens: 1}, l.replies+1
	return turn
}

func (l *longRun) lastRequest() string {
	requests := l.server.Requests()
	return string(requests[len(requests)-1].Body)
}

// history is what a fork of the session starts from, less the ids that a replay makes anew.
func (l *longRun) history(path string) (texts []string) {
	fork, err := session.Homes{Own: l.t.TempDir()}.Fork(path, 1, l.dir, func(string) error { return nil })
	l.must(err)
	copied, err := session.ReadTurns(fork.Path)
	l.must(err)
	for _, message := range copied.Turns[0].Messages {
		texts = append(texts, message.Text)
	}
	return texts
}

func TestCompactionIsLoggedAndReplayed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files, lines, serverWindow int
		flags, kept                string
	}{
		"summary":      {30, 30, 0, "--context-window 12000", "Read some notes."},
		"messages":     {30, 30, 0, "--context-window 12000 --protocol messages", "Read some notes."},
		"shortening":   {4, 200, 0, "--context-window 20000", "dropped here"},
		"both":         {20, 200, 0, "--context-window 20000", "Read some notes."},
		"one too long": {1, 400, 0, "--context-window 8000", "dropped here"},
		"overflow":     {30, 30, 50_000, "", "Read some notes."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLongRun(t, c.files, c.lines)
			if c.serverWindow > 0 {
				l.window = c.serverWindow
			}
			tape := filepath.Join(t.TempDir(), "long.jsonl")
			result := l.run(0, append(strings.Fields(c.flags), "Read every note.", "--record", tape)...)
			l.equal("steps", result.Get("steps").Int(), int64(c.files+1))
			l.equal("replies counted", result.Get("usage.outputTokens").Int(), int64(l.replies))
			l.equal("summarised", l.summaries > 0, c.kept != "dropped here")
			l.equal("overflowed", l.overflows > 0, c.serverWindow > 0)
			for _, kept := range []string{"Read every note.", "Top rule.", "Nested rule.", c.kept} {
				l.contains(l.lastRequest(), kept)
			}
			var sent []string
			for _, message := range l.lastMessages()[1:] { // a fork has no system prompt
				sent = append(sent, message.Text)
			}
			logged := l.history(result.Get("sessionPath").Str)
			l.equal("the log's history", logged, append(sent, done.Text))

			// No estimate has a say, under a window that is smaller or larger.
			for _, window := range []string{"100", "9000000"} {
				replayed := l.run(0, "--replay", tape, "--context-window", window, "--live", "tools")
				l.equal("usage", replayed.Get("usage").Raw, result.Get("usage").Raw)
				l.equal("the replay's history", l.history(replayed.Get("sessionPath").Str), logged)
			}
			l.checkAtRest()
		})
	}
}

func TestResumingCompactsAndKeepsTheNewTask(t *testing.T) {
	t.Parallel()
	l := newLongRun(t, 24, 200)
	l.run(6, "First task.", "--max-steps", "12")
	l.run(0, "Second task.", "--resume", "last", "--context-window", "15000")
	for _, request := range l.server.Requests()[12:] {
		l.equal("within the window", len(request.Body) < 4*15000, true)
	}
	before := len(l.lastMessages())
	l.run(0, "Third task.", "--resume", "last")
	l.equal("few messages more", len(l.lastMessages()) <= before+3, true)
	for _, kept := range []string{"First task.", "Second task.", "Third task.", "Read some notes."} {
		l.contains(l.lastRequest(), kept)
	}
	l.checkAtRest()
}

func TestBadSummariesAreRejected(t *testing.T) {
	t.Parallel()
	for _, summary := range []llmtest.Turn{{Text: strings.Repeat("Rambling. ", 9000)}, {Text: "Rambling.", Finish: "length"}, step(bash("echo Rambling."))} {
		l := newLongRun(t, 30, 30)
		l.summary = summary
		tape := filepath.Join(t.TempDir(), "long.jsonl")
		result := l.run(6, "Read.", "--context-window", "12000", "--record", tape)
		l.equal("code", result.Get("error.code").Str, "context_window")
		l.equal("replies counted", result.Get("usage.outputTokens").Int(), int64(l.replies))
		l.equal("tried a few times", l.summaries > 0 && l.summaries < 5, true)
		l.equal("used", strings.Contains(l.lastRequest(), "Rambling."), false)
		l.equal("replayed usage", l.run(6, "--replay", tape).Get("usage").Raw, result.Get("usage").Raw)
		l.checkAtRest()
	}
}

func TestOverflowIsRetriedOnce(t *testing.T) {
	t.Parallel()
	busy := llmtest.Turn{Status: 503, RetryAfter: "0"}
	full := llmtest.Turn{Status: 400, Body: `{"error":{"message":"maximum context length"}}`}
	r := newRig(t, step(read("a")), step(read("b")), busy, full, busy, llmtest.Turn{Text: "Notes."}, full)
	r.write("a", strings.Repeat("some text\n", 400))
	r.write("b", strings.Repeat("more text\n", 400))
	r.equal("code", r.run(6, "Read.").Get("error.code").Str, "context_window")
	r.equal("requests", len(r.server.Requests()), 7)
	r.checkAtRest()
}

func TestReportedUsageStartsACompaction(t *testing.T) {
	t.Parallel()
	heavy := step(read("b"))
	heavy.Usage = &llm.Usage{CacheReadTokens: 800_000}
	r := newRig(t, step(read("a")), heavy, llmtest.Turn{Text: "Notes."}, done)
	r.write("a", strings.Repeat("some text\n", 400))
	r.write("b", "short")
	r.equal("answer", r.run(0, "Read.").Get("answer").Str, done.Text)
	r.equal("results left", len(r.toolResults()), 1)
}

func TestALoadedSkillOutlastsCompaction(t *testing.T) {
	t.Parallel()
	l := newLongRun(t, 30, 30)
	body := strings.Repeat("Early rule. ", 400) + "The rule in the middle. " + strings.Repeat("Late rule. ", 400)
	l.write(".dsh/skills/notes.md", skillFile("notes", body))
	loads := 0
	l.serve(func(request llmtest.Received) llmtest.Turn {
		if loads++; loads == 1 {
			return step(call("skill", "name", "notes"))
		}
		return l.answer(request)
	})
	l.run(0, "Read every note.", "--context-window", "16000")
	l.equal("summarised twice", l.summaries > 1, true)
	l.equal("copies of the skill", strings.Count(l.lastRequest(), "The rule in the middle."), 1)
	l.checkAtRest()
}
