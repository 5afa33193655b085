//go:build unix

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"dshkit/core/gitexec/gittest"
)

// An executor runs real dshkit processes in a repository of one commit.
type executor struct {
	*rig
	repo *gittest.Repo
}

func newExecutor(t *testing.T) executor {
	t.Helper()
	t.Parallel()
	e := executor{newRig(t), gittest.New(t)}
	e.repo.Commit("one", "a", "1\n")
	e.dir, e.env = e.repo.Dir, e.repo.Vars.With("DSHKIT_HOME="+e.home)
	return e
}

func (e executor) git(args ...string) *process {
	p := e.command()
	p.Args = slices.Concat([]string{"dshkit", "git"}, args, []string{"--json"})
	return p
}

func (e executor) propose(step string) string {
	e.t.Helper()
	return e.git("propose", "--step", step).start().exits(0).result().Get("id").Str
}

func TestRacingProcessesExecuteOnce(t *testing.T) {
	e := newExecutor(t)
	id := e.propose("git commit --allow-empty -m again")
	var racers []*process
	for range 6 {
		racers = append(racers, e.git("execute", id).start())
	}
	var codes []string
	for _, racer := range racers {
		_ = racer.Wait()
		codes = append(codes, racer.result().Get("error.code").Str)
	}
	slices.Sort(codes)
	e.equal("outcomes", codes, append([]string{""}, slices.Repeat([]string{"already_run"}, 5)...))
	e.equal("commits", e.repo.Git("rev-list", "--count", "HEAD"), "2")
}

func TestAKilledExecutionHasAnUnknownOutcome(t *testing.T) {
	e := newExecutor(t)
	e.repo.Script(".git/hooks/post-commit", "echo $$ > .git/pid; mv .git/pid .git/hook; exec sleep 60")
	id := e.propose("git commit --allow-empty -m again")
	first := e.git("execute", id).start()
	for deadline := time.Now().Add(patience); !e.repo.Exists(".git/hook") && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	hook, err := strconv.Atoi(strings.TrimSpace(e.repo.Read(".git/hook")))
	e.must(err)
	e.equal("state", e.git("execute", id).start().exits(3).result().Get("state").Str, "running")
	e.must(first.Process.Kill())
	_, _ = first.Wait(), syscall.Kill(hook, syscall.SIGKILL)

	again := e.git("execute", id).start().exits(3).result()
	e.equal("state", again.Get("[state,error.code]").Raw, `["unknown","already_run"]`)
	e.contains(again.Get("error.message").Str, "outcome unknown")
}

func TestAnExecutionEndsAtItsTimeLimit(t *testing.T) {
	e := newExecutor(t)
	e.repo.Script(".git/hooks/pre-commit", "exec sleep 60")
	result := e.git("execute", e.propose("git commit --allow-empty -m again"), "--timeout", "200ms").start().exits(124).result()
	e.equal("ending", result.Get("[state,diagnostics.cause,hooks]").Raw, `["failed","timeout",["pre-commit"]]`)
}

// atTerminal starts p with a terminal of its own, at which typed is waiting.
func (e executor) atTerminal(p *process, typed string) *process {
	screen, terminal, err := pty.Open()
	e.must(err)
	e.t.Cleanup(func() { _, _ = terminal.Close(), screen.Close() })
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	_, err = screen.WriteString(typed)
	e.must(err)
	p.Stdin, p.Stderr, p.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return p.start()
}

func TestAYesAtTheTerminalConfirms(t *testing.T) {
	e := newExecutor(t)
	e.repo.Write("a", "2\n")
	id := e.propose("git reset --hard")
	e.atTerminal(e.git("execute", id), "\nno\n").exits(3)
	e.equal("a", e.repo.Read("a"), "2\n")
	e.atTerminal(e.git("execute", id), "y\n").exits(0)
	e.equal("a", e.repo.Read("a"), "1\n")
}

func TestARemoteThatWantsCredentialsNeitherHangsNorLeaks(t *testing.T) {
	const password = "hunter2hunter2"
	e := newExecutor(t)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer remote.Close()
	e.repo.Git("remote", "add", "plain", remote.URL+"/r.git")
	e.repo.Git("remote", "add", "keyed", strings.Replace(remote.URL, "//", "//bob:"+password+"@", 1)+"/r.git")

	results := []gjson.Result{e.git("execute", e.propose("git remote -v")).start().exits(0).result()}
	for _, name := range []string{"plain", "keyed"} {
		result := e.atTerminal(e.git("execute", e.propose("git push "+name+" main")), "").exits(1).result()
		e.equal("cause", result.Get("diagnostics.cause").Str, "credentials")
		results = append(results, result)
	}
	for _, result := range results {
		e.equal("the password is shown", strings.Contains(result.Raw, password), false)
	}
	stored, _ := exec.CommandContext(t.Context(), "grep", "-rl", password, e.home).Output()
	e.equal("files that hold the password", string(stored), "")
}

func TestAProposalBelongsToItsCheckout(t *testing.T) {
	e := newExecutor(t)
	other := gittest.New(t)
	e.contains(e.git("execute", e.propose("git tag v1"), "-C", other.Dir).start().exits(2).result().Get("error.message").Str, "another checkout")
	e.must(os.RemoveAll(other.Path(".git")))
	e.git("propose", "--step", "git status", "-C", other.Dir).start().exits(2)
}
