package cassette

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

// workCopy is a private copy of the workspace, set back to where a recorded run began.
type workCopy struct {
	task    agent.Task      // works in the copy
	drifted []string        // touched files that are now neither as the run found them nor as it left them
	leftOut map[string]bool // names of the cassettes, output files and caches that were not copied
}

// newWorkCopy makes the copy in dshkit's home, where a later command finds it if this one is killed.
func newWorkCopy(ctx context.Context, task agent.Task, cassette *Cassette, live Live) (_ *workCopy, err error) {
	c := &workCopy{leftOut: map[string]bool{}}
	outputs := slices.Clone(task.Outputs)
	for _, output := range cassette.outputs(task.Root) {
		outputs = append(outputs, output)
		c.leftOut[filepath.Base(output)] = true
	}
	var mu sync.Mutex
	skip := func(path string) bool {
		if !slices.Contains(outputs, path) && !isCassette(path) && !agent.IsBytecode(path) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		c.leftOut[filepath.Base(path)] = true
		return true
	}
	if task, err = task.InCopy(ctx, change.NewStore(task.Grant.Home), skip); err != nil {
		return nil, err
	}
	task.Temp += "-" + rand.Text()[:8] // several cassettes are tested at once
	if slices.ContainsFunc(cassette.Runs, func(run *Run) bool { return run.start.Worktree }) {
		task.Worktree = &agent.Worktree{Path: task.Copy.Root} // the copy's git directory is its own too
	}
	task.Changes = task.Copy.Scratch().Track(task.Dir, change.TrackOptions{Vars: task.Grant.Vars})
	c.task = task
	if err := c.setBack(ctx, cassette, live); err != nil {
		c.remove()
		return nil, err
	}
	return c, nil
}

// setBack takes the copy to where the first run began.
func (c *workCopy) setBack(ctx context.Context, cassette *Cassette, live Live) (err error) {
	for _, recorded := range cassette.startOf(0).touched() {
		if !hasStart(recorded) && recorded.Before != nil && recorded.Omitted != change.Outside {
			c.task.Emit(agent.Warned{Message: fmt.Sprintf("%s was not set back: the cassette leaves out its content (%s)", recorded.Path, recorded.Omitted)})
		}
	}
	folders := cassette.remadeFolders(live)
	// By today's ignore rules, which the run may have written and the rewind then takes back.
	if err := errors.Join(c.removeFolders(ctx, folders), c.removeRemade(cassette, live)); err != nil {
		return err
	}
	if c.drifted, err = c.rewind(ctx, cassette, 0); err != nil {
		return err
	}
	if err := c.removeFolders(ctx, folders); err != nil { // those that the rewind has left with no files
		return err
	}
	if c.task.Worktree != nil && live.Shell() {
		if err := c.commitStart(ctx); !core.HasCode(err, core.NoGit) { // without git, only a command that needs it fails
			return err
		}
	}
	return nil
}

// commitStart makes the copy a clean checkout, as a task's worktree is at first.
// Otherwise git would find nothing to commit once the run's own commit has been merged.
func (c *workCopy) commitStart(ctx context.Context) error {
	repo := gitexec.At(c.task.Copy.Root, c.task.Grant.Vars)
	git := func(args ...string) error {
		_, err := repo.Read(ctx, args...)
		return err
	}
	if _, isRepo := tree.RepoAt(c.task.Copy.Root); !isRepo { // an exported tree
		if err := git("init", "--quiet"); err != nil {
			return err
		}
	}
	if git("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT") != nil { // as in CI
		if err := errors.Join(git("config", "user.name", "dshkit"), git("config", "user.email", "dshkit@localhost")); err != nil {
			return err
		}
	}
	_ = git("add", "--all", "--ignore-errors") // what cannot be added is in no commit of the run either
	if git("diff", "--cached", "--quiet") == nil {
		return nil
	}
	return git("commit", "--quiet", "--message", "Go back to where the recorded run began")
}

// outputs lists the files that the recorded runs themselves wrote in the workspace at root.
func (c *Cassette) outputs(root string) []string {
	var paths []string
	for _, run := range c.Runs {
		for _, name := range run.start.Outputs {
			paths = append(paths, filepath.Join(root, filepath.FromSlash(name)))
		}
	}
	return paths
}

// removeRemade removes the files that live calls will make again and whose
// content the cassette leaves out, such as an ignored log.
func (c *workCopy) removeRemade(cassette *Cassette, live Live) error {
	root, err := os.OpenRoot(c.task.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	start := cassette.startOf(0)
	for _, run := range cassette.Runs {
		for _, edit := range run.liveEdits(live) {
			if edit.Omitted != "" && start[edit.Path].Before == nil && change.CheckPath(edit.Path) == nil {
				_ = root.Remove(edit.Path) // absent in a fresh clone
			}
		}
	}
	return nil
}

// liveEdits lists the recorded edits that are left to live calls and checks.
func (r *Run) liveEdits(live Live) (edits []change.Edit) {
	for recorded := range r.results {
		if live.matches(recorded.Name) {
			edits = append(edits, recorded.edits...)
		}
	}
	if live.Shell() {
		for _, check := range r.checks {
			edits = append(edits, check.edits...)
		}
		if r.end.Error == nil {
			edits = append(edits, r.lastEdits...)
		}
	}
	return edits
}

// rewind gives each file the version that run number i found. It lists the
// files that had neither that version nor the one that the last run left.
func (c *workCopy) rewind(ctx context.Context, cassette *Cassette, i int) (drifted []string, err error) {
	places := PlacesOf(c.task)
	var edits []change.Edit
	for _, recorded := range cassette.startOf(i).touched() {
		if !hasStart(recorded) {
			continue
		}
		now, err := change.Read(c.task.Dir, recorded.Path)
		if err != nil {
			return nil, err
		}
		recorded = mapEdit(recorded, places.Expand)
		start := recorded.Before
		if recorded.Omitted != "" || cassette.redacts(recorded.Path) {
			recorded = withSecrets(recorded, now, c.task.Redactor())
			if !cassette.quotesSecretOf(recorded.Path) {
				start = recorded.Before
			}
			c.warnOfMarker(recorded.Path, start)
		}
		if recorded.Omitted == "" && !sameContent(now, recorded.Before) && !sameContent(now, recorded.After) {
			drifted = append(drifted, recorded.Path)
		}
		if now != nil || start != nil {
			edits = append(edits, change.Edit{Path: recorded.Path, Before: now, After: start})
		}
	}
	if err := c.task.Changes.Apply(ctx, edits); err != nil {
		return nil, err
	}
	_, err = c.task.Changes.Step(ctx) // or the rewind would count as the first call's
	return drifted, err
}

func (c *workCopy) warnOfMarker(path string, start *change.Version) {
	if start != nil && redact.HasMarker(string(start.Data)) {
		c.task.Emit(agent.Warned{Message: path + " was set back with a marker in place of a secret"})
	}
}

// remove cannot fail a cassette: what stays is swept later.
func (c *workCopy) remove() {
	_ = c.task.Changes.Close() // its store goes with the folder
	_ = c.task.Copy.Remove()
}
