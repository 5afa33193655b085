package proposal_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/git/proposal"
	"dshkit/git/rewind"
)

// withIncoming has an ignored build/data, and a commit that is not fetched yet and tracks path.
func withIncoming(t *testing.T, path string) workbench {
	w := newWorkbench(t)
	w.Commit("ignore", ".gitignore", "build/\n")
	other := w.Remote().Clone("--branch=main")
	other.Write(path, "theirs")
	other.Git("add", "-f", path)
	other.Git("commit", "-qm", "arrives")
	other.Git("push", "-q")
	w.Write("build/data", "mine")
	return w
}

func TestUndoBringsBackWhatArrivingCommitsOverwrite(t *testing.T) {
	for _, steps := range []string{"git pull", "git pull --rebase origin main", "git fetch; git reset --hard origin/main", "git fetch; git merge"} {
		for _, path := range []string{"build/data", "build/data/inner", "build"} {
			t.Run(steps+" "+path, func(t *testing.T) {
				w := withIncoming(t, path)
				p := w.execute(w.propose(strings.Split(steps, "; ")...), "")
				if got := w.Read(path); got != "theirs" {
					t.Fatalf("got %q", got)
				}
				if _, err := rewind.Undo(t.Context(), w.manager.Repo, w.manager.Store.Home, p.ID); err != nil || w.Read("build/data") != "mine" {
					t.Fatal("not brought back: ", err)
				}
			})
		}
	}
}

func TestPullStopsBeforeAnIgnoredFileUnlessConfirmed(t *testing.T) {
	w := withIncoming(t, "build/data")
	p, _ := w.manager.Execute(t.Context(), w.propose("git pull").ID, proposal.Options{Timeout: time.Minute})
	if p.Diagnostics == nil || p.Diagnostics.Cause != "risk_rose" || w.Read("build/data") != "mine" {
		t.Fatalf("got %+v", p)
	}
	w.execute(p.Recovery, "")
}

func TestPullStopsBeforeWhatCannotBeSaved(t *testing.T) {
	w := withIncoming(t, "build/data")
	if err := os.Truncate(w.Path("build/data"), change.MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	p := w.execute(w.propose("git pull"), core.GitFailed)
	if !slices.Equal(p.Recovery.Unsaved, []string{"build/data"}) || !strings.HasPrefix(w.Read("build/data"), "mine") {
		t.Fatalf("got %+v", p.Recovery)
	}
}

func TestOwnOutputIsNoPremise(t *testing.T) {
	w := newWorkbench(t)
	w.Write("p.json", "")
	w.manager.Outputs = []string{w.Path("p.json")}
	p := w.propose("git add -A")
	w.do("write p.json proposal; write result.json begun")
	w.manager.Outputs = []string{w.Path("result.json")}
	w.execute(p, "")
}

// A pull does what plain git does in a twin of the repository, and as a rule asks the remote once.
func TestPullContactsTheRemoteOnce(t *testing.T) {
	const (
		ahead     = "write theirs 1; add theirs; commit -qm theirs; tag -am v1 v1; push -q --follow-tags"
		own       = "write mine 1; add mine; commit -qm mine"
		rewritten = "write c 3; commit -qa --amend -m other; push -qf"
	)
	for _, c := range []struct {
		step, there, here string
		contacts          int
	}{
		{"pull", ahead, "", 1},
		{"pull", "", own, 1},
		{"pull", ahead, own, 1}, // fails for want of a choice
		{"pull --ff-only", ahead, own, 1},
		{"pull --no-rebase --log=5 -X ours -n", ahead, own, 1},
		{"pull --no-tags --squash", ahead, "", 1},
		{"pull -q --rebase --autostash origin main", ahead, own + "; write a 2", 1},
		{"pull", ahead, own + "; config pull.rebase true; config fetch.prune true", 1},
		{"pull --no-rebase origin topic", "switch -qc topic; commit -q --allow-empty -m topic; push -q origin topic", own, 1},
		{"pull --rebase", rewritten, own, 2},
		{"pull --rebase origin main", rewritten, own, 2},
		{"pull origin main:copy", ahead, "", 2},
		{"pull --set-upstream origin main", ahead, "branch --unset-upstream", 2},
		{"pull", ahead, "branch --unset-upstream", 2},
	} {
		t.Run(c.step, func(t *testing.T) {
			w := newWorkbench(t)
			remote := w.Remote()
			twin, other := w, w
			twin.Repo, other.Repo = remote.Clone("--branch=main", "--no-local"), remote.Clone("--branch=main")
			twin.Git("remote", "set-url", "origin", remote.Dir)
			other.do(c.there)
			w.do(c.here)
			twin.do(c.here)
			w.Git("config", "remote.origin.uploadpack", "echo >>'"+remote.Path("contacts")+"'; git-upload-pack")

			_, status := twin.Try(strings.Fields(c.step)...)
			p := w.execute(w.propose("git "+c.step), map[bool]core.Code{true: core.GitFailed}[status != 0])
			outcome := func(w workbench) string {
				return w.Git("log", "--topo-order", "--format=%B %T") + w.Git("status", "--short", "--branch") + w.Git("tag")
			}
			if diff := cmp.Diff(outcome(twin), outcome(w)); diff != "" {
				t.Errorf("-git +dshkit:\n%s%s", diff, p.Steps[0].Stderr)
			}
			if got := len(remote.Read("contacts")); got != c.contacts {
				t.Errorf("%d contacts, want %d", got, c.contacts)
			}
		})
	}
}
