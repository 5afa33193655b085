package cassette

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Suite tests cassettes. It changes nothing in their workspaces.
type Suite struct {
	Run      agent.Runner
	Task     agent.Task // the caller's grant, limits and budget; a model or an effort that it names overrides the recorded one
	Playback Playback
	Root     string // the workspace of every cassette; empty for the one that each names
	Jobs     int
	Verbose  bool // keep each run's transcript and edits
}

// Verdict is how a cassette fared.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "passed"
	Failed Verdict = "failed"
)

// Outcome is the result of testing one cassette.
type Outcome struct {
	Path         string      `json:"path"`
	Status       Verdict     `json:"status"`
	Steps        int         `json:"steps"`
	LiveCalls    int         `json:"liveCalls"`
	TokensSaved  *int64      `json:"tokensSaved"`
	Divergence   *Divergence `json:"divergence"`
	Error        *core.Error `json:"error"`
	DriftedFiles []string    `json:"driftedFiles"`
	Notes        []string    `json:"notes"`

	Transcript *Transcript `json:"transcript,omitzero"`
}

// Test tests the cassettes at paths, several at once, and returns their outcomes in order.
func (s Suite) Test(ctx context.Context, paths []string) []Outcome {
	outcomes := make([]Outcome, len(paths))
	var jobs errgroup.Group
	jobs.SetLimit(s.Jobs)
	for i, path := range paths {
		jobs.Go(func() error {
			outcome := &outcomes[i]
			outcome.Path, outcome.Status = path, Passed
			if err := s.test(ctx, outcome); err != nil {
				outcome.Status, outcome.Error = Failed, core.AsError(err)
				outcome.Divergence, _ = errors.AsType[*Divergence](err)
			}
			return nil
		})
	}
	_ = jobs.Wait() // failures are in the outcomes
	return outcomes
}

// Failure sums up the outcomes as one error, or nil. That a cassette could not
// be tested at all outranks that one diverged.
func Failure(outcomes []Outcome) error {
	var worst *core.Error
	failed := 0
	for _, outcome := range outcomes {
		if outcome.Status == Failed {
			if failed++; outcome.Error.ExitStatus() > worst.ExitStatus() {
				worst = outcome.Error
			}
		}
	}
	switch {
	case worst == nil:
		return nil
	case worst.Code == core.Diverged:
		return core.Errorf(core.Diverged, "%d of %d cassettes diverged", failed, len(outcomes)).WithHint("%s", worst.Hint)
	}
	return worst
}

func (s Suite) test(ctx context.Context, outcome *Outcome) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cassette, err := Load(outcome.Path)
	if err != nil {
		return err
	}
	run, err := cassette.OnlyRun()
	if err != nil {
		return err
	}
	task, err := s.taskFor(cassette, run, outcome)
	if err != nil {
		return err
	}
	var unseen map[string]bool
	if len(s.Playback.Live.Tools) > 0 {
		stage, err := newStage(ctx, task, run, s.Playback.Live)
		if err != nil {
			return err
		}
		defer stage.remove() //nolint:errcheck // a leftover in the temporary folder is no failure of the cassette
		task, unseen, outcome.DriftedFiles = stage.task, stage.leftOut, stage.drifted
	}

	p, task, err := newPlayer(run, cassette.Header, s.Playback, task)
	if err != nil {
		return err
	}
	p.unseen = unseen
	result, faithful, err := p.play(ctx, task, s.Run)
	outcome.Steps, outcome.LiveCalls, outcome.Notes = result.Steps, p.liveCalls, append(outcome.Notes, p.notes...)
	if s.Playback.Live.Model {
		outcome.TokensSaved = new(int64(0))
	} else if result.Usage != nil {
		outcome.TokensSaved = new(result.Usage.Total())
	}
	if s.Verbose {
		outcome.Transcript = cassette.transcript(run, result.Steps, faithful)
	}
	if faithful {
		return nil
	}
	return err
}

// taskFor builds the task that the recorded run was given, from the caller's.
func (s Suite) taskFor(cassette *Cassette, run *Run, outcome *Outcome) (task agent.Task, err error) {
	task = s.Task
	if task.Root = s.Root; task.Root == "" {
		if task.Root, err = run.workspace(cassette.Path); err != nil {
			return task, err
		}
	}
	task.Dir, task.Files = task.Root, agent.FilesOf(task.Root)
	task.Outputs = append([]string{cassette.Path}, task.Outputs...)
	task.Emit = func(event agent.Event) {
		if warned, ok := event.(agent.Warned); ok {
			outcome.Notes = append(outcome.Notes, warned.Message)
		}
	}

	task.Spec = run.Complete(task.Spec, task)
	places := PlacesOf(task)
	for _, said := range run.start.History {
		source := llm.FromUser
		if said.Role == llm.Assistant {
			source = llm.FromModel
		}
		task.History = append(task.History, llm.Message{Role: said.Role, Source: source, Text: places.Expand(said.Text)})
	}
	return task, nil
}
