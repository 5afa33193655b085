//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"dshkit/core/gitexec/gittest"
	"dshkit/core/llm/llmtest"
	"dshkit/headless/sandbox/sandboxtest"
)

func newRepoRig(t *testing.T, options ...string) (*rig, *gittest.Repo) {
	r, repo := newRig(t), gittest.New(t, options...)
	repo.Commit("base", "src/a.txt", "old\n")
	r.dir, r.env = repo.Dir, append(r.env, "HOME="+repo.Vars.Get("HOME"))
	return r, repo
}

func (r *rig) worktrees(status int, args ...string) *process {
	r.t.Helper()
	p := r.command()
	p.Args = append([]string{"dshkit", "git", "worktrees", "--json"}, args...)
	return p.start().exits(status)
}

func TestWorktreeLeavesTheRepositoryAlone(t *testing.T) {
	for name, lacking := range map[string][]sandboxtest.Feature{"best backend": nil, "no mounts": {sandboxtest.Mounts}} {
		t.Run(name, func(t *testing.T) {
			if lacking != nil {
				sandboxtest.Lack(t, lacking...)
			}
			r, repo := newRepoRig(t, "--object-format=sha256")
			repo.Script(".git/hooks/commit-msg", `echo checked >> "$1"`)
			repo.Write("src/a.txt", "staged\n")
			repo.Git("add", ".")
			state := func() string {
				return repo.Read(".git/index") + repo.Read(".git/config") + repo.Read("src/a.txt") + repo.Git("rev-parse", "HEAD", "main") + repo.Git("stash", "list")
			}
			before := state()
			r.serve(llmtest.Sequence(
				step(write(repo.Path("src/b.txt"), "redirected\n")),
				step(bash("git add . && git commit -m one && git switch -c side && git commit --allow-empty -m two && git branch -f main && echo x > a.txt && git stash")),
				step(bash("echo x > '"+repo.Path("src/a.txt")+"'; git -C '"+repo.Dir+"' commit -m mine")),
				step(bash("git config user.name other; echo 'exit 1' > ../.git/hooks/pre-commit")),
				step(bash("git config user.name; ls ../.git/hooks/pre-commit")),
				done,
			))
			result := r.run(0, "task", "--worktree", "-C", "src")
			branch, path := result.Get("worktree.branch").Str, result.Get("worktree.path").Str
			r.equal("the main checkout", state(), before)
			r.equal("b.txt in it", repo.Exists("src/b.txt"), false)
			r.equal("the commits", repo.Git("log", "--format=%s", branch), "two checked\none checked\nbase")
			r.equal("the worktree", repo.At(path).Git("status", "--porcelain", "--branch"), "## "+branch)
			r.equal("the stash", repo.Git("show", "refs/"+branch+"/stash:src/a.txt"), "x")
			r.contains(r.toolResults()[4], repo.Git("config", "user.name")+"\n")
			r.contains(r.toolResults()[4], "No such file")
			r.contains(result.Get("denied").Raw, "pre-commit")
			repo.Git("fsck", "--strict")
		})
	}
}

func TestWorktreesInParallel(t *testing.T) {
	r, repo := newRepoRig(t)
	r.serve(llmtest.ByStep(step(bash("pwd > where && git add where && git commit -m where")), done))
	var runs []*process
	for i := range 4 {
		runs = append(runs, r.command(strconv.Itoa(i), "--worktree", "--json").start())
	}
	for _, run := range runs {
		worktree := run.exits(0).result().Get("worktree")
		r.equal("the commit", repo.Git("show", worktree.Get("branch").Str+":where"), worktree.Get("path").Str)
	}
	r.equal("the list", r.worktrees(0).result().Get("worktrees.#.commits").Raw, "[1,1,1,1]")
}

func TestWorktreeOfAKilledRun(t *testing.T) {
	r, repo := newRepoRig(t)
	r.serve(llmtest.Sequence(step(bash("git commit --allow-empty -m saved")), llmtest.Turn{Text: "never", Stall: true}))
	run := r.command("task", "--worktree").start()
	for deadline := time.Now().Add(patience); len(r.server.Requests()) < 2 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	busy := r.worktrees(0).result().Get("worktrees.0")
	branch, linked := busy.Get("branch").Str, repo.At(busy.Get("path").Str)
	r.equal("in use", busy.Get("inUse").Bool(), true)
	r.equal("removing it", r.worktrees(3, "--remove", branch).result().Get("error.code").Str, "locked")

	r.must(run.Process.Kill())
	run.exits(-1)
	r.equal("commits", r.worktrees(0).result().Get("worktrees.0.commits").Int(), int64(1))

	linked.Git("switch", "--detach")
	linked.Commit("adrift", "b.txt", "b")
	r.contains(r.worktrees(3, "--remove", branch).stdout.String(), "1 commit on no branch")
	r.must(os.RemoveAll(linked.Dir))
	r.equal("kept", r.worktrees(0, "--remove", branch).result().Get("removed.0.branchKept").Bool(), true)
	r.equal("git's list", strings.Count(repo.Git("worktree", "list"), "\n"), 0)
	r.equal("the branch", repo.Git("log", "-1", "--format=%s", branch), "saved")
}

func TestWorktreeOfAShallowLinkedCheckoutWithASubmodule(t *testing.T) {
	r, origin := newRepoRig(t)
	library := gittest.New(t)
	library.Commit("library", "lib.txt", "committed\n")
	origin.Git("-c", "protocol.file.allow=always", "submodule", "add", library.Dir, "lib")
	origin.Commit("add the library")
	r.dir = filepath.Join(t.TempDir(), "my 项目")
	origin.Clone("--depth=1", "--no-local").Git("worktree", "add", "--detach", r.dir)
	repo := origin.At(r.dir)
	repo.Git("-c", "protocol.file.allow=always", "submodule", "update", "--init")
	repo.Write("lib/lib.txt", "edited\n")

	r.serve(llmtest.Sequence(step(bash("cp lib/lib.txt seen && git add seen && git commit -m seen")), done))
	worktree := r.run(0, "task", "--worktree").Get("worktree")
	branch, sub := worktree.Get("branch").Str, repo.At(filepath.Join(worktree.Get("path").Str, "lib"))
	r.equal("what the task saw", repo.Git("show", branch+":seen"), "committed")
	r.equal("the user's edit", repo.Read("lib/lib.txt"), "edited\n")

	sub.Git("branch", "idea", sub.Git("commit-tree", "-m", "idea", "HEAD^{tree}"))
	r.contains(r.worktrees(3, "--remove", branch).stdout.String(), "submodule lib")
	sub.Git("branch", "-D", "idea")
	r.worktrees(0, "--remove", branch)
}

func TestWorktreeOfASparsePartialClone(t *testing.T) {
	r, origin := newRepoRig(t)
	origin.Commit("more", "far/b.txt", "b\n", "top.txt", "top\n")
	origin.Git("config", "uploadpack.allowFilter", "true")
	repo := origin.Clone("--no-local", "--filter=blob:none", "--sparse")
	r.dir = repo.Dir
	r.serve(llmtest.Sequence(step(bash("ls > seen && git add seen && git commit -m seen")), done))
	branch := r.run(0, "task", "--worktree").Get("worktree.branch").Str
	r.equal("what the task saw", repo.Git("show", branch+":seen"), "seen\ntop.txt")
	r.equal("what it committed", repo.Git("diff-tree", "--name-only", "main", branch), "seen")
	r.worktrees(0, "--remove", branch)
}

func TestIdleWorktreesGoUnlessTheyHoldWork(t *testing.T) {
	r, repo := newRepoRig(t)
	task := func(script string, idleDays int) (branch, path string) {
		r.serve(llmtest.Sequence(step(bash(script)), done))
		made := r.run(0, "task", "--worktree").Get("worktree")
		branch, path = made.Get("branch").Str, made.Get("path").Str
		for _, name := range []string{filepath.Join(path, "..", ".."), filepath.Join(repo.At(path).Git("rev-parse", "--absolute-git-dir"), "index")} {
			if err := os.Chtimes(name, time.Time{}, time.Now().AddDate(0, 0, -idleDays)); err != nil {
				t.Fatal(err)
			}
		}
		return branch, path
	}
	const commit = "echo 1 > new && git add new && git commit -m new"
	_, recent := task(commit, 29)
	_, uncommitted := task("echo 1 > new", 31)
	branch, committed := task(commit, 31)
	task(commit, 0)
	r.equal("what is left", []bool{repo.Exists(recent), repo.Exists(uncommitted), repo.Exists(committed)}, []bool{true, true, false})
	r.equal("its commit", repo.Git("show", branch+":new"), "1")
}

func TestASessionWhoseWorktreeIsGoneGetsANewOne(t *testing.T) {
	r, repo := newRepoRig(t)
	r.serve(llmtest.Sequence(done, step(write("new.txt", "new\n")), done))
	r.equal("a worktree with no change is kept", r.run(0, "look around", "--worktree").Get("worktree").Exists(), false)
	resumed := r.command("now do it", "--resume", "last", "--json").start().exits(0)
	r.equal("the main checkout", repo.Git("status", "--porcelain"), "")
	r.equal("the new worktree", repo.At(resumed.result().Get("worktree.path").Str).Read("new.txt"), "new\n")
	r.contains(resumed.stdout.String()+resumed.stderr.String(), "worktree was removed")
}
