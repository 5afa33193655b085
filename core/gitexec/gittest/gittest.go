// Package gittest makes real git repositories for tests, out of reach of the user's configuration.
package gittest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// Repo is a repository in a temporary folder. Its methods end the test if they fail.
type Repo struct {
	Dir  string
	Vars core.Vars // a private HOME, whose .gitconfig holds an identity
	t    testing.TB
}

// New makes a repository on the unborn branch main. The options go to `git init`.
func New(t testing.TB, options ...string) *Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	home := &Repo{Dir: tempDir(t), t: t}
	home.Write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	home.Vars = core.Vars{"PATH=" + os.Getenv("PATH"), "HOME=" + home.Dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true"}
	r := home.At(tempDir(t))
	r.Git(append([]string{"init", "-q", "--template="}, options...)...)
	return r
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// At is another folder, such as a linked worktree or a submodule, with the same HOME.
func (r *Repo) At(dir string) *Repo { return &Repo{Dir: r.Path(dir), Vars: r.Vars, t: r.t} }

// Path resolves a name against Dir.
func (r *Repo) Path(name string) string { return core.Resolve(r.Dir, name) }

// Open opens the repository as dshkit does.
func (r *Repo) Open() *gitexec.Repo {
	r.t.Helper()
	repo, err := gitexec.Open(r.t.Context(), r.Dir, r.Vars)
	r.check(err)
	return repo
}

// Git runs plain git and returns its stdout without the final newlines.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	stdout, status, stderr := r.run(args)
	if status != 0 {
		r.t.Fatalf("git %q: exit status %d\n%s\n%s", args, status, stdout, stderr)
	}
	return stdout
}

// Try is Git for a command that may fail, such as a merge with conflicts.
func (r *Repo) Try(args ...string) (stdout string, status int) {
	r.t.Helper()
	stdout, status, _ = r.run(args)
	return stdout, status
}

func (r *Repo) run(args []string) (stdout string, status int, stderr string) {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.Dir, r.Vars
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, stderr, err = exit.ExitCode(), string(exit.Stderr), nil
	}
	r.check(err)
	return strings.TrimRight(string(out), "\n"), status, stderr
}

// Write writes a file, and the folders that lead to it.
func (r *Repo) Write(name, content string) {
	r.t.Helper()
	r.check(os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	r.check(os.WriteFile(r.Path(name), []byte(content), 0o644))
}

// Script writes an executable shell script, such as ".git/hooks/pre-commit", and returns its path.
func (r *Repo) Script(name, body string) string {
	r.t.Helper()
	r.Write(name, "#!/bin/sh\n"+body+"\n")
	r.check(os.Chmod(r.Path(name), 0o755))
	return r.Path(name)
}

// Read returns a file's content.
func (r *Repo) Read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.Path(name))
	r.check(err)
	return string(data)
}

// Exists reports whether anything has that name.
func (r *Repo) Exists(name string) bool {
	_, err := os.Lstat(r.Path(name))
	return err == nil
}

// Commit writes files, given as name, content, name, content…, commits all that changed, and returns the commit's id.
func (r *Repo) Commit(message string, files ...string) string {
	r.t.Helper()
	for i := 0; i < len(files); i += 2 {
		r.Write(files[i], files[i+1])
	}
	r.Git("add", "-A")
	r.Git("commit", "-q", "--allow-empty", "-m", message)
	return r.Git("rev-parse", "HEAD")
}

// Remote makes a bare repository, adds it as origin, and pushes the current branch there as its upstream.
func (r *Repo) Remote() *Repo {
	r.t.Helper()
	remote := r.At(tempDir(r.t))
	remote.Git("init", "-q", "--bare", "--template=", "--object-format="+r.Git("rev-parse", "--show-object-format"))
	r.Git("remote", "add", "origin", remote.Dir)
	r.Git("push", "-q", "-u", "origin", "HEAD")
	return remote
}

// Clone clones the repository into a new folder. The options go to `git clone`.
func (r *Repo) Clone(options ...string) *Repo {
	r.t.Helper()
	clone := r.At(tempDir(r.t))
	clone.Git(append([]string{"clone", "-q", "--template=", "file://" + filepath.ToSlash(r.Dir), "."}, options...)...)
	return clone
}

func (r *Repo) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
