package git

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
)

const (
	maxIdleTime  = 30 * 24 * time.Hour
	maxWorktrees = 1000 // of one repository
)

// makeRoom removes the worktrees that have long been idle and hold no work, and refuses if too many are left.
// Their branches go as in Remove.
func (w Worktrees) makeRoom(ctx context.Context) error {
	left := 0
	for _, c := range w.checkouts() {
		if time.Since(c.lastUsed()) < maxIdleTime {
			left++
		} else if kept, err := w.Remove(ctx, c.id); err != nil {
			left++
			_ = os.Chtimes(c.folder, time.Time{}, time.Now()) // so that not every run looks at it again
		} else if kept {
			w.Emit(agent.Warned{Message: "removed the worktree " + c.id + ", idle for 30 days; its commits stay on " + c.Branch})
		}
	}
	if left >= maxWorktrees {
		return core.Errorf(core.TooLarge, "this repository has %s of tasks, which is the limit", core.Counted(left, "worktree")).
			WithHint("`dshkit git worktrees` lists them, and --remove removes one")
	}
	return nil
}

// lastUsed is when a run, or a git of the user's, last worked in the checkout.
func (c *checkout) lastUsed() (last time.Time) {
	for _, name := range []string{c.folder, filepath.Join(c.GitDir, "index")} {
		if info, err := os.Stat(name); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
