package cassette

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// suiteCase is the test of one cassette of a suite.
type suiteCase struct {
	Suite
	cassette *Cassette
	outcome  *Outcome
	reworded map[int][]addition // see player
}

// play plays the cassette's runs in order, until one fails. Live tools have one copy of the workspace for them all.
func (t *suiteCase) play(ctx context.Context) error {
	task, err := t.workspaceTask()
	if err != nil {
		return err
	}
	var copied *workCopy
	if len(t.Playback.Live.Tools) > 0 {
		if copied, err = newWorkCopy(ctx, task, t.cassette, t.Playback.Live); err != nil {
			return err
		}
		defer copied.remove()
		task, t.outcome.DriftedFiles = copied.task, copied.drifted
	}
	t.outcome.TokensSaved = new(int64(0))
	for i := range t.cassette.Runs {
		if err := t.playRun(ctx, i, task, copied); err != nil {
			return err
		}
	}
	return nil
}

func (t *suiteCase) playRun(ctx context.Context, i int, task agent.Task, copied *workCopy) error {
	run, start := t.cassette.Runs[i], t.cassette.startOf(i)
	p, task, err := newPlayer(run, t.cassette.Header, t.Playback, run.asked(task))
	if err != nil {
		return err
	}
	p.reworded = t.reworded
	p.files.advance(undoing(start.touched()))
	if copied != nil {
		p.unseen = copied.leftOut
	}
	if copied != nil && i > 0 { // files may have been changed between two runs
		if _, err := copied.rewind(ctx, t.cassette, i); err != nil {
			return err
		}
	}
	result, faithful, err := p.play(ctx, task, t.Run)
	t.account(p, result)
	if t.Verbose && faithful {
		t.addTranscript(t.cassette.transcript(run, nil))
	} else if t.Verbose {
		t.addTranscript(t.cassette.transcript(run, p))
	}
	for _, drifted := range p.drift {
		t.outcome.Drift = append(t.outcome.Drift, t.inRun(i, drifted))
	}
	if faithful {
		return nil
	}
	diverged, ok := errors.AsType[*Divergence](err)
	if !ok {
		return err
	}
	if steps := run.lanes[laneName(diverged.Lane)]; diverged.Step > 0 && diverged.Step <= len(steps) {
		t.outcome.Line = steps[diverged.Step-1].line
	}
	return new(t.inRun(i, *diverged)).AsError()
}

func (t *suiteCase) inRun(i int, d Divergence) Divergence {
	if len(t.cassette.Runs) > 1 {
		d.Run = i + 1
	}
	return d
}

func (t *suiteCase) account(p *player, result agent.Result) {
	outcome := t.outcome
	outcome.Steps += result.Steps
	outcome.LiveCalls += p.liveCalls
	for _, note := range p.notes {
		outcome.note(note)
	}
	switch {
	case t.Playback.Live.Model:
	case result.Usage == nil:
		outcome.TokensSaved = nil
	case outcome.TokensSaved != nil:
		*outcome.TokensSaved += result.Usage.Total()
	}
}

// addTranscript adds a run to the outcome's transcript, which keeps the first one's task.
func (t *suiteCase) addTranscript(next *Transcript) {
	shown := t.outcome.Transcript
	if shown == nil {
		t.outcome.Transcript = next
		return
	}
	shown.Steps, shown.Files, shown.Error = append(shown.Steps, next.Steps...), append(shown.Files, next.Files...), next.Error
}

// workspaceTask is the caller's task, moved to the cassette's workspace.
func (t *suiteCase) workspaceTask() (task agent.Task, err error) {
	task = t.Task
	if task.Root = t.Root; task.Root == "" {
		if task.Root, err = t.cassette.Runs[0].workspace(t.cassette.Path); err != nil {
			return task, err
		}
	}
	task.Dir, task.Files = task.Root, agent.FilesOf(task.Root)
	task.Outputs = slices.Concat([]string{t.cassette.Path}, task.Outputs)
	task.Emit = func(event agent.Event) {
		if warned, ok := event.(agent.Warned); ok {
			t.outcome.note(warned.Message)
		}
	}
	return task, nil
}

// asked gives task what the recorded run was asked, and the turns before that.
func (r *Run) asked(task agent.Task) agent.Task {
	task.Spec = r.Complete(task.Spec, task)
	task.Spec.Job = cmp.Or(task.Spec.Job, r.start.Job)
	if len(r.start.History) == 0 {
		return task
	}
	places := PlacesOf(task)
	for _, said := range r.start.History {
		source := llm.FromUser
		if said.Role == llm.Assistant {
			source = llm.FromModel
		}
		task.History = append(task.History, llm.Message{Role: said.Role, Source: source, Text: places.Expand(said.Text)})
	}
	return task
}
