package rewind_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"dshkit/git/rewind"
)

// rehearse also checks that no byte changes in the repository.
func (b *bench) rehearse(lines ...string) rewind.Rehearsal {
	b.t.Helper()
	repo := b.Open()
	look := func() []map[string]string {
		return []map[string]string{contents(b.t, repo.Root, ""), contents(b.t, repo.CommonDir, "")}
	}
	before := look()
	r, err := rewind.Rehearse(b.t.Context(), repo, verdicts(b.t, lines...))
	must(b.t, err)
	if diff := cmp.Diff(before, look()); diff != "" {
		b.t.Fatal(diff)
	}
	return r
}

type outline struct{ Refs, Dropped, Files, Lost, Conflicts, Skipped []string }

func (b *bench) foresees(want outline, lines ...string) {
	b.t.Helper()
	r := b.rehearse(lines...)
	got := outline{Lost: r.Lost, Conflicts: r.Conflicts}
	for _, ref := range r.Refs {
		got.Refs = append(got.Refs, ref.Name)
	}
	for _, stash := range r.Stashes.Dropped {
		got.Dropped = append(got.Dropped, stash.Message)
	}
	for _, file := range r.Files {
		got.Files = append(got.Files, string(file.Status)+" "+file.Path)
	}
	for _, step := range r.Steps {
		if step.ExitCode == nil {
			got.Skipped = append(got.Skipped, step.Command+": "+step.NotRehearsed)
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		b.t.Errorf("%q: -want +got:\n%s", lines, diff)
	}
}

func TestRehearsalTellsLostFromChanged(t *testing.T) {
	b := newBench(t)
	b.stash("old")
	b.Write("dir/b.txt", "only staged")
	b.Git("add", "dir")
	b.Write("build/out", "ignored")
	b.foresees(outline{
		Refs: []string{"refs/heads/main"}, Dropped: []string{"On main: old"},
		Files: []string{"modified a.txt", "deleted build/out", "modified dir/b.txt"}, Lost: []string{"build/out", "dir/b.txt"},
	}, "reset --hard HEAD~1", "clean -fdx", "stash drop")
	b.foresees(outline{Files: []string{"deleted build/out", "modified dir/b.txt"}}, "stash --all")
}

func TestRehearsalStopsAtAConflictInALinkedWorktree(t *testing.T) {
	b := newBench(t, "--object-format=sha256")
	dir := filepath.Join(t.TempDir(), "linked")
	b.Git("worktree", "add", "-q", dir, "side")
	b.Repo = b.At(dir)
	b.foresees(outline{
		Refs: []string{"HEAD"}, Files: []string{"modified a.txt"}, Conflicts: []string{"a.txt"},
		Skipped: []string{"git tag done: an earlier step fails"},
	}, "rebase main", "tag done")
}

func TestRehearsalStartsNoProgramAndContactsNoRemote(t *testing.T) {
	b := newBench(t)
	remote := b.Remote()
	b.Commit("attributes", ".gitattributes", "*.txt filter=f merge=m\n")
	sign := b.Script(".git/hooks/post-commit", "touch '"+b.Path("ran")+"'")
	for _, key := range []string{"filter.f.clean", "filter.f.smudge", "merge.m.driver", "core.fsmonitor", "gpg.program"} {
		b.Git("config", key, sign)
	}
	b.Git("config", "commit.gpgSign", "true")
	b.Write("dir/b.txt", "edited")
	before := contents(t, remote.Dir, "")
	b.foresees(outline{
		Refs: []string{"refs/heads/main"}, Files: []string{"modified a.txt", "added side.txt"}, Conflicts: []string{"a.txt"},
		Skipped: []string{"git push: it contacts a remote"},
	}, "commit -am edit", "push", "merge side")
	b.foresees(outline{Skipped: []string{"git pull: it contacts a remote"}}, "pull")
	if !cmp.Equal(before, contents(t, remote.Dir, "")) {
		t.Error("the remote changed")
	}
}

func TestRehearsalThatWritesNoFileCopiesNone(t *testing.T) {
	b := newBench(t)
	b.stash("old")
	b.dirty()
	b.foresees(outline{Refs: []string{"refs/heads/main", "refs/heads/side", "refs/tags/v1"}, Dropped: []string{"On main: old"}},
		"add -A", "commit -m all", "tag v1", "branch -D side", "stash drop", "reset HEAD~2", "rm --cached a.txt")

	// A checkout that is too large to copy.
	b.Write("build/huge", "")
	must(t, os.Truncate(b.Path("build/huge"), 21<<30))
	_, err := rewind.Rehearse(t.Context(), b.Open(), verdicts(t, "commit -am all"))
	must(t, err)
}
