package session

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/core/session/sessiontest"
)

// unsynced spares a test of thousands of runs the wait for the disk.
type unsynced struct{ storage }

func (unsynced) Sync() error { return nil }

func stride() int {
	if testing.Short() {
		return 13
	}
	return 1
}

func TestResumeAfterACutAtEveryByte(t *testing.T) {
	t.Parallel()
	w, first := newWorld(t), bugFix()
	w.Now = time.Now
	log := w.run(t, first)
	whole := must(os.ReadFile(log))
	headerSize, kept := bytes.Index(whole[1:], []byte(frameMagic))+1, 0

	for size := len(whole) % stride(); size <= len(whole); size += stride() {
		save(t, log, whole[:size])
		session, err := w.resuming(log).open(w.root)
		if size < headerSize && err != nil { // no crash leaves this: a log appears with its header
			wantCode(t, err, core.BadSession, "header")
			continue
		}
		must(0, err)
		session.log.file = unsynced{session.log.file}
		next := answer()
		result := must(w.record(t.Context(), session, agent.Task{Emit: func(agent.Event) {}}, next.run))

		same(t, "continued in place", size >= headerSize, *result.SessionPath == log)
		if err := sessiontest.Check(*result.SessionPath); err != nil {
			t.Fatalf("cut at %d: %v", size, err)
		}
		wantPaired(t, next.task.History)
		same(t, "history in the log", next.history, must(historyAt(*result.SessionPath)))
		logged := slices.DeleteFunc(next.task.History, func(m llm.Message) bool { return m.Text == notStartedText || m.Text == outcomeUnknownText })
		if len(logged) < kept || len(logged) > 0 && texts(logged) != texts(first.history[:len(logged)]) {
			t.Fatalf("cut at %d: a shorter log gave %d messages, and this one %+v", size, kept, logged)
		}
		kept = len(logged)
	}
	same(t, "messages of the whole log", len(first.history), kept)
}

func TestDamageInTheMiddleChangesNothing(t *testing.T) {
	t.Parallel()
	w, first := newWorld(t), bugFix()
	log := w.run(t, first)
	whole := must(os.ReadFile(log))
	for at := range bytes.LastIndex(whole, []byte(frameMagic)) {
		// Every byte of the headers, where lengths are, and a sample of what checksums cover.
		if inHeader := bytes.Contains(whole[max(at-12, 0):at+4], []byte(frameMagic)); !inHeader && at%13 != 0 {
			continue
		}
		damaged := slices.Clone(whole)
		damaged[at] ^= 1 << (at % 8)
		save(t, log, damaged)
		next := answer()
		if _, err := w.resuming(log).with(next.run); err != nil {
			wantCode(t, err, core.BadSession, log)
			same(t, "log", true, bytes.Equal(damaged, must(os.ReadFile(log))))
		} else { // a few bits of a frame mean nothing
			same(t, fmt.Sprint("history with a flip at ", at), first.history, next.task.History)
		}
	}
}

// TestMain lets the test binary be a run that stops in its first tool call.
func TestMain(m *testing.M) {
	if home := os.Getenv("HANG_IN_HOME"); home != "" {
		s := bugFix()
		s.after = func(event agent.Event) {
			if _, ok := event.(agent.CallStarted); ok {
				fmt.Println("in a call")
				must(io.ReadAll(os.Stdin))
			}
		}
		must(world{Options{Homes: Homes{Own: home}}, os.Getenv("HANG_IN_ROOT")}.with(s.run))
		return
	}
	m.Run()
}

func TestLockedUntilKilled(t *testing.T) {
	w := newWorld(t).resuming("last")
	holder := exec.CommandContext(t.Context(), must(os.Executable()))
	holder.Env = append(os.Environ(), "HANG_IN_HOME="+w.Homes.Own, "HANG_IN_ROOT="+w.root)
	defer must(holder.StdinPipe()).Close()
	output := bufio.NewReader(must(holder.StdoutPipe()))
	must(0, holder.Start())
	must(output.ReadString('\n'))

	outsider := w
	outsider.Homes = Homes{Own: t.TempDir(), Dsh: w.Homes.Own}
	for _, w := range []world{w, outsider} {
		_, err := w.with(answer().run)
		wantCode(t, err, core.Locked, "another process")
	}

	must(0, holder.Process.Kill())
	_ = holder.Wait()
	log := w.run(t, answer())
	same(t, "repairs", []string{"TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"}, field(log, typeResult, "data.error.code"))
	same(t, "ends", []string{"interrupted", "completed"}, field(log, typeTurnEnd, "data.reason.kind"))
}

func TestResumeInAnotherDirectory(t *testing.T) {
	w := newWorld(t)
	log := w.run(t, answer())
	other := w.resuming(headerOf(log).ID)
	other.root = t.TempDir()
	_, err := other.with(answer().run)
	wantCode(t, err, core.Usage, fmt.Sprintf("-C %q", w.root))
	same(t, "path after the refusal", log, w.resuming("last").run(t, answer()))
}

func TestWhatIsNotOursIsCopied(t *testing.T) {
	w, first := newWorld(t), bugFix()
	v4 := must(os.ReadFile(w.run(t, first)))
	text := must(frameDecoder().DecodeAll(v4, nil))
	header := Header{ID: first.task.Session.ID, Cwd: w.root}
	ownFolder := sessionFolder(w.Homes.Own, header)

	for name, test := range map[string]struct {
		path string
		log  []byte
	}{
		"dsh's home":       {filepath.Join(sessionFolder(w.Homes.Dsh, header), logName), v4},
		"an outside path":  {filepath.Join(t.TempDir(), logName), v4},
		"an export":        {filepath.Join(t.TempDir(), "export.zip"), zipped(map[string][]byte{"session.v4.jsonl": text})},
		"older generation": {filepath.Join(ownFolder, "session.v3.jsonl.zstd"), framed(strings.Replace(string(text), `"version":4`, `"version":3`, 1))},
		"plain":            {filepath.Join(ownFolder, "session.v4.jsonl"), text},
		"no final newline": {filepath.Join(ownFolder, logName), framed(strings.TrimSpace(string(text)))},
	} {
		t.Run(name, func(t *testing.T) {
			must(0, os.RemoveAll(w.Homes.Own))
			if filepath.Dir(test.path) == ownFolder {
				save(t, filepath.Join(ownFolder, lockName), nil)
			}
			before := tree(filepath.Dir(save(t, test.path, test.log)))
			next := answer()
			log := w.resuming(test.path).run(t, next)

			same(t, "the original", before, tree(filepath.Dir(test.path)))
			same(t, "history", first.history[1:], next.task.History)
			same(t, "session", agent.Session{ID: headerOf(log).ID, Folder: filepath.Dir(log), Turns: 1}, next.task.Session)
			same(t, "origin", []string{header.ID}, field(log, typeCopied, "data.sessionId"))
			same(t, "own figures", Counts{Turns: 1, UserMessages: 1, Prompts: 1, LastTurnEnd: "completed", Usage: *says("").Usage}, must(Summarize(log)).Counts)

			again := answer()
			same(t, "the copy is ours", log, w.resuming(log).run(t, again))
			same(t, "its history", next.history, again.task.History)
		})
	}
}

func TestOrphansInAClosedTurn(t *testing.T) {
	w := newWorld(t)
	log := headerLine(0, "s", w.root) + `{"type":"turn/start","data":{"turn":1}}
{"type":"assistant/message","data":{"content":[{"type":"tool-call","id":"a","name":"read","arguments":""},{"type":"tool-call","id":"b","name":"read","arguments":""}]}}
{"type":"steering/message","data":{"content":[{"type":"text","text":"note"}],"source":{"kind":"plugin","plugin":"user"}}}
{"type":"tool/result","data":{"callId":"b","content":[{"type":"text","text":"B"}]}}
{"type":"tool/result","data":{"callId":"nobody","content":[]}}
{"type":"turn/end","data":{"turn":1,"reason":{"kind":"completed"}}}
`
	next := answer()
	w.resuming(save(t, filepath.Join(t.TempDir(), "log"), []byte(log))).run(t, next)
	same(t, "history", []llm.Message{
		{Role: llm.Assistant, Source: llm.FromModel, Calls: []llm.ToolCall{{ID: "a", Name: "read"}, {ID: "b", Name: "read"}}},
		{Role: llm.Tool, Source: llm.FromTool, CallID: "b", Text: "B"},
		{Role: llm.Tool, Source: llm.FromTool, CallID: "a", Text: outcomeUnknownText, IsError: true},
		{Role: llm.User, Source: "plugin:user", Text: "note"},
	}, next.task.History)
}

func TestCheckerFindsFaults(t *testing.T) {
	log := newWorld(t).run(t, bugFix())
	header, events, _ := strings.Cut(string(must(frameDecoder().DecodeAll(must(os.ReadFile(log)), nil))), "\n")
	for _, fault := range [][3]string{
		{`"seq":3,`, `"seq":4,`, "seq"},
		{`"seq":3,`, `"seq":3,"extra":1,`, "not allowed"},
		{`"step":2`, `"step":3`, "open turn and step"},
		{`"kind":"user"`, `"kind":"plugin"`, "plugin"},
		{`,"surfaceOp":"append"`, ``, "surfaceOp"},
		{`"callId":"c1","name":"read"`, `"callId":"c1","name":"write"`, "differ"},
		{`"toolCallId":"c2"`, `"toolCallId":"c1"`, "no open call"},
		{`"isError":true`, `"isError":false`, "needs isError"},
		{`"texts":["done"]`, `"texts":["do"]`, "stream"},
		{`"reason":"initial"`, `"reason":"first"`, "reason"},
		{`"messageSeqs":[3]`, `"messageSeqs":[2]`, "messageSeqs"},
		{`"retry":1`, `"retry":2`, "count from 1"},
		{`"type":"turn/end"`, `"type":"acme/end"`, "ignorable"},
		{`"type":"turn/end"`, `"ignorable":true,"type":"acme/end"`, "open"},
	} {
		err := sessiontest.Check(save(t, log, framed(header+"\n", strings.Replace(events, fault[0], fault[1], 1))))
		if err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), log), fault[2]) {
			t.Errorf("with %s: got %v", fault[1], err)
		}
	}
	if err := sessiontest.Check(save(t, log, framed(header+"\n"+events))); err == nil {
		t.Error("a header that shares its frame passed")
	}
}
