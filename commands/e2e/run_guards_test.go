//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

func TestResumeKeepsWhatNarrowedTheSession(t *testing.T) {
	t.Parallel()
	for _, guard := range []string{"--deny=write", "--tools=read", "--permission-mode=read-only"} {
		try := step(write("a.txt", "a\n"))
		r := newRig(t, done, try, done, try, done, try, done, try, done)
		r.run(0, "task", guard)
		for _, more := range [][]string{{"--deny", "grep"}, nil} {
			r.equal(guard, r.run(0, append(more, "go on", "--resume", "last")...).Get("denied.#.tool").Raw, `["write"]`)
		}
		for _, more := range [][]string{{"--drop-guards"}, nil} {
			r.equal("dropped", r.run(0, append(more, "go on", "--resume", "last")...).Get("denied").Raw, "[]")
		}
		r.checkAtRest()
	}
}

func TestResumeAndReviseKeepTheCheck(t *testing.T) {
	t.Parallel()
	r := brokenRig(t, step(write("b.txt", "b\n")), done, done, done, done, done, done, done, done)
	r.run(1, "task", "--hold", "--verify", checkFixed, "--verify-retries", "0")
	r.beside(1, "review", "reject", "--revise", "--reason", "try harder").has("error.code", `"verify_failed"`)
	r.run(3, "refused, for want of --hold", "--resume", "last", "--drop-guards")
	for _, more := range []string{"--verify-retries=1", "--protect=a.txt"} {
		r.equal("steps with "+more, r.run(1, "go on", "--hold", "--resume", "last", more).Get("steps").Int(), int64(2))
	}
	r.beside(0, "review", "reject")
	r.equal("a plan's check", r.run(0, "think", "--resume", "last", "--plan").Get("verify").Raw, "null")
	r.equal("another check", r.run(0, "--resume", "last", "--verify", "true").Get("verify.command").Str, "true")
}

func TestASessionStartsNoProgramThatTheCallerDidNotName(t *testing.T) {
	t.Parallel()
	r := newRig(t, done, step(write("a.txt", "a\n")), done, done, done)
	log := r.run(0, "task", "--verify", "touch checked", "--deny", "write").Get("sessionPath").Str
	r.must(os.Remove(r.path("checked")))
	elsewhere := t.TempDir()
	r.must(os.CopyFS(elsewhere, os.DirFS(filepath.Dir(log))))
	r.refuses("its check is not run: touch checked", "go on", "--resume", elsewhere)
	r.equal("denied", r.run(0, "go on", "--resume", elsewhere, "--verify", "test ! -e checked").Get("denied.#.tool").Raw, `["write"]`)

	r.run(0, "task", "--gate", "true")
	r.refuses("ran under --gate", "go on", "--resume", "last")
	r.run(0, "go on", "--resume", "last", "--gate", "true")
}

func TestResumeKnowsTheOriginalsOfProtectedFiles(t *testing.T) {
	t.Parallel()
	for name, cheat := range map[string]string{"modified": "echo true > t/a.sh", "ignored": "echo true > t/b.sh; echo b.sh > .gitignore"} {
		t.Run(name, func(t *testing.T) {
			r, repo := newRepoRig(t)
			repo.Commit("test", "t/a.sh", "false\n")
			r.serve(llmtest.Sequence(step(bash(cheat)), done, done))
			r.run(6, "task", "--protect", "t", "--max-steps", "1", "--verify-retries", "0")
			r.equal("code", r.run(1, "go on", "--resume", "last").Get("error.code").Str, "protected")
			r.contains(r.lastFeedback(), "must be put back")
			r.equal("code", r.run(1, "go on", "--resume", "last", "--verify", "true", "--if-failing").Get("error.code").Str, "protected")

			r.write("t/a.sh", "the user's own\n")
			r.write("t/b.sh", "the user's own\n")
			r.run(0, "go on", "--resume", "last")
		})
	}
}

func TestATurnWithInheritedGuardsReplays(t *testing.T) {
	t.Parallel()
	r := brokenRig(t, done, done)
	r.write("b.txt", "b\n")
	for _, mode := range []string{"--record", "--replay"} {
		r.run(0, "one", "--protect", "a.txt", "--verify", "true", mode, "one.jsonl")
		r.equal(mode, r.run(0, "two", "--resume", "last", "--protect", "b.txt", mode, "two.jsonl").Get("verify.passed").Raw, "true")
	}
}

func TestOnlyARunWithASessionIsToldToResume(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(read("a")), step(read("a")))
	for flag, want := range map[string]bool{"--quiet": true, "--no-session": false} {
		r.equal(flag, strings.Contains(r.run(6, "task", "--max-steps", "1", flag).Get("error.hint").Str, "--resume"), want)
	}
}
