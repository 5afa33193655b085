package cassette

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/change"
	"dshkit/core/redact"
)

// Provider is who answered, in the session log of a replayed run, so that it is never priced.
const Provider = billing.ReplayProvider

// StandIn plays a cassette in place of a run: the same answer, the same ending
// and the same changes to the workspace.
type StandIn struct {
	Cassette *Cassette
	Playback Playback
	// Choose picks the run to play, given those that fit the task, best first. Nil takes the one most like the task.
	Choose func(fitting []int) (int, error)
	// Report hears how the chosen run went.
	Report func(Findings) error
}

// Runner returns a runner that answers next from the cassette.
func (s StandIn) Runner(next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		run, err := s.choose(task)
		if err != nil {
			return agent.Result{Model: task.Spec.Model}, err
		}
		if asksNothing(task) {
			task = run.asked(task)
		}
		task.Spec = run.Complete(task.Spec, task)
		p, task, err := newPlayer(run, s.Cassette.Header, s.Playback, task)
		if err != nil {
			return agent.Result{Model: task.Spec.Model}, err
		}
		result, faithful, err := p.standIn(ctx, task, next)
		if err != nil {
			result.Answer = nil
		}

		findings := Findings{Served: 1, Drift: p.drift}
		if result.Usage != nil {
			findings.TokensSaved = result.Usage.Total()
		}
		if miss, ok := errors.AsType[*Divergence](err); ok {
			findings.Misses = append(findings.Misses, *miss)
		} else if !faithful {
			findings.Misses = append(findings.Misses, Divergence{Step: max(result.Steps, 1), Kind: OtherEnding, Where: "ending", Diff: fmt.Sprint("+", err)})
		}
		return result, task.AlsoFailed(err, s.Report(findings))
	}
}

// asksNothing reports whether all of the conversation is left to the cassette.
func asksNothing(task agent.Task) bool { return task.Spec.Prompt == "" && len(task.History) == 0 }

func (s StandIn) choose(task agent.Task) (*Run, error) {
	if runs := len(s.Cassette.Runs); runs > 1 && asksNothing(task) {
		return nil, core.Errorf(core.Usage, "%s holds %d runs, and this command can stand in for one", s.Cassette.Path, runs).
			WithHint("give that run's task, and --resume for a later turn; `dshkit cassette show` lists them")
	}
	matcher, err := NewMatcher(PlacesOf(task), task.Redactor, slices.Concat(s.Cassette.Header.Ignore, s.Playback.Ignore))
	if err != nil {
		return nil, err
	}
	var fitting, sameTurn, others []int
	history := dialogue(task.History)
	for i, run := range s.Cassette.Runs {
		was, now := map[string]string{}, map[string]string{}
		describeStart(was, run.start.spec(), run.start.History)
		describeStart(now, run.Complete(task.Spec, task), history)
		switch _, _, differs := matcher.Difference(was, now); {
		case !differs:
			fitting = append(fitting, i)
		case len(run.start.History) == len(history):
			sameTurn = append(sameTurn, i)
		default:
			others = append(others, i)
		}
	}
	likeliest := slices.Concat(fitting, sameTurn, others)
	if s.Playback.ByOrder {
		fitting = likeliest
	}
	chosen := append(likeliest, 0)[0]
	if s.Choose != nil {
		if chosen, err = s.Choose(fitting); err != nil {
			return nil, err
		}
	}
	if chosen >= len(s.Cassette.Runs) {
		return nil, core.Errorf(core.BadCassette, "%s holds no run of dshkit's", s.Cassette.Path).
			WithHint("replay the program that it recorded: dshkit cassette replay FILE -- CMD")
	}
	return s.Cassette.Runs[chosen], nil
}

func (p *player) standIn(ctx context.Context, task agent.Task, next agent.Runner) (result agent.Result, faithful bool, err error) {
	if err := p.checkReplayable(); err != nil {
		return agent.Result{Model: task.Spec.Model}, false, err
	}
	result, faithful, err = p.play(ctx, task, next)
	for _, note := range p.notes {
		task.Emit(agent.Warned{Message: note})
	}
	if faithful || endedByItself(err) {
		if err := p.files.write(context.WithoutCancel(ctx)); err != nil {
			return result, false, err
		}
	}
	return result, faithful, err
}

// checkReplayable refuses, before the first step, a run whose changes cannot all be made here.
func (p *player) checkReplayable() error {
	if p.task.Spec.Gated && !p.run.start.Gated {
		return core.Errorf(core.NotReplayable, "no gate has seen the recorded changes, and a replay runs none").WithHint("record it with --gate, or replay it with --hold")
	}
	if p.run.start.Effects != "" {
		if err := p.checkImported(); err != nil {
			return err
		}
	}
	for _, edit := range p.run.net.touched() {
		if p.run.redacted[edit.Path] {
			edit.Omitted = heldSecret
		}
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
	for recorded := range p.run.results {
		if p.live.matches(recorded.Name) && redact.HasMarker(string(recorded.call.Arguments)) {
			return notReplayable("a secret was taken out of the call to %s at step %d", recorded.Name, recorded.Step)
		}
	}
	edits, err := p.files.plan(p.run.net.changed())
	if len(edits) > 0 && p.task.Grant.Permission == core.ReadOnly {
		return core.Errorf(core.Rejected, "the recorded run changes %s, and this one is read-only", edits[0].Path)
	}
	return err
}

// checkImported refuses to replay a call that may have written, if what it wrote is not known.
func (p *player) checkImported() error {
	if p.run.start.Effects == effectsAtEnd && len(p.live.Tools) == 0 {
		return nil
	}
	for recorded := range p.run.results {
		if recorded.Name == agent.SubagentTool {
			return notReplayable("the cassette was imported, and does not know what the subagent of step %d did to files", recorded.Step)
		}
		if !isReadOnly(recorded.Name) && !p.live.matches(recorded.Name) {
			return core.Errorf(core.NotReplayable, "the cassette was imported, and does not know what %s did to files at step %d", recorded.Name, recorded.Step).
				WithHint("run its calls again with --live tools")
		}
	}
	return nil
}

func notReplayable(format string, args ...any) error {
	return core.Errorf(core.NotReplayable, format, args...).WithHint("`dshkit cassette replay` can still test it")
}
