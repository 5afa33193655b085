package rewind_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec/gittest"
	"dshkit/core/tree"
	"dshkit/git/rewind"
)

func roundTrip(b *bench, steps ...string) {
	b.t.Helper()
	before := b.picture()
	id := b.execute(steps...)
	if cmp.Equal(before, b.picture()) {
		b.t.Fatal("the steps did nothing")
	}
	b.collect()
	b.undo(id)
	b.shows(before)
	b.Git("fsck", "--full")
	b.refuses(id, core.AlreadyRun, id)
}

func TestUndoAfterGarbageCollection(t *testing.T) {
	stashes := func(b *bench) { b.stash("first", "second 第二", "third") }
	try := func(line string) func(*bench) { return func(b *bench) { b.Try(strings.Fields(line)...) } }
	tracking := func(b *bench) {
		b.Remote()
		b.Git("push", "-qu", "origin", "side")
		b.Git("remote", "set-head", "origin", "main")
	}
	for steps, prepare := range map[string]func(*bench){
		"reset --hard HEAD~1":            (*bench).dirty,
		"clean -fdxq":                    (*bench).dirty,
		"reset --hard; clean -fdx":       (*bench).dirty,
		"reset; stash --all":             (*bench).dirty,
		"commit -a --amend -m new":       (*bench).dirty,
		"commit -m three":                (*bench).dirty,
		"rm -rf dir":                     (*bench).dirty,
		"branch -D side":                 tracking,
		"branch -m side side/below":      tracking,
		"remote remove origin":           tracking,
		"tag -d v1":                      try("tag -am note v1 side"),
		"stash drop stash@{1}":           stashes,
		"stash clear":                    stashes,
		"stash pop":                      stashes,
		"rebase calm":                    func(*bench) {},
		"rebase side":                    func(*bench) {},
		"merge side":                     func(*bench) {},
		"merge calm":                     func(*bench) {},
		"switch side":                    func(*bench) {},
		"switch --orphan fresh":          func(*bench) {},
		"switch main":                    func(b *bench) { b.Git("switch", "-qd"); b.Commit("adrift", "x", "x") },
		"rebase --abort":                 try("rebase side"),
		"add a.txt; rebase --continue":   try("rebase side"),
		"merge --abort; branch -D side":  try("merge side"),
		"cherry-pick --abort":            try("cherry-pick side calm"),
		"rm --cached a.txt; clean -f":    try("update-index --split-index"),
		"reset --hard side":              try("sparse-checkout set dir"),
		"reset --hard; clean -fd":        func(b *bench) { b.Write(".gitignore", "mine/\n"); b.Write("mine/notes", "notes") },
		"commit --allow-empty -m hooked": func(b *bench) { b.Script(".git/hooks/pre-commit", "echo formatted >a.txt") },
		"cherry-pick main..passing":      ignoredFileThatPassesThrough,
		"revert HEAD":                    func(b *bench) { ignoredFileThatPassesThrough(b); b.Git("reset", "-q", "passing") },
		"rebase calm passing":            ignoredFileThatPassesThrough,
		"rm .gitignore; clean -fd":       (*bench).dirty,
		"switch vendored":                ignoredFileThatABranchTracks,
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			prepare(b)
			roundTrip(b, strings.Split(steps, "; ")...)
		})
	}
}

func ignoredFileThatABranchTracks(b *bench) {
	b.Git("switch", "-qc", "vendored")
	b.Write("build/lib", "theirs")
	b.Git("add", "-f", "build/lib")
	b.Commit("vendor")
	b.Git("switch", "-q", "main")
	b.Write("build/lib", "mine")
}

// ignoredFileThatPassesThrough is added by one commit of the branch "passing", and deleted by the next.
func ignoredFileThatPassesThrough(b *bench) {
	b.Git("switch", "-qc", "passing")
	b.Write("build/lib", "by mistake")
	b.Git("add", "-f", "build/lib")
	b.Commit("add")
	b.Git("rm", "-q", "build/lib")
	b.Commit("delete")
	b.Git("switch", "-q", "main")
	b.Write("build/lib", "mine")
}

func TestUndoInOtherKindsOfRepository(t *testing.T) {
	t.Run("SHA-256", func(t *testing.T) {
		b := newBench(t, "--object-format=sha256")
		b.stash("kept")
		b.dirty()
		roundTrip(b, "reset --hard side", "stash drop", "branch -D calm")
	})
	t.Run("linked worktree", func(t *testing.T) {
		main := newBench(t)
		dir := filepath.Join(t.TempDir(), "linked")
		main.Git("worktree", "add", "-q", dir, "side")
		b := &bench{Repo: main.At(dir), t: t, home: main.home}
		roundTrip(b, "rebase main")
		main.refuses(b.execute("branch -D calm"), core.Usage, "another checkout")
	})
	t.Run("unborn", func(t *testing.T) {
		b := &bench{Repo: gittest.New(t), t: t, home: t.TempDir()}
		b.Write("a", "a")
		roundTrip(b, "add a", "commit -m first")
		b.Git("add", "a")
		roundTrip(b, "rm -f a")
	})
	t.Run("shallow", func(t *testing.T) {
		origin := newBench(t)
		dir := filepath.Join(t.TempDir(), "shallow")
		origin.Git("clone", "-q", "--depth=1", "file://"+origin.Dir, dir)
		b := &bench{Repo: origin.At(dir), t: t, home: origin.home}
		origin.Commit("three", "a.txt", "three\n")
		roundTrip(b, "pull")
	})
}

func TestUndoTakesInCassettes(t *testing.T) {
	const cassette = `{"kind":"cassette"}` + "\n"
	if !tree.IsCassette("a.jsonl", []byte(cassette)) {
		t.Fatal("that is no cassette")
	}
	b := newBench(t)
	b.Commit("record", "tracked.jsonl", cassette)
	b.Commit("record again", "tracked.jsonl", cassette+"{}\n")
	b.Write("new.jsonl", cassette)
	roundTrip(b, "reset --hard HEAD~1", "clean -f")
}

func TestUndoRefusesToOverwriteLaterWork(t *testing.T) {
	for _, c := range []struct {
		step, naming string
		later        func(*bench)
	}{
		{"reset --hard HEAD~1", "a.txt", func(b *bench) { b.Write("a.txt", "later") }},
		{"reset --hard HEAD~1", "refs/heads/main", func(b *bench) { b.Commit("later", "other", "x") }},
		{"reset --hard HEAD~1", "HEAD", func(b *bench) { b.Git("switch", "-q", "calm") }},
		{"reset HEAD~1", "the staged a.txt", func(b *bench) { b.Git("rm", "-qf", "--cached", "a.txt") }},
		{"switch side", "HEAD", func(b *bench) { b.Commit("later", "other", "x") }},
		{"switch side", "refs/heads/main", func(b *bench) { b.Git("branch", "-f", "main", "calm") }},
		{"switch side", "another worktree", func(b *bench) { b.Git("worktree", "add", "-q", b.t.TempDir(), "main") }},
		{"branch -D side", "refs/heads/side", func(b *bench) { b.Git("branch", "side") }},
		{"branch -D side", "refs/heads/side/x", func(b *bench) { b.Git("branch", "side/x") }},
		{"branch topic", "HEAD", func(b *bench) { b.Git("switch", "-q", "topic") }},
		{"commit --amend -m new", "operation", func(b *bench) { b.Try("merge", "side") }},
	} {
		t.Run(c.step+", "+c.naming, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			id := b.execute(c.step)
			c.later(b)
			b.refuses(id, core.Stale, c.naming)
		})
	}
}

func TestUndoLeavesUnrelatedWork(t *testing.T) {
	b := newBench(t)
	b.stash("first", "second")
	b.Write("a.txt", "precious")
	id := b.execute("reset --hard", "stash drop stash@{1}", "branch -D side")
	b.stash("later")
	b.Commit("later", "later.txt", "x")
	b.Write("dir/b.txt", "staged later")
	b.Git("add", "dir")
	b.undo(id)
	got := []string{b.Read("a.txt"), b.Git("stash", "list", "--format=%gs"), b.Git("status", "--short"), b.Git("log", "-1", "--format=%s"), b.Git("log", "-1", "--format=%s", "side")}
	want := []string{"precious", "On main: later\nOn main: second\nOn main: first", " M a.txt\nM  dir/b.txt", "later", "side"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUndoSaysWhatStays(t *testing.T) {
	b := newBench(t)
	b.Remote()
	b.Write("build/small", "small")
	b.Write("build/huge", "")
	must(t, os.Truncate(b.Path("build/huge"), change.MaxFileSize+1))
	b.Git("init", "-q", "nested")
	steps := []string{"clean -ffdx", "commit --allow-empty -m out", "push"}
	for step, want := range map[string][]string{steps[0]: {"build/huge", "nested/.git"}, "clean -fd": {}, "reset --hard": {}} {
		got, err := rewind.Unsaved(t.Context(), b.Open(), verdicts(t, step))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: unsaved %q, %v", step, got, err)
		}
	}
	undone := b.undo(b.execute(steps...))
	want := []string{"whatever `git push` sent stays on the remote", "build/huge could not be saved", "nested/.git could not be saved"}
	if diff := cmp.Diff(want, undone.NotUndone); diff != "" {
		t.Error(diff)
	}
	if got := b.Read("build/small") + b.Git("log", "--format= %s", "main..origin/main"); got != "small out" {
		t.Errorf("got %q", got)
	}
}

// A lock that is in the way stops an undo at each of its stages in turn.
func TestUndoThatIsCutShortIsFinishedByTheNext(t *testing.T) {
	b := newBench(t)
	b.Git("branch", "-qu", "main", "calm")
	b.stash("first", "second")
	b.dirty()
	before := b.picture()
	id := b.execute("reset --hard", "switch side", "branch -D calm", "stash drop stash@{1}", "merge main")
	locks := []string{"index", "refs/heads/calm", "HEAD", "refs/stash", "config"}
	for _, name := range locks {
		b.Write(".git/"+name+".lock", "")
	}
	b.refuses(id, core.Locked, "index.lock")
	for _, name := range locks {
		if _, err := rewind.Undo(t.Context(), b.Open(), b.home, id); err == nil {
			t.Fatalf("%s.lock did not stop it", name)
		}
		must(t, os.Remove(b.Path(".git/"+name+".lock")))
	}
	b.undo(id)
	b.shows(before)
}

func TestStoreIsPrivateAndBounded(t *testing.T) {
	b := newBench(t)
	b.dirty()
	first, second := b.execute("reset --hard HEAD~1"), b.execute("branch -D side")
	for name, seen := range contents(t, b.home, "") {
		if name != "" && seen[4:10] != "------" {
			t.Errorf("%s is %s", name, seen[:10])
		}
	}
	rewind.Prune(t.Context(), b.home, change.Retention{MaxAge: time.Hour, MaxBytes: 1})
	b.refuses(first, core.NotFound, first)
	b.undo(second)
}

func randomSteps() *rapid.Generator[string] {
	return rapid.SampledFrom([]string{
		"add -A", "add -N .", "commit -m c", "commit -am c", "commit --amend -m d", "reset", "reset --hard", "reset --hard HEAD~1", "reset --soft side",
		"clean -fd", "clean -fdx", "stash", "stash -u", "stash -a", "stash pop", "stash drop", "switch side", "switch -f calm", "switch -d HEAD~1",
		"switch -c new", "branch -D side", "branch -M calm", "merge side", "merge --squash calm", "merge --abort", "rebase side", "rebase --skip",
		"rebase --abort", "cherry-pick side calm", "revert HEAD", "restore .", "rm -rf dir", "mv dir moved", "tag -f v",
	})
}

// shuffle leaves the repository in some state that steps and edits can lead to.
func (b *bench) shuffle(seed int) {
	files := rapid.SampledFrom([]string{"a.txt", "dir/b.txt", "side.txt", "calm", "-dash", "中 文/x", "build/o", "x.log", ".gitignore"})
	for i, step := range rapid.SliceOfN(randomSteps(), 1, 4).Example(seed) {
		b.Try(strings.Fields(step)...)
		for _, name := range rapid.SliceOfN(files, 0, 3).Example(seed*10 + i) {
			must(b.t, os.RemoveAll(b.Path(name)))
			b.Write(name, step)
		}
	}
}

func TestUndoOfRandomStepsGivesTheFirstState(t *testing.T) {
	for seed := range 12 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.shuffle(seed)
			before, steps := b.picture(), rapid.SliceOfN(randomSteps(), 2, 5).Example(-seed-1)
			t.Log(strings.Join(steps, "; "))
			id := b.execute(steps...)
			b.collect()
			b.undo(id)
			b.shows(before)
			b.Git("fsck", "--full")
		})
	}
}
