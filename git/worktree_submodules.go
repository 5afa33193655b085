package git

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// eachSubmodule visits those that are checked out, outermost first, with the commit that the repository above names.
func (c *checkout) eachSubmodule(ctx context.Context, repo *gitexec.Repo, visit func(sub *gitexec.Repo, commit string) error) error {
	if !exists(repo.Root, ".gitmodules") {
		return nil
	}
	index, err := repo.Read(ctx, "ls-files", "--stage", "-z")
	for entry := range strings.SplitSeq(string(index), "\x00") {
		facts, path, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(facts, "160000 ") || !exists(repo.Root, path+"/.git") {
			continue
		}
		sub, err := gitexec.Open(ctx, filepath.Join(repo.Root, path), c.vars)
		if err == nil {
			err = visit(sub, strings.Fields(facts)[1])
		}
		if err == nil {
			err = c.eachSubmodule(ctx, sub, visit)
		}
		if err != nil {
			return fmt.Errorf("submodule %s: %w", path, err)
		}
	}
	return err
}

// resetSubmodules cleans the copies of submodules, which are as the user has them.
func (c *checkout) resetSubmodules(ctx context.Context, repo *gitexec.Repo) error {
	return c.eachSubmodule(ctx, repo, func(sub *gitexec.Repo, commit string) error {
		if _, err := sub.Read(ctx, "update-ref", "--no-deref", "HEAD", commit); err != nil {
			return core.AsError(err).WithHint("fetch that commit in your own checkout")
		}
		if err := checkOutHead(ctx, sub); err != nil {
			return err
		}
		_, err := sub.Read(ctx, "clean", "-fd")
		return err
	})
}

// checkSubmodulesSaved refuses commits that only a submodule's copy has.
func (c *checkout) checkSubmodulesSaved(ctx context.Context) error {
	repo, err := c.open(ctx)
	if err != nil {
		return err
	}
	return c.eachSubmodule(ctx, repo, func(sub *gitexec.Repo, _ string) error {
		tips, err := sub.Read(ctx, "rev-parse", "HEAD", "--branches")
		if err != nil {
			return err
		}
		original := c.main.Root + strings.TrimPrefix(sub.Root, c.Path)
		found, err := c.main.Output(ctx, gitexec.Call{Args: []string{"cat-file", "--batch-check"}, Dir: original, Stdin: tips, Inert: true})
		if strings.Contains(string(found), " missing") {
			return c.refusal("has commits here that your own checkout lacks")
		}
		return err
	})
}
