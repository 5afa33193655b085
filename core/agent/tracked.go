package agent

import (
	"context"
	"fmt"

	"dshkit/core/change"
)

// Tracked gives a run its Changes, and stores what it changed however it ends.
func Tracked(next Runner) Runner { return trackedFor("", next) }

// trackedFor is Tracked for a run in a private copy of workspace, whose change is then a held one.
func trackedFor(workspace string, next Runner) Runner {
	return func(ctx context.Context, task Task) (Result, error) {
		var origin change.Origin
		if task.Session.ID != "" {
			origin = change.Origin{SessionID: task.Session.ID, Turn: task.Session.Turns + 1}
		}
		if task.Worktree != nil {
			origin.From = task.Root
		}
		task.Changes = change.NewStore(task.Grant.Home).Track(task.Dir, change.TrackOptions{
			Vars:    task.Grant.Vars,
			Exclude: append(task.OwnFiles(), task.Temp),
			Origin:  origin, HeldFor: workspace, Keep: task.Grant.Keep,
		})
		defer task.Changes.Close()
		task.Changes.Begin(ctx)

		result, err := next(ctx, task)
		origin.RunStatus, origin.Verify = string(StatusOf(err)), result.Verify
		made, storeErr := task.Changes.Finish(context.WithoutCancel(ctx), origin)
		result.Change = made
		if storeErr != nil {
			err = task.AlsoFailed(err, fmt.Errorf("store what the run changed: %w", storeErr))
		}
		return result, err
	}
}

// AlsoFailed returns the error that a run ends with when winding it up fails:
// its first one, if it has one, and then the later one is a warning.
func (t Task) AlsoFailed(first, later error) error {
	if first == nil {
		return later
	}
	if later != nil {
		t.Emit(Warned{Message: later.Error()})
	}
	return first
}
