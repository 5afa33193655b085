package change

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/tree"
)

// copiedRepo is the git directory of one checkout in a private copy. It is
// always a plain .git folder, also for a linked worktree or a submodule.
type copiedRepo struct {
	original tree.Repo
	gitDir   string
}

func (c *copier) planRepo(ctx context.Context, root, gitDir string) error {
	repo, ok := tree.RepoAt(root)
	info, _ := lstat(repo.GitDir)
	if !ok || info == nil { // a broken .git is no repository here either
		return nil
	}
	c.repos = append(c.repos, copiedRepo{original: repo, gitDir: gitDir})
	c.folders = append(c.folders, copyItem{to: gitDir, mode: info.Mode(), mtime: info.ModTime()})
	if repo.CommonDir != repo.GitDir {
		if exists(filepath.Join(repo.CommonDir, "reftable")) {
			return core.Errorf(core.Usage, "%s is a linked worktree of a repository that uses reftable", root).
				WithHint("work in the main checkout, or in a clone")
		}
		common := []string{"config", "refs", "packed-refs", "shallow", "hooks", "info/exclude", "info/attributes", "logs/refs"}
		if err := c.planGitFiles(ctx, repo.CommonDir, gitDir, common); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(repo.GitDir)
	if err != nil {
		return err
	}
	// These are borrowed, belong to other checkouts, or tie this one to the original.
	leftOut := []string{"objects", "lfs", "worktrees", "modules", "commondir", "gitdir", "locked"}
	var own []string
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(leftOut, name) && !strings.HasSuffix(name, ".lock") {
			own = append(own, name)
		}
	}
	return c.planGitFiles(ctx, repo.GitDir, gitDir, own)
}

// planGitFiles follows links, which would otherwise let the copy move the original's refs.
func (c *copier) planGitFiles(ctx context.Context, from, to string, names []string) error {
	for _, name := range names {
		source := tree.Resolve(filepath.Join(from, name))
		info, err := lstat(source)
		if info != nil {
			target := filepath.Join(to, name)
			if parent := filepath.Dir(target); parent != to {
				c.folders = append(c.folders, copyItem{to: parent, mode: core.PrivateDir})
			}
			err = c.plan(ctx, source, target, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// detach points the copied git directory at the original's objects and at its own working tree.
func (r copiedRepo) detach() error {
	info := filepath.Join(r.gitDir, "objects", "info")
	objects := filepath.ToSlash(filepath.Join(r.original.CommonDir, "objects")) + "\n"
	err := errors.Join(os.MkdirAll(info, core.PrivateDir), os.WriteFile(filepath.Join(info, "alternates"), []byte(objects), core.PrivateFile))
	for _, name := range []string{"config", "config.worktree"} {
		name = filepath.Join(r.gitDir, name)
		settings, errRead := os.ReadFile(name)
		moved := r.original.GitDir != filepath.Join(r.original.Root, ".git")
		if errRead == nil && (moved || bytes.Contains(bytes.ToLower(settings), []byte("worktree"))) {
			err = errors.Join(err, core.WriteFile(name, core.PrivateFile, append(withoutWorktree(settings), "\n[core]\n\tbare = false\n\tworktree = ..\n"...)))
		}
	}
	return err
}

// withoutWorktree drops core.worktree: the last value of a setting counts, but git cannot replace one that has several.
func withoutWorktree(settings []byte) (kept []byte) {
	for line := range bytes.Lines(settings) {
		if key, _, _ := bytes.Cut(line, []byte("=")); !bytes.EqualFold(bytes.TrimSpace(key), []byte("worktree")) {
			kept = append(kept, line...)
		}
	}
	return kept
}
