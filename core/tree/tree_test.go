package tree_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/tree"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// project is a folder, and beside it the home of its user.
type project struct {
	dir  string
	vars core.Vars
}

func newProject(t *testing.T, script string) project {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	home := t.TempDir()
	p := project{dir: home, vars: core.Vars{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test",
		"GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_EMAIL=test@example.com",
	}}
	p.sh(t, "mkdir '项 目'")
	p = p.in("项 目")
	p.sh(t, `mk() { for f; do mkdir -p -- "$(dirname -- "$f")"; : >"$f"; done; }`+"\n"+script)
	return p
}

func (p project) in(rel string) project { return project{filepath.Join(p.dir, rel), p.vars} }

func (p project) sh(t failer, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, p.vars
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (p project) wantFiles(t failer, sub string, want ...string) {
	t.Helper()
	got, err := tree.Open(p.dir, p.vars).Files(context.Background(), sub)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Fatalf("files in %q: %v (-want +got)\n%s", sub, err, diff)
	}
}

func (p project) wantWhatGitLists(t failer) {
	t.Helper()
	listed := strings.Split(p.sh(t, "git ls-files -coz --exclude-standard"), "\x00")
	slices.Sort(listed)
	p.wantFiles(t, ".", listed[1:]...)
}

func TestAgreesWithGit(t *testing.T) {
	const tracked = `mk a.log b.log build/kept build/new $(seq -f many/%g.log 200); printf '*.log\nbuild\n' >.gitignore; git add -f a.log build/kept many; `
	for name, c := range map[string]struct{ script, workspace string }{
		"patterns": {script: `git init -q; mk a.go b.go 1.c x.c x/x/y d 'c++' '#h' '!b' 'sp ' '{a,b}' e/f/g e/keep ]; ln -s x l
			printf '%s\n' '[!a].go' '[[:digit:]].c' '**/x/y' 'd/**' 'c++' '\#h' '\!b' 'sp\ ' '{a,b}  ' 'e/*' '!e/keep' '!e/f/g' l/ '[]]' '[' 'a\' >.gitignore`},
		"as editors save it": {script: `git init -q; mk a b 文 c; printf '\357\273\277a\r\n\r\nb\r\n文' >.gitignore`},
		"order of sources": {script: `git init -q; mk a b c s/c; mkdir -p ~/.config/git; printf 'a\nb\nc' >~/.config/git/ignore
			echo '!b' >.git/info/exclude; echo '!c' >s/.gitignore`},
		"excludesFile": {script: `git init -q; mk a b; echo a >~/one; git config --global core.excludesFile '~/one'`},
		"included settings": {script: `git init -q; mk a b; echo a >~/one; echo b >~/two; printf '[core]\nexcludesfile=~/one' >~/1; printf '[core]\nexcludesfile=~/two' >~/2
			printf '[include]\npath=1\n[includeIf "gitdir:~/项 目/"]\npath=2\n[includeIf "gitdir:other/"]\npath=1\n' >~/.gitconfig`},
		"ignoreCase":        {script: `git init -q; git config core.ignoreCase true; mk A.LOG B.log c; echo '*.log' >.gitignore; git add -f B.log`},
		"tracked":           {script: "git init -q; " + tracked},
		"intent to add":     {script: "git init -q; " + tracked + "git add -fN b.log"},
		"index version 4":   {script: "git init -q; " + tracked + "git update-index --index-version 4"},
		"SHA-256":           {script: "git init -q --object-format=sha256; " + tracked},
		"split index":       {script: "git init -q; git config splitIndex.maxPercentChange 100; " + tracked + "git update-index --split-index; git rm -q --cached a.log 'many/1*'; git add -f b.log"},
		"below the root":    {script: `git init -q; mk s/t/a.log s/t/b s/t/c; printf '*.log\n/s/t/b' >.gitignore`, workspace: "s/t"},
		"no default in git": {script: "git init -q; mk node_modules/a"},
		"linked worktree":   {script: "git init -q; " + tracked + "git commit -qm 1; git worktree add -q w; echo '*.*' >.git/info/exclude; mk w/x.y w/z", workspace: "w"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newProject(t, c.script).in(c.workspace).wantWhatGitLists(t)
		})
	}
}

func TestAnyRulesAgreeWithGit(t *testing.T) {
	p := newProject(t, "git init -q; for d in . s s/s s/ab ab ab/s; do mk $d/a $d/b $d/ba $d/a.b $d/- $d/1; done")
	piece := rapid.SampledFrom([]string{"a", "b", "s", "ab", "*", "*", "?", "/", "/", "/**/", "[a-b]", "[!a]", "[a-]", "[[:digit:]s]", `\a`, ".", " "})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "**/", "!/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), "")
	}).Filter(func(line string) bool {
		// Against its manual, some versions of git let the stars in "a**/b" match a slash.
		return !regexp.MustCompile(`[^/*!]\*\*`).MatchString(line)
	})
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range []string{".gitignore", "s/.gitignore"} {
			if err := os.WriteFile(filepath.Join(p.dir, name), []byte(strings.Join(rapid.SliceOfN(line, 0, 5).Draw(t, name), "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		p.wantWhatGitLists(t)
	})
}

func TestOutsideGit(t *testing.T) {
	p := newProject(t, `mk a a.log node_modules/m/dist/x s/__pycache__/p .venv/v .hg/h target/o; printf '*.log\ndist\n!.venv' >.gitignore
		echo 'Signature: 8a477f597d28d172789f06886806bc55' >target/CACHEDIR.TAG; ln -s . loop; mkfifo pipe s/.gitignore`)
	p.wantFiles(t, "", ".gitignore", ".venv/v", "a", "loop")
	p.wantFiles(t, "node_modules", "node_modules/m/dist/x")
	p.wantFiles(t, "a.log", "a.log")
	p.wantFiles(t, ".hg")
	for _, sub := range []string{"absent", "..", p.dir} {
		if files, err := tree.Open(p.dir, nil).Files(t.Context(), sub); err == nil {
			t.Errorf("%s gave %q", sub, files)
		}
	}
}

func TestNestedRepositoryIsAPlainFolder(t *testing.T) {
	p := newProject(t, "git init -q; echo '*.log' >.gitignore; git init -q n; cd n; mk a b kept.log new.log; echo b >.git/info/exclude; git add kept.log")
	p.wantFiles(t, ".", ".gitignore", "n/a", "n/kept.log")
}

func TestWorkspaceInAnIgnoredFolder(t *testing.T) {
	p := newProject(t, `git init -q; printf '*\n.env' >.gitignore; mk w/x/a w/x/.env w/x/node_modules/m`)
	p.in("w/x").wantFiles(t, ".", "a")
}

func TestStrayGitInASharedFolder(t *testing.T) {
	p := newProject(t, "chmod 1777 .; mkdir .git; echo a >.gitignore; mk w/a w/node_modules/m").in("w")
	p.wantFiles(t, ".", "a")
	if got := tree.ProjectRoot(p.dir); got != p.dir {
		t.Errorf("ProjectRoot = %s", got)
	}
}

func TestIgnored(t *testing.T) {
	p := newProject(t, "git init -q; mk build/kept; printf 'build/\nout/' >.gitignore; git add -f build/kept")
	rules := tree.Open(p.dir, p.vars)
	for path, want := range map[string]bool{
		".": false, "../out/": false, "build/": false, "build/kept": false, "build/new": true, "out": false, "out/": true, "out/not/yet": true, ".git/config": true,
	} {
		if got := rules.Ignored(path, strings.HasSuffix(path, "/")); got != want {
			t.Errorf("Ignored(%q) = %v", path, got)
		}
	}
	if got := tree.ProjectRoot(p.in("build").dir); got != p.dir {
		t.Errorf("ProjectRoot = %s", got)
	}
}

func TestDamagedIndexIsNotFatal(t *testing.T) {
	p := newProject(t, "git init -q; mk a.log b.log c; echo '*.log' >.gitignore; git add -f a.log c; git update-index --index-version 4")
	name := filepath.Join(p.dir, ".git", "index")
	whole, err := os.ReadFile(name)
	for cut := 0; cut < len(whole) && err == nil; cut++ {
		err = os.WriteFile(name, append(whole[:cut:cut], strings.Repeat("\xff", cut%30)...), 0o644)
		if !tree.Open(p.dir, p.vars).Ignored("b.log", false) {
			t.Fatalf("b.log counts as tracked with the index cut at %d", cut)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestIsCassette(t *testing.T) {
	for file, want := range map[[2]string]bool{
		{"a.jsonl", `{"kind":"cassette","version":1}`}: true, {"a.jsonl", "\ufeff" + `{"kind":"cassette"`}: true,
		{"a.json", `{"kind":"cassette"}`}: false, {"a.jsonl", `{"kind":"cassettes"}`}: false,
		{"a.jsonl", `{"format": 1, "kind": "cassette"}`}: true, {"a.jsonl", "<<<<<<< HEAD\r\n" + `{"kind":"cassette"}`}: true,
		{"a.jsonl", `{"kind":"cas`}: true, {"a.jsonl", ""}: false, {"a.jsonl", "{}\n" + `{"kind":"cassette"}`}: false,
		{"a.jsonl", `{"album":"Blue","kind":"cassette"}`}: false, {"a.jsonl", `{"format":1,"of":{"kind":"cassette"}}`}: false,
	} {
		if got := tree.IsCassette(file[0], []byte(file[1])); got != want {
			t.Errorf("IsCassette(%q) = %v", file, got)
		}
	}
}
