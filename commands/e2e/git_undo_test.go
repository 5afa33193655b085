//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"
)

func TestAKilledExecutionIsUndoneOnlyByForce(t *testing.T) {
	e := newExecutor(t)
	e.repo.Write("a", "precious")
	e.repo.Script(".git/hooks/post-checkout", `while [ ! -f .git/victim ]; do sleep 0.01; done; kill -9 "$(cat .git/victim)"`)
	id := e.propose("git switch -f -c other HEAD")
	execution := e.git("execute", id, "--confirm").start()
	e.repo.Write(".git/victim", fmt.Sprint(execution.Process.Pid))
	_ = execution.Wait()
	e.equal("after the kill", e.repo.Read("a"), "1\n")

	e.equal("code", e.git("undo").start().exits(3).result().Get("error.code").Str, "needs_confirmation")
	e.git("undo", "--force").start().exits(0)
	e.equal("restored", e.repo.Read("a")+e.repo.Git("branch"), "precious* main")
	e.equal("code", e.git("undo", id).start().exits(3).result().Get("error.code").Str, "already_run")
}

func TestNoGitUndoUnderARun(t *testing.T) {
	e := newExecutor(t)
	e.git("execute", e.propose("git tag v1")).start().exits(0)
	capture := e.git("undo")
	capture.Args = []string{capture.Args[0], "review", "capture", "-C", e.repo.Dir, "--", "sh", "-c", "touch busy; while [ -e busy ]; do sleep 0.02; done"}
	capture.start()
	eventually(t, func() bool { return e.repo.Exists("busy") })
	e.equal("code", e.git("undo").start().exits(3).result().Get("error.code").Str, "locked")
	e.repo.Git("clean", "-fq")
	capture.exits(0)
	e.git("undo").start().exits(0)
	e.equal("tags", e.repo.Git("tag"), "")
}

// A git in PATH kills the undo at its first call of each command that writes.
func TestAKilledUndoIsFinishedByTheNext(t *testing.T) {
	e := newExecutor(t)
	e.repo.Commit("two", "a", "2\n")
	e.repo.Write("a", "stashed")
	e.repo.Git("stash")
	e.repo.Write("a", "precious")
	look := func() string {
		return e.repo.Read("a") + e.repo.Git("log", "--oneline") + e.repo.Git("stash", "list") + e.repo.Git("status", "--short")
	}
	before := look()
	id := e.git("propose", "--step", "git reset --hard HEAD~1", "--step", "git stash drop").start().exits(0).result().Get("id").Str
	e.git("execute", id, "--confirm").start().exits(0)

	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	e.repo.Script(".git/bin/git", `case "$*" in *"$FATAL"*) kill -9 $PPID; exit 1;; esac; exec '`+git+`' "$@"`)
	for _, fatal := range []string{"ls-files", "--index-info", "update-ref", "--create-reflog"} {
		undo := e.git("undo")
		undo.Env = append(undo.Env, "FATAL="+fatal, "PATH="+e.repo.Path(".git/bin")+":"+e.repo.Vars.Get("PATH"))
		_ = undo.start().Wait()
		e.equal("signal at "+fatal, undo.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGKILL)
	}
	e.git("undo").start().exits(0)
	e.equal("repository", look(), before)
	e.equal("lock", e.repo.Exists(".git/index.lock"), false)
}
