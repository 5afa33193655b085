package proposal_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"dshkit/core"
	"dshkit/core/gitexec/gittest"
	"dshkit/git/proposal"
)

// A workbench is a repository of two commits on main, with the branch old at the first.
type workbench struct {
	*gittest.Repo
	t       *testing.T
	manager proposal.Manager
}

func newWorkbench(t *testing.T) workbench {
	t.Helper()
	t.Parallel()
	r := gittest.New(t)
	r.Commit("one", "a", "1\n", "b", "1\n", "c", "1\n", "gone", "1\n", ".gitignore", ".env\n")
	r.Git("branch", "old")
	r.Git("rm", "-q", "gone")
	r.Commit("two", "c", "2\n")
	return workbench{r, t, proposal.Manager{Repo: r.Open(), Store: proposal.Store{Home: t.TempDir()}, Now: time.Now}}
}

func (w workbench) propose(steps ...string) *proposal.Proposal {
	w.t.Helper()
	p, err := w.manager.Propose(w.t.Context(), proposal.Draft{Steps: steps})
	if err != nil {
		w.t.Fatal(err)
	}
	return p
}

// execute confirms, and expects that code, or "" for success.
func (w workbench) execute(p *proposal.Proposal, want core.Code) *proposal.Proposal {
	w.t.Helper()
	p, err := w.manager.Execute(w.t.Context(), p.ID, proposal.Options{Confirmed: true, Timeout: time.Minute, Warn: func(message string) { w.t.Error(message) }})
	if (err != nil || want != "") && !core.HasCode(err, want) {
		w.t.Fatalf("got %v, want %q", err, want)
	}
	return p
}

// do carries out git commands and "write NAME TEXT", with "; " between them.
func (w workbench) do(script string) {
	w.t.Helper()
	for action := range strings.SplitSeq(script, "; ") {
		switch words := strings.Fields(action); {
		case action == "":
		case words[0] == "write":
			w.Write(words[1], words[2]+"\n")
		case words[0] == "hook":
			w.Script(".git/hooks/"+words[1], "exit "+words[2])
		case words[0] == "try":
			w.Try(words[1:]...)
		case words[0] == "remote" && len(words) == 1:
			w.Remote()
		default:
			w.Git(words...)
		}
	}
}

func TestStaleOnlyForWhatTheStepsDependOn(t *testing.T) {
	for _, c := range []struct{ before, step, unrelated, related string }{
		{"write a 2; add a", "commit -m x", "write a 3; write new 1; branch other; config branch.other.remote o; config alias.s status", "add a"},
		{"write a 2; add a", "commit -m x", "tag v1; config remote.o.url /nowhere", "switch -qc other"},
		{"write a 2; add a", "commit -m x", "", "hook pre-commit 0"},
		{"write a 2; add a; hook pre-commit 0", "commit -m x", "", "hook pre-commit 1"},
		{"write a 2; add a", "commit -m x", "", "config core.hooksPath elsewhere"},
		{"write a 2; add a", "commit -m x", "", "config --global user.name Other"},
		{"write a 2; add a; write m x", "commit -F m", "", "write m y"},
		{"write a 2", "commit -am x", "write new 1", "write a 3"},
		{"write a 2", "add a", "write b 2; write a 2; commit -qm b b", "write a 3"},
		{"write a 2", "add -A", "write .env 1", "write 新 1"},
		{"write a 2", "restore a", "write b 2", "write a 3"},
		{"write a 2", "checkout -- a", "write b 2", "write a 3"},
		{"write a 2", "checkout .", "write new 1", "write b 2"},
		{"", "reset --hard HEAD~1", "write new 1", "write b 2"},
		{"", "reset --hard HEAD~1", "", "write gone mine"},
		{"", "reset --soft HEAD~1", "write b 2", "commit -qam three"},
		{"write junk 1", "clean -fd", "write a 2; write .env 1", "write work 1"},
		{"", "clean -fdx", "", "write .env 1"},
		{"", "switch old", "write a 2", "branch -f old main"},
		{"", "branch -D old", "commit -q --allow-empty -m three", "branch -f old main"},
		{"write a 2; stash -q", "stash drop", "write b 2", "stash -q"},
		{"write a 2", "stash", "write new 1", "write b 2"},
		{"remote", "push", "write a 2; branch other", "commit -qam three"},
		{"remote", "push", "", "config remote.origin.mirror true"},
		{"remote; push -q origin old; config push.default matching", "push", "tag v1", "branch -f old main"},
		{"remote; config remote.origin.push old:published", "push", "commit -q --allow-empty -m three", "branch -f old main"},
		{"remote; config push.followTags true", "push", "branch other", "tag -am v1 v1"},
		{"remote", "push --force-with-lease origin main", "push -q origin old", "push -qf origin old:main"},
		{"remote", "fetch", "commit -q --allow-empty -m three", "remote set-url origin /nowhere"},
		{"switch -q old; write c 3; commit -qam three; try merge main", "merge --abort", "write new 1", "write c resolved"},
	} {
		t.Run(c.step, func(t *testing.T) {
			w := newWorkbench(t)
			w.do(c.before)
			p := w.propose("git " + c.step)
			w.do(c.unrelated)
			if _, err := w.manager.Execute(t.Context(), p.ID, proposal.Options{Timeout: time.Minute}); core.HasCode(err, core.Stale) {
				t.Fatalf("after %q: %v", c.unrelated, err)
			}
		})
		t.Run(c.step+" after "+c.related, func(t *testing.T) {
			w := newWorkbench(t)
			w.do(c.before)
			w.do(c.unrelated)
			p := w.propose("git " + c.step)
			w.do(c.related)
			w.execute(p, core.Stale)
		})
	}
}

func TestKnownFailuresGiveARecoveryThatWorks(t *testing.T) {
	const diverge = "remote; reset -q --hard old; write a 2; commit -qam mine"
	for _, c := range []struct{ cause, before, step, recovery string }{
		{"branch_exists", "", "checkout -b old", "git switch old; git status"},
		{"nothing_staged", "write a 2; write new 1", "commit -m x", "git add --update; git commit -m x; git status"},
		{"no_upstream", "remote; switch -q old", "push -q", "git push -q --set-upstream origin old; git status"},
		{"push_rejected", diverge, "push", "git pull --rebase; git push; git status"},
		{"diverged", diverge, "pull", "git pull --no-rebase --ff; git status"},
		{"conflict", "switch -q old; write c 3; commit -qam three", "merge main", "git merge --abort"},
		{"local_changes", "write a 2", "rebase old", "git stash push; git rebase old; git stash pop; git status"},
		{"ignored_path", "write .env 1", "add .env", ""},
		{"no_such_path", "", "add missing", ""},
		{"not_merged", "switch -q old", "branch -d main", ""},
		{"locked", "write .git/index.lock 1; write a 2", "add a", ""},
		{"unknown", "hook pre-commit 1", "commit --allow-empty -m x", ""},
	} {
		t.Run(c.cause, func(t *testing.T) {
			w := newWorkbench(t)
			w.do(c.before)
			p := w.execute(w.propose("git "+c.step, "git status"), core.GitFailed)
			if d := p.Diagnostics; d.Cause != c.cause || d.Command != "git "+c.step || d.State == nil || p.Steps[1].ExitCode != nil {
				t.Fatalf("%+v, then %+v", d, p.Steps[1])
			}
			got := ""
			if p.Recovery != nil {
				got = strings.Join(p.Recovery.Commands(), "; ")
				w.execute(p.Recovery, "")
			}
			if got != c.recovery {
				t.Errorf("the recovery is %q, want %q", got, c.recovery)
			}
		})
	}
}

func TestAStoppedOperationGoesOnByProposal(t *testing.T) {
	for _, operation := range []string{"merge", "rebase", "cherry-pick", "revert"} {
		for _, way := range []string{"continue", "skip", "abort"} {
			if operation == "merge" && way == "skip" {
				continue
			}
			t.Run(operation+" "+way, func(t *testing.T) {
				w := newWorkbench(t)
				w.do("config core.editor false; switch -q old; write c 3; commit -qam three")
				w.execute(w.propose("git "+operation+" main"), core.GitFailed)
				w.do("write c resolved; add c")
				w.execute(w.propose("git "+operation+" --"+way), "")
				if status := w.Git("status"); !strings.HasSuffix(status, "working tree clean") || (w.Read("c") == "resolved\n") != (way == "continue") {
					t.Errorf("c is %q in:\n%s", w.Read("c"), status)
				}
			})
		}
	}
}

func TestAnEarlierStepCanRaiseTheRiskOfTheNext(t *testing.T) {
	w := newWorkbench(t)
	w.do("remote; config branch.old.rebase true")
	p, err := w.manager.Execute(t.Context(), w.propose("git switch old", "git pull origin main").ID, proposal.Options{Timeout: time.Minute})
	if !core.HasCode(err, core.GitFailed) || p.Steps[1].ExitCode != nil || p.Recovery == nil || p.Recovery.Risk.String() != "high" {
		t.Fatalf("%v: %+v", err, p)
	}
}

func TestOldProposalsArePrunedAndNewerFormatsRefused(t *testing.T) {
	w := newWorkbench(t)
	old := w.propose("git status")
	path := w.manager.Store.Home + "/git/proposals/" + old.ID + ".json"
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != core.PrivateFile {
		t.Fatal(info, err)
	}
	w.Write(path, `{"format": 2}`)
	w.execute(old, core.Usage)
	if err := os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -31)); err != nil {
		t.Fatal(err)
	}
	fresh := w.propose("git status")
	w.execute(old, core.NotFound)
	w.execute(fresh, "")
}
