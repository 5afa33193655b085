// Package gitexec is the one way to run the git binary: unattended, on the
// repository that was asked for, and with no credential in its errors. Start with Open and Repo.Run.
package gitexec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/proc"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

// Repo is a repository as seen from one of its checkouts. Its paths are
// absolute and free of links. It is safe for concurrent use.
type Repo struct {
	Root      string // the top of the checkout, or GitDir if Bare
	GitDir    string // holds this checkout's HEAD and index
	CommonDir string // holds what all checkouts share
	Prefix    string // the opened folder below Root, such as "src/"; empty at the top
	Bare      bool   // there are no working files here

	vars    core.Vars
	secrets func() *redact.Redactor
}

// Call is one run of git.
type Call struct {
	Args  []string // without "git"
	Dir   string   // relative to Root, or absolute
	Stdin []byte
	Env   []string // NAME=value pairs, which win over all others
	Inert bool     // start no hook, filter, driver or signer that is configured, and take no optional lock

	// Ends, if set, keeps only so many bytes from the start and from the end of each stream.
	// Without it, more than maxOutput bytes stop git, and are an error.
	Ends int
}

// Output is what git printed, byte for byte. Pass it through Redact before showing or storing it.
type Output struct {
	ExitCode       int
	Stdout, Stderr []byte
}

// At saves the process that Open starts, for a caller that only runs calls and needs
// none of the paths. Root is dir, and the first call finds out if it is in a repository.
func At(dir string, vars core.Vars) *Repo {
	secrets := func() *redact.Redactor { return redact.New(vars, tree.ProjectRoot(dir)) }
	return &Repo{Root: dir, vars: unattended(vars), secrets: sync.OnceValue(secrets)}
}

// Open finds the repository that holds dir. Variables that point git elsewhere, as inside a hook, are dropped.
func Open(ctx context.Context, dir string, vars core.Vars) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	r := At(dir, vars)
	args := []string{"rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--is-inside-work-tree", "--show-prefix", "--show-toplevel"}
	out, err := r.Run(ctx, Call{Args: args})
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSuffix(string(out.Stdout), "\n"), "\n")
	switch {
	case strings.HasPrefix(lines[0], "--"): // an option that git does not know is echoed
		return nil, core.Errorf(core.NoGit, "the installed git is too old").WithHint("install git 2.31 or later")
	case len(lines) >= 3 && lines[2] == "false":
		r.Root, r.Bare = filepath.Clean(lines[0]), true
	case len(lines) == 5 && out.ExitCode == 0:
		r.Root, r.Prefix = filepath.Clean(lines[4]), lines[3]
	case out.ExitCode == 0:
		return nil, core.Errorf(core.Usage, "the path %q has a line break", dir).WithHint("rename the folder")
	default:
		return nil, r.Failure(args, out)
	}
	r.GitDir, r.CommonDir = filepath.Clean(lines[0]), filepath.Clean(lines[1])
	return r, nil
}

// WithGitDir is the same working files under another git directory, which shares nothing.
func (r *Repo) WithGitDir(dir string) *Repo {
	other := *r
	other.GitDir, other.CommonDir, other.vars = dir, dir, r.vars.With("GIT_DIR="+dir, "GIT_WORK_TREE="+r.Root)
	return &other
}

// WithSettings is the same repository, with settings that win over those of its files.
func (r *Repo) WithSettings(settings ...Setting) *Repo {
	other := *r
	other.vars = r.vars.With(asVariables(r.vars, settings)...)
	return &other
}

// NeedCheckout is an error if the repository has no working files.
func (r *Repo) NeedCheckout() error {
	if r.Bare {
		return core.Errorf(core.NoRepository, "%s has no working files", r.Root).WithHint("name a checkout with -C DIR")
	}
	return nil
}

// Relative spells an absolute path as git does, from Root and with slashes, and reports whether it lies there.
func (r *Repo) Relative(abs string) (name string, inside bool) {
	name, err := filepath.Rel(r.Root, abs)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// Read runs an inert call at Root and returns its stdout. A non-zero exit is an error.
func (r *Repo) Read(ctx context.Context, args ...string) ([]byte, error) {
	return r.Output(ctx, Call{Args: args, Inert: true})
}

// Output is Run for a call that has to succeed. It returns stdout.
func (r *Repo) Output(ctx context.Context, call Call) ([]byte, error) {
	out, err := r.Run(ctx, call)
	if err != nil {
		return nil, err
	}
	if out.ExitCode != 0 {
		return nil, r.Failure(call.Args, out)
	}
	return out.Stdout, nil
}

// Run runs git with no terminal, editor, pager or prompt. A non-zero exit is no
// error. If ctx ends first, git is stopped and what it printed comes with the error.
func (r *Repo) Run(ctx context.Context, call Call) (Output, error) {
	if call.Inert {
		var err error
		if call, err = r.disarm(ctx, call); err != nil {
			return Output{}, err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	tooMuch := func() {
		name, _ := subcommand(call.Args)
		stop(core.Errorf(core.TooLarge, "git %s printed more than %d GiB", name, maxOutput>>30).WithHint("ask for less at once"))
	}
	stdout, stderr := capture{ends: call.Ends, tooMuch: tooMuch}, capture{ends: call.Ends, tooMuch: tooMuch}
	command := proc.Command{
		Args: append([]string{"git"}, call.Args...), Dir: r.dir(call),
		Env: r.vars.With(call.Env...), Stdout: &stdout, Stderr: &stderr,
	}
	if call.Stdin != nil {
		command.Stdin = bytes.NewReader(call.Stdin)
	}
	exit, err := proc.Run(ctx, command)
	if errors.Is(err, exec.ErrNotFound) {
		err = core.Errorf(core.NoGit, "git is not in PATH").WithHint("install git 2.31 or later")
	} else if stdout.over || stderr.over {
		err = context.Cause(ctx)
	}
	return Output{ExitCode: exit.Code, Stdout: stdout.bytes(), Stderr: stderr.bytes()}, err
}

func (r *Repo) dir(call Call) string { return core.Resolve(r.Root, cmp.Or(call.Dir, ".")) }

// Failure is the error for a call that exited with a non-zero status.
func (r *Repo) Failure(args []string, out Output) *core.Error {
	if bytes.HasPrefix(out.Stderr, []byte("fatal: not a git repository (or any")) {
		return core.Errorf(core.NoRepository, "%s is not in a git repository", r.Root).WithHint("name one with -C DIR, or make one with `git init`")
	}
	said := cmp.Or(string(bytes.TrimSpace(out.Stderr)), string(bytes.TrimSpace(out.Stdout)), fmt.Sprint("exit status ", out.ExitCode))
	name, _ := subcommand(args)
	failure := core.Errorf(core.GitFailed, "git %s failed: %s", name, r.Redact(strings.TrimPrefix(said, "fatal: ")))
	if strings.Contains(said, "No space left on device") || strings.Contains(said, "unable to write") { // git often leaves out the cause
		failure.Code, failure.Hint = core.IO, "check the free space, and that you may write to the repository"
	}
	return failure
}

// subcommand finds it among args, and gives the index of the word after it.
func subcommand(args []string) (name string, next int) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-c", arg == "-C", arg == "--git-dir", arg == "--work-tree":
			i++
		case !strings.HasPrefix(arg, "-"):
			return arg, i + 1
		}
	}
	return "", len(args)
}
