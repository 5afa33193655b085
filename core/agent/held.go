package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"dshkit/core"
	"dshkit/core/change"
)

// Held runs next in a private copy, and stores its change as a held one. It stands
// in place of Tracked. The run goes on from earlier, or if that is nil from what
// its session holds, and its change then takes the place of that one.
func Held(earlier *change.Stored, next Runner) Runner {
	return func(ctx context.Context, task Task) (Result, error) {
		store := change.NewStore(task.Grant.Home).With(task.Grant.Vars)
		store.SweepCopies(ctx)
		earlier, err := earlier, error(nil)
		if earlier == nil {
			earlier, err = heldOf(store, task.Session)
		}
		if err == nil {
			task, err = task.InCopy(ctx, store, nil)
		}
		if err != nil {
			return Result{Model: task.Spec.Model}, cmp.Or(context.Cause(ctx), err)
		}
		defer removeCopy(task)

		task.Held = true
		result, err := trackedFor(task.Root, goingOnFrom(earlier, next))(ctx, task)
		if result.Change != nil {
			checkHeld(store, result.Change.ID, task)
		}
		if earlier != nil && (err == nil || result.Change != nil) {
			if err := store.Reject(context.WithoutCancel(ctx), earlier); err != nil {
				task.Emit(Warned{Message: fmt.Sprintf("the earlier change was not dropped: %v", err)})
			}
		}
		return result, err
	}
}

// checkHeld tells of files that will not work once the copy is gone.
func checkHeld(store *change.Store, id string, task Task) {
	held, err := store.Find(id)
	if err != nil {
		return
	}
	edits, _ := held.Edits() // accepting reports damage
	for _, edit := range edits {
		switch {
		case edit.Omitted == change.Unreadable:
			task.Emit(Warned{Message: fmt.Sprintf("%s cannot be accepted (%s); `dshkit review %s` says where it is kept", edit.Path, edit.Omitted, id)})
		case edit.After != nil && bytes.Contains(edit.After.Data, []byte(task.Copy.Root)):
			task.Emit(Warned{Message: edit.Path + " names the private copy, which is removed when the run ends"})
		}
	}
}

func goingOnFrom(earlier *change.Stored, next Runner) Runner {
	if earlier == nil {
		return next
	}
	return func(ctx context.Context, task Task) (result Result, err error) {
		result.Model = task.Spec.Model
		if err = task.Changes.Restore(ctx, earlier); err == nil {
			_, err = task.Changes.Step(ctx) // so that it does not count as the first call's
		}
		if err == nil {
			result, err = next(ctx, task)
		}
		if err != nil && result.ToolCalls == 0 {
			_ = task.Changes.Close() // nothing was added, so the earlier change stays as it is
		}
		return result, err
	}
}

// Unheld refuses to go on in the workspace with a session whose work is not there.
func Unheld(next Runner) Runner {
	return func(ctx context.Context, task Task) (Result, error) {
		store := change.NewStore(task.Grant.Home).With(task.Grant.Vars)
		store.SweepCopies(ctx)
		held, err := heldOf(store, task.Session)
		if held != nil {
			err = core.Errorf(core.Rejected, "the session's change %s is held, and so not in the workspace", held.Summary().ID).
				WithHint("add --hold to go on from it, or first accept or reject it with `dshkit review`")
		}
		if err != nil {
			return Result{Model: task.Spec.Model}, err
		}
		return next(ctx, task)
	}
}

func heldOf(store *change.Store, session Session) (*change.Stored, error) {
	if session.Turns == 0 {
		return nil, nil
	}
	switch held, err := store.HeldOf(session.ID); len(held) {
	case 0:
		return nil, err
	case 1:
		return held[0], nil
	default: // a revision was killed
		return nil, core.Errorf(core.Rejected, "the session has %d held changes, the newest %s", len(held), held[0].Summary().ID).
			WithHint("see `dshkit review list --held`, and reject all but one")
	}
}
