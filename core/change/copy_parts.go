package change

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"dshkit/core/tree"
)

// CopyUnversioned gives dest, a fresh checkout of the project at root, what git has
// not put there, as a private copy has it: all that both ignore, and the submodules.
func CopyUnversioned(ctx context.Context, root, dest string, opts CopyOptions) error {
	c := newCopier(tree.Resolve(root), tree.Resolve(dest), opts)
	if err := c.planUnversioned(ctx, ".", tree.Open(c.dest, opts.Vars)); err != nil {
		return err
	}
	return c.carryOut(ctx)
}

func (c *copier) planUnversioned(ctx context.Context, folder string, destRules *tree.Tree) error {
	infos, err := readFolder(filepath.Join(c.root, folder), 2*maxCopyEntries)
	if err != nil && !errors.Is(err, fs.ErrPermission) { // git has made the folder itself
		return err
	}
	for _, info := range infos {
		rel := path.Join(folder, info.Name())
		from, to := filepath.Join(c.root, rel), filepath.Join(c.dest, rel)
		there, err := lstat(to)
		switch {
		case err != nil, tree.IsVCS(info.Name()), c.leavesOut(from):
		case there == nil:
			// What dest does not ignore, such as a .env on an older commit, would get committed.
			if c.rules.Ignored(rel, info.IsDir()) && destRules.Ignored(rel, info.IsDir()) {
				err = c.plan(ctx, from, to, info)
			}
		case !info.IsDir() || !there.IsDir():
		case exists(filepath.Join(from, ".git")) && isEmpty(to):
			err = c.plan(ctx, from, to, info)
		default:
			err = c.planUnversioned(ctx, rel, destRules)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func isEmpty(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && len(entries) == 0
}

// CopyGitDir makes at dest the .git folder that a private copy of the checkout at root would have.
func CopyGitDir(ctx context.Context, root, dest string) error {
	c := newCopier(root, dest, CopyOptions{})
	if err := c.planRepo(ctx, root, dest); err != nil {
		return err
	}
	return c.carryOut(ctx)
}
