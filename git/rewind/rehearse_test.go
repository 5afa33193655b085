package rewind_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"dshkit/core/gitexec"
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

func TestRehearsalCallsNothingCommittedLost(t *testing.T) {
	b := newBench(t)
	b.Git("config", "filter.swap.clean", "tr a-z A-Z")
	b.Commit("filtered", ".gitattributes", "*.big filter=swap\n", "a.big", "content\n")
	must(t, os.Chtimes(b.Path("a.big"), time.Time{}, time.Unix(1, 0))) // or git would read it again, with no filter
	withSubmodule(b)
	b.Write("lib/a.txt", "mine")
	b.Write("lib/run.log", "ignored")
	if diff := cmp.Diff([]string{"lib/a.txt", "lib/run.log"}, b.rehearse("rm -f lib a.big").Lost); diff != "" {
		t.Error(diff)
	}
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

func TestRehearsalThatWritesNoFile(t *testing.T) {
	b := newBench(t)
	b.stash("old")
	b.dirty()
	b.foresees(outline{Refs: []string{"refs/heads/main", "refs/heads/side", "refs/tags/v1"}, Dropped: []string{"On main: old"}},
		"add -A", "commit -m all", "tag v1", "branch -D side", "stash drop", "reset HEAD~2", "rm --cached a.txt")
}

func TestRehearsalCopiesOnlyWhatItTouches(t *testing.T) {
	b := newBench(t)
	b.Write("a.txt", "edited")
	b.Write("build/huge", "")
	b.Write("huge", "")
	// Each of these is too large to copy.
	must(t, errors.Join(os.Truncate(b.Path("build/huge"), 21<<30), os.Truncate(b.Path("huge"), 21<<30)))
	for _, step := range []string{"commit -am all", "reset --hard side", "restore .", "stash", "switch -f calm", "merge calm", "rebase --autostash side", "mv dir moved"} {
		r, err := rewind.Rehearse(t.Context(), b.Open(), verdicts(t, step))
		if err != nil || len(r.Index)+len(r.Files) == 0 {
			t.Errorf("%s: %+v, %v", step, r, err)
		}
	}
}

// actual runs steps as an execution does, and outlines what they did as foreseen does.
func (b *bench) actual(lines ...string) (did effects) {
	index := func() map[string]string {
		entries := map[string]string{}
		for _, entry := range gitexec.Records([]byte(b.Git("ls-files", "-z", "--stage", "-v"))) {
			facts, name, _ := strings.Cut(entry, "\t")
			entries[name] += facts
		}
		return entries
	}
	files := func() map[string]string {
		seen := contents(b.t, b.Dir, ".git")
		maps.DeleteFunc(seen, func(name, content string) bool { return content[0] == 'd' || filepath.Base(name) == ".git" })
		return seen
	}
	indexBefore, filesBefore := index(), files()
	for _, step := range verdicts(b.t, lines...) {
		_, status := b.Try(step.Args...)
		if did.Exits = append(did.Exits, status); status != 0 {
			break
		}
	}
	did.Index, did.Files = changedKeys(indexBefore, index()), changedKeys(filesBefore, files())
	return did
}

type effects struct {
	Exits        []int
	Index, Files []string
}

func changedKeys(a, b map[string]string) (keys []string) {
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)) {
		if a[key] != b[key] {
			keys = append(keys, strings.TrimPrefix(key, "/"))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (b *bench) foreseen(lines ...string) (would effects) {
	r := b.rehearse(lines...)
	for _, step := range r.Steps {
		if step.ExitCode != nil {
			would.Exits = append(would.Exits, *step.ExitCode)
		}
	}
	for _, file := range r.Files {
		if file.OldPath != "" {
			would.Files = append(would.Files, file.OldPath)
		}
		if !file.Folder {
			would.Files = append(would.Files, file.Path)
		}
	}
	slices.Sort(would.Files)
	would.Index = r.Index
	return would
}

func (b *bench) rehearsesTruly(lines ...string) {
	b.t.Helper()
	would := b.foreseen(lines...)
	if diff := cmp.Diff(b.actual(lines...), would, cmpopts.EquateEmpty()); diff != "" {
		b.t.Errorf("%q: -did +would:\n%s", lines, diff)
	}
}

func TestRehearsalSeesFilesThatNoStepNames(t *testing.T) {
	write := func(name string) func(*bench) { return func(b *bench) { b.Write(name, "mine") } }
	for steps, prepare := range map[string]func(*bench){
		"merge calm":                              write("calm"),
		"switch side; switch main":                write("side.txt"),
		"cherry-pick main..passing":               ignoredFileThatPassesThrough,
		"switch passing; rebase calm":             ignoredFileThatPassesThrough,
		"rm .gitignore; clean -fd":                write("build/out"),
		"rm .gitignore; add -A":                   write("build/out"),
		"add -f build":                            write("build/deep/out"),
		"add run.log":                             write("run.log"),
		"add --chmod=+x dir":                      write("new"),
		"mv dir moved":                            write("dir/run.log"),
		"mv a.txt dir":                            write("new"),
		"commit --allow-empty -F notes.log":       write("notes.log"),
		"restore dir ':!a.txt'":                   write("a.txt"),
		"reset HEAD~1; clean -fd":                 func(b *bench) { b.Commit("three", "far/c", "c") },
		"reset HEAD~1; commit -am again":          func(b *bench) { b.Git("rm", "--cached", "dir/b.txt"); b.Git("commit", "-m", "untrack") },
		"reset HEAD~1; merge --ff-only ORIG_HEAD": write("new"),
		"reset --hard --recurse-submodules":       func(b *bench) { withSubmodule(b); b.Write("lib/a.txt", "mine") },
		"rm lib":                                  withSubmodule,
		"add lib":                                 func(b *bench) { withSubmodule(b); b.At("lib").Commit("inner", "new", "new") },
		"switch --orphan fresh":                   write("new"),
		"reset --hard":                            func(b *bench) { b.Git("update-index", "--assume-unchanged", "dir/b.txt"); b.Write("dir/b.txt", "mine") },
		"reset --hard side":                       func(b *bench) { b.Git("sparse-checkout", "set", "dir") },
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			prepare(b)
			b.rehearsesTruly(strings.Split(steps, "; ")...)
		})
	}
}

func withSubmodule(b *bench) {
	b.Git("submodule", "-q", "add", newBench(b.t).Dir, "lib")
	b.Commit("lib")
}

func TestRehearsalOfRandomStepsIsWhatHappens(t *testing.T) {
	for seed := range 12 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.shuffle(seed)
			b.rehearsesTruly(rapid.SliceOfN(randomSteps(), 1, 4).Example(-seed - 1)...)
		})
	}
}
