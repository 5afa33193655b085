package cassette

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"dshkit/core/agent"
	"dshkit/core/change"
)

// workCopy is a private copy of the workspace, set back to where a recorded run began.
type workCopy struct {
	task    agent.Task      // works in the copy
	drifted []string        // touched files that are now neither as the run found them nor as it left them
	leftOut map[string]bool // names of the cassettes, output files and caches that were not copied
	scratch string
}

func newWorkCopy(ctx context.Context, task agent.Task, cassette *Cassette, live Live) (_ *workCopy, err error) {
	s := &workCopy{leftOut: map[string]bool{}}
	if s.scratch, err = os.MkdirTemp("", "dshkit-replay-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.remove())
		}
	}()
	if s.scratch, err = filepath.EvalSymlinks(s.scratch); err != nil {
		return nil, err
	}

	outputs := slices.Clone(task.Outputs)
	for _, output := range cassette.outputs(task.Root) {
		outputs = append(outputs, output)
		s.leftOut[filepath.Base(output)] = true
	}
	var mu sync.Mutex
	skip := func(path string) bool {
		if !slices.Contains(outputs, path) && !isCassette(path) && !agent.IsBytecode(path) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		s.leftOut[filepath.Base(path)] = true
		return true
	}
	if task, err = task.InCopy(ctx, change.NewStore(s.scratch), skip); err != nil {
		return nil, err
	}
	task.Temp = filepath.Join(s.scratch, "tmp")
	if slices.ContainsFunc(cassette.Runs, func(run *Run) bool { return run.start.Worktree }) {
		task.Worktree = &agent.Worktree{Path: task.Copy.Root} // the copy's git directory is its own too
	}
	task.Changes = task.Copy.Scratch().Track(task.Dir, change.TrackOptions{Vars: task.Grant.Vars})
	s.task = task
	for _, run := range cassette.Runs {
		if err := s.removeRemade(run, live); err != nil {
			return nil, err
		}
	}
	start := cassette.startOf(0)
	for _, recorded := range start.touched() {
		if recorded.Omitted != "" && recorded.Before != nil && recorded.Omitted != change.Outside {
			task.Emit(agent.Warned{Message: fmt.Sprintf("%s was not set back: the cassette leaves out its content (%s)", recorded.Path, recorded.Omitted)})
		}
	}
	s.drifted, err = s.rewind(ctx, start)
	return s, err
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
func (c *workCopy) removeRemade(run *Run, live Live) error {
	root, err := os.OpenRoot(c.task.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, steps := range run.lanes {
		for recorded := range (&lane{steps: steps}).results {
			for _, edit := range recorded.edits {
				made := edit.Omitted != "" && edit.Before == nil && run.net[edit.Path].Before == nil
				if made && live.matches(recorded.Name) && change.CheckPath(edit.Path) == nil {
					_ = root.Remove(edit.Path) // absent in a fresh clone
				}
			}
		}
	}
	return nil
}

// rewind gives each file its version from before, and lists those that had neither that nor the one after.
func (c *workCopy) rewind(ctx context.Context, files netEdits) (drifted []string, err error) {
	places := PlacesOf(c.task)
	var edits []change.Edit
	for _, recorded := range files.touched() {
		if recorded.Omitted != "" {
			continue
		}
		now, err := change.Read(c.task.Dir, recorded.Path)
		if err != nil {
			return nil, err
		}
		start := mapText(recorded.Before, places.Expand)
		if !sameContent(now, start) && !sameContent(now, mapText(recorded.After, places.Expand)) {
			drifted = append(drifted, recorded.Path)
		}
		if now != nil || start != nil {
			edits = append(edits, change.Edit{Path: recorded.Path, Before: now, After: start})
		}
	}
	if err := c.task.Changes.Apply(ctx, edits); err != nil {
		return nil, err
	}
	_, err = c.task.Changes.Step(ctx) // lest the rewind count as the first call's
	return drifted, err
}

func (c *workCopy) remove() error {
	if c.task.Changes != nil {
		_ = c.task.Changes.Close() // its store goes with the folder
		_ = c.task.Copy.Remove()
	}
	return change.RemoveCopy(c.scratch)
}
