package git

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
)

// Worktrees are the checkouts that tasks have been given of one repository.
type Worktrees struct {
	Repo *gitexec.Repo
	Home string
	Vars core.Vars
	Emit func(agent.Event) // hears warnings
}

// TaskWorktree is one of them as it stands now.
type TaskWorktree struct {
	ID string `json:"id"`
	agent.Worktree
	SessionID   *string   `json:"sessionId"`
	Task        string    `json:"task"` // its first line
	Created     time.Time `json:"created"`
	InUse       bool      `json:"inUse"`
	Missing     bool      `json:"missing"`     // its folder is gone
	Uncommitted *int      `json:"uncommitted"` // how many files; nil if that cannot be told
}

// List gives them oldest first. It brings the commits of killed runs to their branches.
func (w Worktrees) List(ctx context.Context) []TaskWorktree {
	checkouts := w.checkouts()
	found := make([]TaskWorktree, len(checkouts))
	var mu sync.Mutex
	emit := func(event agent.Event) { mu.Lock(); defer mu.Unlock(); w.Emit(event) }
	var group errgroup.Group
	group.SetLimit(8)
	for i, c := range checkouts {
		group.Go(func() error { found[i] = c.describe(ctx, emit); return nil })
	}
	_ = group.Wait() // none fails
	slices.SortStableFunc(found, func(a, b TaskWorktree) int { return a.Created.Compare(b.Created) })
	return found
}

func (w Worktrees) checkouts() (found []*checkout) {
	entries, _ := os.ReadDir(worktreesIn(w.Home)) // absent before the first
	for _, entry := range entries {
		if c := newCheckout(w.Repo, w.Home, w.Vars, entry.Name()); c.load() == nil && c.CommonDir == w.Repo.CommonDir {
			found = append(found, c)
		}
	}
	return found
}

func (c *checkout) describe(ctx context.Context, emit func(agent.Event)) TaskWorktree {
	defer c.lock.Close()
	found := TaskWorktree{ID: c.id, Worktree: c.Worktree, Task: c.Task, Created: c.Created}
	if c.SessionID != "" {
		found.SessionID = &c.SessionID
	}
	found.InUse = !c.claim(ctx)
	if found.Missing = c.missing() && !found.InUse; !found.Missing && !found.InUse {
		if err := c.settle(ctx, emit); err != nil {
			emit(agent.Warned{Message: err.Error()})
		}
		if files, err := c.uncommitted(ctx); err == nil {
			found.Uncommitted = &files
		}
	}
	found.Commits, _ = c.count(ctx, c.Base+".."+c.ref()) // none if the branch is gone
	return found
}

// claim waits for as long as another listing may hold the lock, and not for a run.
func (c *checkout) claim(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	free, _ := c.lock.TryLockContext(ctx, lockRetry)
	return free
}

// Remove removes a worktree unless work would be lost, and its branch unless that has commits which are not merged.
func (w Worktrees) Remove(ctx context.Context, id string) (keptBranch bool, err error) {
	c := newCheckout(w.Repo, w.Home, w.Vars, id)
	defer c.lock.Close()
	if !c.claim(ctx) {
		return false, core.Errorf(core.Locked, "a run is working in the worktree %s", id).WithHint("try again when it has ended")
	}
	if err := c.load(); err != nil {
		return false, err
	}
	if !c.missing() {
		if err := c.settle(ctx, w.Emit); err != nil {
			return false, err
		}
		if err := c.checkSaved(ctx); err != nil {
			return false, err
		}
	}
	return c.discard(ctx)
}

// checkSaved refuses a checkout that holds what no branch does.
func (c *checkout) checkSaved(ctx context.Context) error {
	files, err := c.uncommitted(ctx)
	if err != nil {
		return err
	}
	linked := *c.main
	linked.GitDir = c.GitDir
	adrift, err := c.count(ctx, "worktrees/"+filepath.Base(c.GitDir)+"/HEAD", "--not", "--branches", "--tags", "--remotes", "--")
	switch operation := ReadOperation(&linked); {
	case files > 0:
		return c.refusal("has uncommitted changes to " + core.Counted(files, "file"))
	case operation != "":
		return c.refusal("is in the middle of a " + string(operation))
	case adrift > 0:
		return c.refusal("has " + core.Counted(adrift, "commit") + " on no branch")
	case exists(c.GitDir, "locked"):
		return c.refusal("is locked with `git worktree lock`")
	case err != nil:
		return err
	}
	return c.checkSubmodulesSaved(ctx)
}

func (c *checkout) refusal(reason string) error {
	return core.Errorf(core.Rejected, "the worktree %s %s", c.id, reason).WithHint("nothing was removed; see to it in %s", c.Path)
}

func (c *checkout) uncommitted(ctx context.Context) (int, error) {
	repo, err := c.open(ctx)
	if err != nil {
		return 0, err
	}
	status, err := repo.Read(ctx, "status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
	return bytes.Count(status, []byte("\n")), err
}
