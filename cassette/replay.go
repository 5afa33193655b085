package cassette

import (
	"context"
	"fmt"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/redact"
)

// Provider is who answered, in the session log of a replayed run, so that it is never priced.
const Provider = "dshkit-replay"

// Replay returns a runner that stands in for the recorded run: the same answer,
// the same ending and the same changes to the workspace.
func Replay(run *Run, header Header, playback Playback, next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		p, task, err := newPlayer(run, header, playback, task)
		if err == nil {
			err = p.checkReplayable()
		}
		if err != nil {
			return agent.Result{Model: task.Spec.Model}, err
		}
		result, _, err := p.play(ctx, task, next)
		for _, note := range p.notes {
			task.Emit(agent.Warned{Message: note})
		}
		if worthKeeping(err) {
			if writeErr := p.files.write(context.WithoutCancel(ctx)); writeErr != nil {
				err = writeErr
			}
		}
		if err != nil {
			result.Answer = nil
		}
		return result, err
	}
}

// checkReplayable refuses, before the first step, a run whose changes cannot all be made here.
func (p *player) checkReplayable() error {
	for _, edit := range p.run.net.touched() {
		switch edit.Omitted {
		case "":
		case change.Ignored, change.Outside:
			if len(p.live.Tools) == 0 {
				p.task.Emit(agent.Warned{Message: fmt.Sprintf("the change to %s (%s) is not in the cassette", p.places.Expand(edit.Path), edit.Omitted)})
			}
		default:
			return notReplayable("the cassette withholds the change to %s (%s)", edit.Path, edit.Omitted)
		}
	}
	for _, lane := range p.lanes {
		for recorded := range lane.results {
			if p.live.matches(recorded.Name) && redact.HasMarker(string(recorded.call.Arguments)) {
				return notReplayable("a secret was taken out of the call to %s at step %d", recorded.Name, recorded.Step)
			}
		}
	}
	edits, err := p.files.plan(p.run.net.changed())
	if len(edits) > 0 && p.task.Grant.Permission == core.ReadOnly {
		return core.Errorf(core.Rejected, "the recorded run changes %s, and this one is read-only", edits[0].Path)
	}
	return err
}

func notReplayable(format string, args ...any) error {
	return core.Errorf(core.NotReplayable, format, args...).WithHint("`dshkit cassette replay` can still test it")
}
