package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
	"dshkit/core/tree"
)

// InWorktree runs next on a branch and in a checkout of the task's own, which start
// from base, or from HEAD for "". A later turn of the session goes on in the same ones.
func InWorktree(base string, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		c, err := claimCheckout(ctx, task)
		if err != nil {
			return agent.Result{Model: task.Spec.Model}, cmp.Or(context.Cause(ctx), err)
		}
		defer c.lock.Close()

		result := agent.Result{Model: task.Spec.Model}
		fresh, err := c.prepare(ctx, task, base)
		if err == nil {
			result, err = next(ctx, task.InWorktree(c.main.Root, c.Worktree))
		} else {
			err = cmp.Or(context.Cause(ctx), err)
		}
		var later error
		result.Worktree, later = c.finish(context.WithoutCancel(ctx), task, fresh && result.Change == nil)
		return result, task.AlsoFailed(err, later)
	}
}

// sessionMark lies beside the log of a session that works in a worktree, and outlasts that worktree.
const sessionMark = "worktree"

// HasWorktree reports whether the task's session has worked in a worktree, even one that is now removed.
func HasWorktree(task agent.Task) bool {
	return isMarked(task.Session) || exists(filepath.Join(worktreesIn(task.Grant.Home), worktreeID(task.Session.ID)), recordFile)
}

func isMarked(session agent.Session) bool {
	return session.ID != "" && exists(session.Folder, sessionMark)
}

func (c *checkout) mark(session agent.Session) error {
	if session.ID == "" || isMarked(session) {
		return nil
	}
	return core.WriteFile(filepath.Join(session.Folder, sessionMark), core.PrivateFile, []byte(c.Branch+"\n"))
}

func worktreeID(session string) string {
	sum := sha256.Sum256([]byte(cmp.Or(session, rand.Text())))
	return hex.EncodeToString(sum[:5])
}

func claimCheckout(ctx context.Context, task agent.Task) (*checkout, error) {
	main, err := gitexec.Open(ctx, task.Root, task.Grant.Vars)
	if err != nil {
		return nil, err
	}
	if err := checkFit(main, task.Grant.AddDirs); err != nil {
		return nil, err
	}
	c := newCheckout(main, task.Grant.Home, task.Grant.Vars, worktreeID(task.Session.ID))
	if !exists(c.folder, recordFile) {
		if err := (Worktrees{Repo: main, Home: c.home, Vars: c.vars, Emit: task.Emit}).makeRoom(ctx); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(c.folder, core.PrivateDir); err != nil {
		return nil, err
	}
	_, err = c.lock.TryLockContext(ctx, lockRetry)
	return c, err
}

func checkFit(main *gitexec.Repo, addDirs []string) error {
	if exists(main.CommonDir, "reftable") {
		return core.Errorf(core.Usage, "a task cannot have a worktree of a repository that uses reftable").WithHint("use --hold instead")
	}
	for _, dir := range addDirs {
		if _, inside := main.Relative(tree.Resolve(dir)); inside {
			return core.Errorf(core.Usage, "add-dir names %s, in the checkout that a worktree is to leave untouched", dir).WithHint("leave it out")
		}
	}
	return main.NeedCheckout()
}

// prepare makes the checkout ready for a run, and reports whether it is a new one.
func (c *checkout) prepare(ctx context.Context, task agent.Task, base string) (fresh bool, err error) {
	if err := c.load(); err != nil && !errors.Is(err, os.ErrNotExist) {
		return false, err
	}
	if fresh = c.missing(); fresh {
		title, _, _ := strings.Cut(strings.TrimSpace(task.Redactor().Text(task.Spec.Prompt)), "\n")
		c.SessionID, c.Task, c.Created = task.Session.ID, fmt.Sprintf("%.200s", title), time.Now().Truncate(time.Second)
		err = c.create(ctx, base)
	} else if base != "" {
		err = hasBranch(c.Branch)
	} else {
		err = c.settle(ctx, task.Emit)
	}
	if err != nil {
		return fresh, err
	}
	if !exists(c.Path, c.main.Prefix) {
		return fresh, core.Errorf(core.NotFound, "the folder %s is not on %s", c.main.Prefix, cmp.Or(base, "HEAD")).WithHint("commit it, or run in a folder above it")
	}
	if fresh && base == "" && c.mainHasEdits(ctx) {
		task.Emit(agent.Warned{Message: "the worktree starts from HEAD, without your uncommitted changes"})
	}
	if fresh && isMarked(task.Session) {
		task.Emit(agent.Warned{Message: "the session's worktree was removed, so it goes on in a new one, on " + c.Branch})
	}
	if err := c.mark(task.Session); err != nil {
		return fresh, err
	}
	return fresh, c.separate(ctx)
}

func hasBranch(branch string) error {
	return core.Errorf(core.Usage, "the session already has the branch %s", branch).WithHint("leave out --base")
}

func (c *checkout) mainHasEdits(ctx context.Context) bool {
	status, _ := c.main.Read(ctx, "status", "--porcelain", "--untracked-files=no")
	return len(status) > 0
}

// finish gives nil if the checkout is gone. One that is disposable goes unless git sees work in it.
func (c *checkout) finish(ctx context.Context, task agent.Task, disposable bool) (*agent.Worktree, error) {
	var err error
	if !c.missing() {
		if err = c.settle(ctx, task.Emit); err == nil {
			c.Commits, err = c.count(ctx, c.Base+".."+c.ref())
		}
		if err != nil || !disposable || c.Commits > 0 || c.checkSaved(ctx) != nil {
			return &c.Worktree, err
		}
	}
	if disposable {
		_, err = c.discard(ctx)
	}
	return nil, err
}
