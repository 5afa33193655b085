package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/core/tree"
)

// A checkout is a task's linked worktree. It lies in HOME/worktrees/ID, beside
// its record and a lock that its run holds.
type checkout struct {
	worktreeRecord
	id, home, folder string

	main *gitexec.Repo
	vars core.Vars
	lock *flock.Flock
}

type worktreeRecord struct {
	agent.Worktree
	SessionID string    `json:"sessionId"`
	Task      string    `json:"task"`
	Created   time.Time `json:"created"`
	CommonDir string    `json:"commonDir"`
	GitDir    string    `json:"gitDir"` // its entry in CommonDir
	Ready     bool      `json:"ready"`  // false while it is made or removed
}

const (
	recordFile   = "worktree.json"
	branchPrefix = "dshkit/"
	lockRetry    = 5 * time.Millisecond
)

func worktreesIn(home string) string { return filepath.Join(tree.Resolve(home), "worktrees") }

func newCheckout(main *gitexec.Repo, home string, vars core.Vars, id string) *checkout {
	folder := filepath.Join(worktreesIn(home), id)
	return &checkout{id: id, home: home, folder: folder, main: main, vars: vars, lock: flock.New(filepath.Join(folder, "lock"))}
}

func (c *checkout) ref() string { return "refs/heads/" + branchPrefix + c.id }

func (c *checkout) missing() bool { return !c.Ready || !exists(c.Path, ".") }

func (c *checkout) load() error {
	data, err := os.ReadFile(filepath.Join(c.folder, recordFile))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &c.worktreeRecord, core.LenientJSON())
}

func (c *checkout) save() error {
	data, err := json.Marshal(c.worktreeRecord, core.LenientJSON())
	if err != nil {
		return err
	}
	return core.WriteFile(filepath.Join(c.folder, recordFile), core.PrivateFile, data)
}

// create also takes up the branch that an earlier checkout of the session left.
func (c *checkout) create(ctx context.Context, base string) (err error) {
	if err := c.unlink(ctx); err != nil {
		return err
	}
	c.Branch, c.CommonDir = branchPrefix+c.id, c.main.CommonDir
	c.Path = filepath.Join(c.folder, "checkout", filepath.Base(c.main.Root)) // tools such as npm print the name
	if c.Base, err = readLine(ctx, c.main, "rev-parse", "--verify", "--end-of-options", cmp.Or(base, "HEAD")+"^{commit}"); core.HasCode(err, core.GitFailed) {
		return core.Errorf(core.NotFound, "%s is no commit to start a worktree from", cmp.Or(base, "HEAD")).WithHint("name one with --base, or make a first commit")
	} else if err != nil {
		return err
	}
	start := []string{"-b", c.Branch, c.Path, c.Base}
	if tip := c.tip(ctx); tip != "" {
		if base != "" {
			return hasBranch(c.Branch)
		}
		fork, _ := readLine(ctx, c.main, "merge-base", c.Base, tip)
		c.Base, start = cmp.Or(fork, c.Base), []string{c.Path, c.Branch}
	}
	err = c.alone(ctx, func() error {
		if err := c.save(); err != nil {
			return err
		}
		_, err := c.main.Read(ctx, append([]string{"worktree", "add", "--no-checkout"}, start...)...)
		return err
	})
	linked, _ := tree.RepoAt(c.Path)
	if c.GitDir = linked.GitDir; err == nil {
		err = c.save()
	}
	if err == nil {
		err = c.fill(ctx)
	}
	if c.Ready = err == nil; err != nil {
		return err
	}
	return c.save()
}

// alone keeps tasks from adding and removing at once: git fails on a worktree that is half made.
func (c *checkout) alone(ctx context.Context, work func() error) error {
	lock := flock.New(filepath.Join(worktreesIn(c.home), "lock"))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

// fill puts in the files, with those that git does not hold and a build needs.
func (c *checkout) fill(ctx context.Context) error {
	repo, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err := checkOutHead(ctx, repo); err != nil {
		return err
	}
	if err := change.CopyUnversioned(ctx, c.main.Root, c.Path, change.CopyOptions{Vars: c.vars, Home: c.home, Skip: agent.IsBytecode}); err != nil {
		return fmt.Errorf("copy the ignored files: %w", err)
	}
	return c.resetSubmodules(ctx, repo)
}

func (c *checkout) open(ctx context.Context) (*gitexec.Repo, error) {
	return gitexec.Open(ctx, c.Path, c.vars)
}

// checkOutHead runs no hook. It does run the user's filters, without which files kept in LFS are only pointers.
func checkOutHead(ctx context.Context, repo *gitexec.Repo) error {
	args := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	hooks, _ := repo.Read(ctx, "config", "--name-only", "--get-regexp", `^hook\..*\.command$`) // fails if there is none
	for key := range strings.Lines(string(hooks)) {
		args = append(args, "-c", strings.TrimSuffix(key, "command\n")+"enabled=false")
	}
	_, err := repo.Output(ctx, gitexec.Call{Args: append(args, "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")})
	return err
}

// tip is the commit of the branch, or "" if there is no such branch.
func (c *checkout) tip(ctx context.Context) string {
	tip, _ := readLine(ctx, c.main, "rev-parse", "--verify", c.ref())
	return tip
}

func (c *checkout) count(ctx context.Context, revisions ...string) (int, error) {
	count, err := readLine(ctx, c.main, append([]string{"rev-list", "--count"}, revisions...)...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

// discard removes the checkout, whatever it holds, and the branch unless that has commits which are not merged.
func (c *checkout) discard(ctx context.Context) (keptBranch bool, err error) {
	if err := c.unlink(ctx); err != nil {
		return false, err
	}
	if c.tip(ctx) != "" {
		unmerged, err := c.count(ctx, c.ref(), "--not", c.Base, "--exclude="+branchPrefix+"*", "--branches", "--tags", "--")
		if keptBranch = err != nil || unmerged > 0; !keptBranch {
			keptBranch = c.alone(ctx, func() error { // git refuses if somebody has it checked out
				_, err := c.main.Read(ctx, "branch", "-D", c.Branch)
				return err
			}) != nil
		}
	}
	return keptBranch, change.RemoveCopy(c.folder)
}

// unlink removes the files, and git's entry for them.
func (c *checkout) unlink(ctx context.Context) error {
	if c.Ready = false; c.GitDir == "" {
		return change.RemoveCopy(filepath.Join(c.folder, "checkout"))
	}
	if err := c.save(); err != nil {
		return err
	}
	err := c.alone(ctx, func() error {
		// Once git has pruned the entry, it gives the name to another worktree.
		if owner, _ := os.ReadFile(filepath.Join(c.GitDir, "gitdir")); !strings.Contains(filepath.ToSlash(string(owner)), "/"+c.id+"/checkout/") {
			return nil
		}
		return os.RemoveAll(c.GitDir)
	})
	return errors.Join(err, change.RemoveCopy(filepath.Join(c.folder, "checkout")))
}

func readLine(ctx context.Context, repo *gitexec.Repo, args ...string) (string, error) {
	out, err := repo.Read(ctx, args...)
	return strings.TrimSpace(string(out)), err
}
