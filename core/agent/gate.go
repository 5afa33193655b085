package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/llm"
)

// GateRejected is the Code of a call whose change was rolled back.
const GateRejected = "GATE_REJECTED"

// Gate is given the outcome of each call that can write, once nothing of it
// runs any more, and returns what the model is told. An error ends the run.
type Gate func(context.Context, llm.ToolCall, Output) (Output, error)

// Judge decides on the change that a call proposes. An error ends the run.
type Judge func(context.Context, llm.ToolCall, change.Detail) (Verdict, error)

// Verdict is a Judge's decision.
type Verdict struct {
	Accepted bool
	Reason   string // of a rejection; it may be empty
}

// Gated runs next in a private copy, from which only what judge accepts reaches
// the workspace. It goes inside Tracked.
func Gated(judge Judge, next Runner) Runner {
	return func(ctx context.Context, task Task) (Result, error) {
		store := change.NewStore(task.Grant.Home).With(task.Grant.Vars)
		store.SweepCopies(ctx)
		inside, err := task.InCopy(ctx, store, nil)
		if err != nil {
			return Result{Model: task.Spec.Model}, cmp.Or(context.Cause(ctx), err)
		}
		inside.Changes = inside.Copy.Scratch().Track(inside.Dir, change.TrackOptions{
			Vars: task.Grant.Vars, Exclude: append(inside.OwnFiles(), task.Temp), HeldFor: task.Root,
		})
		g := &gate{judge: judge, workspace: task.Changes, task: inside, leftBehind: map[string]bool{}}
		inside.Gate = g.pass

		result, err := next(ctx, inside)
		result.Denied = append(result.Denied, g.unjudged...)
		if len(g.leftBehind) > 0 {
			paths := slices.Sorted(maps.Keys(g.leftBehind))
			task.Emit(Warned{Message: fmt.Sprintf("the gate does not cover %.400s, so changes there stayed in the private copy", strings.Join(paths, ", "))})
		}
		_ = inside.Changes.Close() // its store goes with the copy
		removeCopy(inside)
		return result, err
	}
}

// removeCopy does not fail a run whose work is safe. The next sweep tries again.
func removeCopy(task Task) {
	if err := task.Copy.Remove(); err != nil {
		task.Emit(Warned{Message: "cannot remove the private copy: " + err.Error()})
	}
}

type gate struct {
	judge     Judge
	workspace *change.Tracker
	task      Task // works in the copy

	leftBehind map[string]bool
	unjudged   []Denial
}

func (g *gate) pass(ctx context.Context, call llm.ToolCall, out Output) (Output, error) {
	proposal, err := g.task.Copy.Propose(ctx, g.task.Changes)
	if err != nil {
		return Output{}, err
	}
	refusal, err := g.decide(ctx, call, proposal)
	if err != nil {
		return Output{}, err
	}
	if refusal == "" {
		for _, gap := range proposal.NotCovered {
			if !IsBytecode(gap.Path) {
				g.leftBehind[gap.Path] = true
			}
		}
		out.Effect = proposal.Effect
		return out, nil
	}
	text := "Error: this call was rolled back, and has changed no file: " + refusal
	if out.Path == "" { // what a command printed is still of use, unlike "Created file"
		text += "\n\nBefore that, it printed:\n" + out.Text
	}
	return Output{Text: text, IsError: true, Code: GateRejected, Denied: append(out.Denied, refusal)}, proposal.RollBack(ctx)
}

// decide lands a proposal, or says why not.
func (g *gate) decide(ctx context.Context, call llm.ToolCall, proposal *change.Proposal) (refusal string, err error) {
	for _, gap := range proposal.NotCovered {
		if gap.Reason == change.TooLarge || gap.Reason == change.Unreadable {
			return fmt.Sprintf("the gate cannot be shown %s (%s)", gap.Path, gap.Reason), nil
		}
	}
	if len(proposal.Files) == 0 {
		return "", nil
	}
	detail := change.Detail{State: change.Held, Dir: g.task.Root, Time: time.Now(), Files: proposal.Files, NotCovered: proposal.NotCovered}
	if session := g.task.Session; session.ID != "" {
		detail.SessionID, detail.Turn = &session.ID, new(session.Turns+1)
	}
	verdict, err := g.judge(ctx, call, detail)
	switch {
	case err != nil:
		g.unjudged = append(g.unjudged, Denial{Tool: call.Name, Reason: err.Error()})
		return "", err
	case !verdict.Accepted:
		return strings.TrimSuffix("the gate rejected it: "+verdict.Reason, ": "), nil
	}
	switch err := proposal.Land(ctx, g.workspace); {
	case core.HasCode(err, core.Stale):
		return "somebody else has changed the workspace (" + err.Error() + "). Read those files again, then redo the change", nil
	case core.HasCode(err, core.Rejected), core.HasCode(err, core.TooLarge):
		return err.Error(), nil
	default:
		return "", err
	}
}
