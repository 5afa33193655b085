package rewind_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/core/gitexec/gittest"
	"dshkit/git/policy"
	"dshkit/git/rewind"
)

// bench is a repository and a home to undo it from.
type bench struct {
	*gittest.Repo
	t    *testing.T
	home string
	runs int
}

// newBench has two commits on main, a branch "side" that conflicts with it in a.txt, and a branch "calm" that does not.
func newBench(t *testing.T, options ...string) *bench {
	t.Helper()
	b := &bench{Repo: gittest.New(t, options...), t: t, home: t.TempDir()}
	b.Commit("one", "a.txt", "one\n", "dir/b.txt", "b\n", ".gitignore", "build/\n*.log\n")
	b.Git("switch", "-qc", "side")
	b.Commit("side", "a.txt", "side\n", "side.txt", "s\n")
	b.Git("switch", "-qc", "calm", "main")
	b.Commit("calm", "calm/c.txt", "c\n")
	b.Git("switch", "-q", "main")
	b.Commit("two", "a.txt", "two\n")
	return b
}

func verdicts(t testing.TB, lines ...string) (steps []policy.Verdict) {
	t.Helper()
	for _, line := range lines {
		step := policy.Check("git " + line)
		if step.Risk == policy.Reject {
			t.Fatalf("git %s: %v", line, step.Reasons)
		}
		steps = append(steps, step)
	}
	return steps
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// execute goes on after a step fails, and returns the execution's id.
func (b *bench) execute(lines ...string) string {
	b.t.Helper()
	b.runs++
	id, repo, steps := fmt.Sprint("g-", b.runs), b.Open(), verdicts(b.t, lines...)
	point, err := rewind.Save(b.t.Context(), repo, b.home, steps)
	must(b.t, err)
	must(b.t, point.Start(id))
	for i, step := range steps {
		if i > 0 {
			_, err := point.Widen(b.t.Context(), step)
			must(b.t, err)
		}
		_, err := repo.Run(b.t.Context(), gitexec.Call{Args: step.Args})
		must(b.t, err)
	}
	must(b.t, point.Seal(b.t.Context(), id))
	return id
}

func (b *bench) undo(id string) rewind.Undone {
	b.t.Helper()
	undone, err := rewind.Undo(b.t.Context(), b.Open(), b.home, id)
	must(b.t, err)
	return undone
}

func (b *bench) refuses(id string, code core.Code, naming string) {
	b.t.Helper()
	before := b.picture()
	_, err := rewind.Undo(b.t.Context(), b.Open(), b.home, id)
	if !core.HasCode(err, code) || !strings.Contains(err.Error(), naming) {
		b.t.Fatalf("got %v, want %s naming %s", err, code, naming)
	}
	b.shows(before)
}

// collect removes every object that only the reflogs held.
func (b *bench) collect() {
	b.Try("reflog", "expire", "--expire=now", "HEAD")
	for ref := range strings.FieldsSeq(b.Git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")) {
		b.Try("reflog", "expire", "--expire=now", ref)
	}
	b.Git("gc", "-q", "--prune=now")
}

// picture is all that an undo has to put back, as plain git and the file system show it.
func (b *bench) picture() map[string]string {
	seen := contents(b.t, b.Dir, ".git")
	for _, args := range []string{
		"for-each-ref --format=%(refname),%(objectname),%(symref),%(upstream)", "ls-files --stage -v", "stash list --format=%H,%gs,%gd --date=raw",
		"--no-optional-locks status --untracked-files=all", "rev-parse HEAD",
	} {
		out, _ := b.Try(strings.Fields(args)...)
		if first, rest, _ := strings.Cut(out, "\n"); strings.HasPrefix(first, "HEAD detached") || strings.HasPrefix(first, "Not currently") {
			out = rest // that line comes from the reflog
		}
		seen["git "+args] = out
	}
	return seen
}

func (b *bench) shows(want map[string]string) {
	b.t.Helper()
	if diff := cmp.Diff(want, b.picture()); diff != "" {
		b.t.Fatalf("-want +got:\n%s", diff)
	}
}

func contents(t testing.TB, dir, skip string) map[string]string {
	seen := map[string]string{}
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		if entry.Name() == skip && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		content, notLink := os.Readlink(name)
		if notLink != nil {
			data, _ := os.ReadFile(name) // a folder has none
			content = string(data)
		}
		seen[strings.TrimPrefix(name, dir)] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return seen
}

// dirty leaves work in every place that git has for it.
func (b *bench) dirty() {
	b.Write("dir/b.txt", "staged\n")
	b.Git("add", "dir/b.txt")
	b.Write("dir/b.txt", "then edited\r\n")
	b.Write("新 file\n\"\xff", "untracked")
	b.Write("build/deep/out.o", strings.Repeat("\x00object", 200_000))
	b.Write("run.log", "ignored")
	b.Write("intended", "meant to be added")
	b.Git("add", "-N", "intended")
	must(b.t, os.Mkdir(b.Path("build/empty"), 0o750))
	must(b.t, os.Symlink("../a.txt", b.Path("build/link")))
	must(b.t, os.Chmod(b.Path("a.txt"), 0o600))
}

func (b *bench) stash(messages ...string) {
	for _, message := range messages {
		b.Write("a.txt", message)
		b.Git("stash", "-qm", message)
	}
}
