package proposal

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// maxHashed is the size past which a file is known by its length and time.
const maxHashed = 16 << 20

// premises are digests of what a proposal's steps depend on, by a name for people.
type premises map[string]string

func (p premises) changedIn(now premises) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return p[name] == now[name] })
}

// A probe writes out one premise.
type probe func(ctx context.Context, to io.Writer) error

// A survey collects the probes that some steps call for.
type survey struct {
	repo    *gitexec.Repo
	probes  map[string]probe
	hooks   []string
	outputs []string // of dshkit itself, and so no premise
}

// readPremises also names the hooks that are installed. Steps that only read depend on nothing.
func readPremises(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict, outputs []string) (premises, []string, error) {
	s := &survey{repo: repo, probes: map[string]probe{}, outputs: outputs}
	for i, step := range steps {
		if step.Risk > policy.Safe {
			s.probes["git's configuration"], s.probes["the hooks"] = s.config(steps), s.hookFiles
			var err error
			if step.Command, err = policy.SpelledOut(ctx, repo, step.Command); err != nil {
				return nil, nil, err
			}
			s.add(i+1, needsOf(step))
		}
	}
	var mu sync.Mutex
	found := premises{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for name, write := range s.probes {
		group.Go(func() error {
			digest := sha256.New()
			err := write(ctx, digest)
			mu.Lock()
			defer mu.Unlock()
			found[strings.ToValidUTF8(name, "?")] = fmt.Sprintf("%x", digest.Sum(nil))
			return err
		})
	}
	err := group.Wait()
	return found, s.hooks, err
}

func (s *survey) add(step int, n needs) {
	if n.head {
		s.probes["HEAD"] = s.git("rev-parse", "--verify", "--quiet", "HEAD")
		s.probes["the current branch"] = s.git("symbolic-ref", "--quiet", "HEAD")
		s.probes["the operation under way"] = s.files(s.repo.GitDir,
			"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer/todo", "rebase-merge/git-rebase-todo", "rebase-merge/done", "rebase-apply/next")
	}
	for _, word := range n.revisions {
		for _, revision := range revisionsIn(word) {
			s.probes[revision] = s.git("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
		}
	}
	for _, folder := range n.refs {
		s.probes[folder+"/*"] = s.git("for-each-ref", folder)
	}
	if n.stashes {
		s.probes["the stashes"] = s.git("rev-list", "--walk-reflogs", "refs/stash", "--")
	}
	for _, path := range n.inputs {
		s.probes["the file "+path] = s.files(s.repo.Root, path)
	}
	if n.staged {
		s.probes[fmt.Sprint("what is staged for step ", step)] = s.git(append([]string{"diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--"}, n.paths...)...)
	}
	if n.modified || n.untracked || n.ignored {
		s.probes[fmt.Sprint("the files of step ", step)] = s.workingFiles(n)
	}
	if n.landing != "" {
		s.probes[fmt.Sprint("the untracked files in the way of step ", step)] = s.inTheWay(n.landing)
	}
}

// git counts a failure as an answer: that a branch does not exist is a premise too.
func (s *survey) git(args ...string) probe {
	return func(ctx context.Context, to io.Writer) error {
		out, err := s.repo.Run(ctx, gitexec.Call{Args: args, Inert: true})
		_, _ = fmt.Fprintf(to, "%d %s", out.ExitCode, out.Stdout)
		return err
	}
}

func (s *survey) files(dir string, names ...string) probe {
	return func(_ context.Context, to io.Writer) error {
		for _, name := range names {
			describeFile(to, filepath.Join(dir, name), maxHashed)
		}
		return nil
	}
}

func (s *survey) workingFiles(n needs) probe {
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"}
	if n.untracked || n.ignored {
		args = append(args, "--untracked-files=all")
	}
	if n.ignored {
		args = append(args, "--ignored")
	}
	return func(ctx context.Context, to io.Writer) error {
		out, err := s.repo.Read(ctx, slices.Concat(args, []string{"--"}, n.paths)...)
		for _, entry := range gitexec.Records(out) {
			kind, path := entry[1], filepath.Join(s.repo.Root, entry[3:])
			switch {
			case slices.Contains(s.outputs, path):
			case kind == '!':
				describeFile(to, path, 0) // there may be gigabytes of them
			case kind == '?' && n.untracked, kind != '?' && kind != ' ' && n.modified:
				if isFolder := describeFile(to, path, maxHashed); isFolder { // a submodule
					_ = s.git("-C", path, "rev-parse", "HEAD")(ctx, to)
				}
			}
		}
		return err
	}
}

// inTheWay looks at the paths that a commit has and the index lacks.
func (s *survey) inTheWay(commit string) probe {
	return func(ctx context.Context, to io.Writer) error {
		args := []string{"diff-index", "--cached", "--name-only", "-z", "--diff-filter=D", "--end-of-options", commit, "--"}
		out, err := s.repo.Run(ctx, gitexec.Call{Args: args, Inert: true}) // an earlier step may be about to make the commit
		if err != nil {
			return err
		}
		return s.files(s.repo.Root, gitexec.Records(out.Stdout)...)(ctx, to)
	}
}

// config is read as the steps will see it, not as an inert call does.
func (s *survey) config(steps []policy.Verdict) probe {
	return func(ctx context.Context, to io.Writer) error {
		settings, err := s.repo.Settings(ctx)
		if err != nil {
			return err
		}
		var branch gitexec.Output
		if slices.ContainsFunc(steps, followsUpstream) {
			branch, err = s.repo.Run(ctx, gitexec.Call{Args: []string{"symbolic-ref", "--quiet", "--short", "HEAD"}})
		}
		for _, setting := range settings {
			if slices.ContainsFunc(steps, func(step policy.Verdict) bool {
				return bearsOn(setting.Key, step, strings.TrimSpace(string(branch.Stdout)))
			}) {
				_, _ = fmt.Fprintf(to, "%q", setting)
			}
		}
		return err
	}
}

// bearsOn is true of every key of git's configuration but those known not to matter to step.
func bearsOn(key string, step policy.Verdict, branch string) bool {
	switch section, rest, _ := strings.Cut(key, "."); section {
	case "advice", "alias", "color", "column", "gui", "pager", "safe":
		return false
	case "remote", "url", "http", "credential", "fetch", "pull", "push":
		return step.Remote || step.Subcommand == "remote"
	case "branch":
		last := strings.LastIndexByte(rest, '.')
		return last < 0 || slices.Contains(step.Args, rest[:last]) || rest[:last] == branch && followsUpstream(step)
	}
	return true
}

func followsUpstream(step policy.Verdict) bool {
	return step.Remote || step.Subcommand == "merge" || step.Subcommand == "rebase"
}

func (s *survey) hookFiles(ctx context.Context, to io.Writer) error {
	dir, err := s.repo.HooksDir(ctx)
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // git runs none from a folder that it cannot find
	for _, entry := range entries {
		path, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
		if err != nil || strings.HasSuffix(entry.Name(), ".sample") {
			continue
		}
		_, _ = io.WriteString(to, entry.Name())
		describeFile(to, path, maxHashed)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			s.hooks = append(s.hooks, entry.Name())
		}
	}
	return nil
}

// describeFile writes what tells one version of a file from another: up to limit bytes, its content.
func describeFile(to io.Writer, path string, limit int64) (isFolder bool) {
	info, err := os.Lstat(path)
	if err != nil {
		_, _ = fmt.Fprintf(to, "%q is absent\n", path)
		return false
	}
	_, _ = fmt.Fprintf(to, "%q %v\n", path, info.Mode()&(fs.ModeType|0o100))
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(path)
		_, _ = fmt.Fprintf(to, "%q\n", target)
	case !info.Mode().IsRegular():
	case info.Size() > limit:
		_, _ = fmt.Fprintln(to, info.Size(), info.ModTime().UnixNano())
	default:
		data, err := os.ReadFile(path)
		_, _ = fmt.Fprintln(to, sha256.Sum256(data), err)
	}
	return info.IsDir()
}
