package proposal_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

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
				if _, err := rewind.Undo(t.Context(), w.desk.Repo, w.desk.Store.Home, p.ID); err != nil || w.Read("build/data") != "mine" {
					t.Fatal("not brought back: ", err)
				}
			})
		}
	}
}

func TestPullStopsBeforeAnIgnoredFileUnlessConfirmed(t *testing.T) {
	w := withIncoming(t, "build/data")
	p, _ := w.desk.Execute(t.Context(), w.propose("git pull").ID, proposal.Options{Timeout: time.Minute})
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
	w.desk.Outputs = []string{w.Path("p.json")}
	p := w.propose("git add -A")
	w.do("write p.json proposal; write result.json begun")
	w.desk.Outputs = []string{w.Path("result.json")}
	w.execute(p, "")
}
