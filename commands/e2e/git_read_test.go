//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"dshkit/core/gitexec/gittest"
)

// A gitReader runs dshkit's reading commands in a repository.
type gitReader struct {
	*gittest.Repo
	t *testing.T
}

func (r gitReader) text(status int, args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "dshkit", append([]string{"git"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, r.Vars
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		r.t.Fatalf("%q: %v, want exit status %d\n%s", args, err, status, out)
	}
	return string(out)
}

// expect takes gjson paths and their values in turn. A command that is asked for its error must exit with 2.
func (r gitReader) expect(command string, pairs ...string) {
	r.t.Helper()
	status := 0
	if pairs[0] == "error.code" {
		status = 2
	}
	out := r.text(status, strings.Fields("--json "+command)...)
	for i := 0; i < len(pairs); i += 2 {
		if got := gjson.Get(out, pairs[i]+"|@ugly").String(); got != pairs[i+1] {
			r.t.Errorf("%s: %s is %s, want %s", command, pairs[i], got, pairs[i+1])
		}
	}
}

func (r gitReader) shows(command string, parts ...string) {
	r.t.Helper()
	out := r.text(0, strings.Fields(command)...)
	for _, part := range parts {
		if !strings.Contains(out, part) {
			r.t.Errorf("%s lacks %q:\n%s", command, part, out)
		}
	}
}

func twoCommits(t *testing.T, options ...string) gitReader {
	t.Helper()
	r := gittest.New(t, options...)
	r.Commit("one", "a", "1\n", "src/b", "1\n")
	r.Commit("two\n\nWhy.", "a", "2\n3\n")
	return gitReader{r, t}
}

func TestGitReadsEveryKindOfRepository(t *testing.T) {
	kinds := map[string]func(gitReader) *gittest.Repo{
		"plain":    func(r gitReader) *gittest.Repo { return r.Repo },
		"SHA-256":  func(r gitReader) *gittest.Repo { return twoCommits(r.t, "--object-format=sha256").Repo },
		"detached": func(r gitReader) *gittest.Repo { r.Git("switch", "--detach"); return r.Repo },
		"linked worktree": func(r gitReader) *gittest.Repo {
			r.Git("worktree", "add", "我的 tree", "-b", "w")
			return r.At("我的 tree")
		},
		"sparse": func(r gitReader) *gittest.Repo {
			r.Git("sparse-checkout", "set", "--sparse-index", "no")
			return r.Repo
		},
		"split index":    func(r gitReader) *gittest.Repo { r.Git("update-index", "--split-index"); return r.Repo },
		"shared objects": func(r gitReader) *gittest.Repo { r.Git("clone", "--shared", ".", "copy"); return r.At("copy") },
		"inside a submodule": func(r gitReader) *gittest.Repo {
			outer := gittest.New(r.t)
			outer.Git("submodule", "add", r.Dir, "sub")
			return outer.At("sub")
		},
		"opinionated settings": func(r gitReader) *gittest.Repo {
			r.Write(".git/config", r.Read(".git/config")+"[color]\nui = always\n[status]\nshowUntrackedFiles = no\n"+
				"[i18n]\nlogOutputEncoding = UTF-16\n[log]\ndecorate = full\n[format]\npretty = oneline\n")
			return r.Repo
		},
	}
	for name, convert := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := gitReader{convert(twoCommits(t)), t}
			head, parent := r.Git("rev-parse", "HEAD"), r.Git("rev-parse", "HEAD~")
			r.Write("a", "edited\n")
			r.Write("new", "")
			r.expect("state", "head", head, "branch", r.Git("branch", "--show-current"), "root", r.Dir,
				"files", `[{"path":"a","unstaged":"modified"},{"path":"new","unstaged":"untracked"}]`)
			r.expect("log", "commits.#.subject", `["two","one"]`, "commits.0.parents.0", parent, "more", "false")
			r.expect("show", "id", head, "message", "two\n\nWhy.", "author.email", "test@example.com",
				"totals", `{"files":1,"added":2,"removed":1}`, "files.0.hunks.0.lines", `["-1","+2","+3"]`)
			r.expect("refs", "branches.0.name", "main", "branches.0.id", head)
		})
	}
}

func TestGitReadsWhatIsIncomplete(t *testing.T) {
	unborn := gitReader{gittest.New(t), t}
	unborn.expect("state", "branch", "main", "head", "", "clean", "true", "files", "[]")
	unborn.expect("log", "commits", "[]")
	unborn.expect("refs", "branches", "[]")
	unborn.expect("show", "error.code", "not_found")

	r := twoCommits(t)
	shallow := gitReader{r.Clone("--depth=1"), t}
	shallow.expect("state", "clean", "true")
	shallow.expect("log", "commits.#.parents", "[[]]", "commits.0.refs.0", "HEAD -> main")
	shallow.expect("show", "files.#.status", `["added","added"]`)

	r.Commit("three", "a", "4\n")
	r.Git("config", "uploadpack.allowFilter", "true")
	gitReader{r.Clone("--filter=blob:none"), t}.expect("show", "error.code", "not_found")

	bare := gitReader{r.Remote(), t}
	bare.expect("show", "subject", "three")
	bare.expect("state", "error.code", "no_repository")
}

func TestGitReadsNamesAndKindsOfFiles(t *testing.T) {
	r := twoCommits(t)
	long := strings.Repeat("a line that stays\n", 20)
	r.Commit("names", "-n", "1\n", "文 件", long, "line\nbreak", "", "binary", "\x00", "huge", strings.Repeat("\x00", 33<<20))
	r.expect("show --stat", "files.#.path", `["-n","binary","huge","line\nbreak","文 件"]`, "files.1.binary", "true", "files.2.omitted", "too-large")
	r.Git("mv", "文 件", "新")
	r.expect("state", "files", `[{"path":"新","from":"文 件","staged":"renamed"}]`)
	r.shows("state", "renamed         文 件 -> 新\n")
	r.Commit("move", "新", long+"more\r\n")
	r.expect("show", "files.0.status", "renamed", "files.0.oldPath", "文 件", "totals", `{"files":1,"added":1,"removed":0}`)
	r.shows("show", "Author     Test <test@example.com>", "    move\n", "more")
	r.expect("log -- -n", "commits.#.subject", `["names"]`)
	r.expect("log -- -n src", "commits.#.subject", `["names","one"]`, "commits.0.parents.0", r.Git("rev-parse", "HEAD~2"))
	r.expect("-C src log -- b", "commits.#.subject", `["one"]`)
}

func TestGitReadsASubmodule(t *testing.T) {
	r, inner := twoCommits(t), twoCommits(t)
	r.Git("submodule", "add", inner.Dir, "sub")
	r.Commit("add")
	r.expect("show", "files.1.hunks.0.lines.0", "+Subproject commit "+inner.Git("rev-parse", "HEAD"))
	r.Write("sub/a", "edited\n")
	r.expect("state", "files", `[{"path":"sub","unstaged":"modified","submodule":true}]`)
}

func TestGitReadsUpstreamsStashesAndMerges(t *testing.T) {
	r := twoCommits(t)
	r.Remote()
	r.Git("tag", "-am", "first", "v1")
	r.Git("switch", "-c", "side", "HEAD~")
	r.Git("branch", "-u", "origin/main")
	side := r.Commit("side", "c", "1\n")
	r.Write("a", "kept\n")
	r.Git("stash", "-m", "for later")
	r.expect("state", "upstream", `{"name":"origin/main","ahead":1,"behind":1,"gone":false}`, "stashes.0.message", "On side: for later")
	r.expect("refs", "branches.1.current", "true", "branches.1.upstream.behind", "1", "remoteBranches.#.name", `["origin/main"]`, "tags.0.id", r.Git("rev-parse", "main"))
	r.shows("refs", "* side  "+side[:10]+" [origin/main: 1 ahead, 1 behind] side\n")
	r.expect("log --all", "commits.#", "3")
	r.Git("merge", "main")
	r.shows("log", "\n├─╮\n", "\n│ ● ", "\n├─╯\n")
	r.expect("log -n 1", "commits.#.parents.#", "[2]", "more", "true")
	r.expect("log v1..HEAD", "commits.#", "2")
	r.expect("show", "files.#.path", `["a"]`)
	r.expect("show v1", "subject", "two")
	r.Git("update-ref", "-d", "refs/remotes/origin/main")
	r.expect("state", "upstream.gone", "true")
	r.expect("refs", "branches.1.upstream.gone", "true")
}

func TestGitStateNamesTheOperation(t *testing.T) {
	r := twoCommits(t)
	r.Git("switch", "-c", "side", "HEAD~")
	r.Commit("side", "a", "other\n")
	for _, command := range []string{"merge main", "rebase main", "rebase --apply main", "cherry-pick main", "revert main"} {
		args := strings.Fields(command)
		r.Try(args...)
		r.expect("state", "operation", args[0], "files", `[{"path":"a","conflict":"both modified"}]`)
		r.Git(args[0], "--abort")
	}
	r.expect("state", "operation", "")
}

func TestGitReadsFromInsideAHook(t *testing.T) {
	r, other := twoCommits(t), twoCommits(t)
	r.Git("worktree", "add", "linked")
	r.Script(".git/hooks/pre-commit", fmt.Sprintf("dshkit git state --json >'%s' && dshkit git state --json -C '%s' >'%s'", r.Path("own"), other.Dir, r.Path("other")))
	r.At("linked").Commit("three", "c", "1\n")
	own, far := gjson.Parse(r.Read("own")), gjson.Parse(r.Read("other"))
	if own.Get("files.0.staged").Str != "added" || far.Get("root").Str != other.Dir || !far.Get("clean").Bool() {
		t.Errorf("the hook saw %s and %s", own, far)
	}
}

func TestGitReadingRunsWritesAndLeaksNothing(t *testing.T) {
	const url = "https://me:hunter2-secret@git.invalid/x.git"
	r := twoCommits(t)
	r.Commit("from "+url, ".gitattributes", "* filter=x diff=x\n", "urls", "first\n"+url+"\n")
	r.Write("a", "kept\n")
	r.Git("stash", "-m", url)
	r.Git("remote", "add", "origin", url)
	r.Git("remote", "add", "token", "https://hunter2-secret@git.invalid/x.git")
	program := r.Script(".git/hooks/post-index-change", "touch .git/ran")
	for _, key := range []string{"core.fsmonitor", "core.pager", "filter.x.clean", "filter.x.smudge", "diff.external", "diff.x.textconv"} {
		r.Git("config", key, program)
	}
	if err := os.Chtimes(r.Path("a"), time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	index := r.Read(".git/index")
	for _, command := range []string{"state", "log", "show", "refs"} {
		if out := r.text(0, command) + r.text(0, command, "--json") + r.text(0, command, "--color=always"); strings.Contains(out, "hunter2") || !strings.Contains(out, "git.invalid") {
			t.Errorf("%s printed:\n%s", command, out)
		}
	}
	if r.Exists(".git/ran") || r.Read(".git/index") != index {
		t.Errorf("a program ran: %v; the index changed: %v", r.Exists(".git/ran"), r.Read(".git/index") != index)
	}
}

func TestGitReadingRefusesBadInput(t *testing.T) {
	r := twoCommits(t)
	for _, command := range []string{"log nothing", "log main..nothing", "log a", "show HEAD:a", "show HEAD~9", "show main~..main", "show " + strings.Repeat("1", 40), "show -- --output=written", "show -- --all"} {
		r.expect(command, "error.code", "not_found")
	}
	for _, command := range []string{"log -n 0", "log main main", "log --output=written", "show a b", "state extra"} {
		r.expect(command, "error.code", "usage")
	}
	if r.text(2, "log", "- --output=written"); r.Exists("written") {
		t.Error("a revision was taken for an option")
	}
	r.Git("update-ref", "refs/heads/--all", "HEAD~")
	r.expect("show -- --all", "subject", "one")

	for _, command := range []string{"state", "log", "show", "refs"} {
		gitReader{r.At(t.TempDir()), t}.expect(command, "error.code", "no_repository")
	}
	r.Vars = r.Vars.With("PATH=" + t.TempDir())
	if out := r.text(7, "log", "--json"); gjson.Get(out, "error.code").Str != "no_git" {
		t.Errorf("without git: %s", out)
	}
}
