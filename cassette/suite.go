package cassette

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/agent"
)

// Suite tests cassettes. It changes nothing in their workspaces but, with Update, the cassettes.
type Suite struct {
	Run      agent.Runner
	Task     agent.Task // the caller's grant, limits and budget; a model or an effort that it names overrides the recorded one
	Playback Playback
	Root     string // the workspace of every cassette; empty for the one that each names
	Jobs     int
	Shard    Shard
	Update   *Update // nil: only test
	Verbose  bool    // keep each run's transcript and edits
	Now      func() time.Time
}

// Verdict is how a cassette fared.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Updated Verdict = "updated"
	Skipped Verdict = "skipped"
)

// Outcome is the result of testing one cassette.
type Outcome struct {
	Path         string       `json:"path"`
	Status       Verdict      `json:"status"`
	Steps        int          `json:"steps"`
	LiveCalls    int          `json:"liveCalls"`
	TokensSaved  *int64       `json:"tokensSaved"`
	DurationMs   int64        `json:"durationMs"`
	Divergence   *Divergence  `json:"divergence"` // also of a cassette that was then updated
	Drift        []Divergence `json:"drift"`
	Error        *core.Error  `json:"error"`
	DriftedFiles []string     `json:"driftedFiles"`
	Notes        []string     `json:"notes"`

	Transcript *Transcript `json:"transcript,omitzero"`
	Line       int         `json:"-"` // of the step that diverged; 0 if there is none
}

func (o *Outcome) note(text string) {
	if !slices.Contains(o.Notes, text) {
		o.Notes = append(o.Notes, text)
	}
}

// Test tests its shard of the cassettes at paths, several at once. It returns
// their outcomes in order, and an error unless the suite passes.
func (s Suite) Test(ctx context.Context, paths []string) ([]Outcome, error) {
	if s.Playback.Strict && !s.Playback.ByOrder && !anyCassette(paths, (*Cassette).playsByOrder) {
		return nil, core.Errorf(core.Usage, "--strict does nothing here: no cassette is played by order").WithHint("add --match order, or leave it out")
	}
	own := s.Shard.of(paths)
	outcomes := make([]Outcome, len(own))
	var jobs errgroup.Group
	jobs.SetLimit(s.Jobs)
	for i, path := range own {
		jobs.Go(func() error {
			outcome, started := &outcomes[i], s.Now()
			outcome.Path, outcome.Status = path, Passed
			if err := s.test(ctx, outcome); err != nil {
				outcome.Status, outcome.Error = Failed, core.AsError(err)
			}
			outcome.DurationMs = s.Now().Sub(started).Milliseconds()
			return nil
		})
	}
	_ = jobs.Wait() // failures are in the outcomes

	// What is tested may all be in other shards.
	tested := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Status != Skipped })
	if !tested && !anyCassette(paths, func(c *Cassette) bool { return c.whySkipped() == "" }) {
		return outcomes, core.Errorf(core.NotFound, "nothing was tested: every cassette needs the program that it recorded, or is unfinished").
			WithHint("test the first kind with `dshkit cassette replay FILE -- CMD`, and record the second again")
	}
	return outcomes, failure(outcomes)
}

// anyCassette reports whether one of the cassettes is so. It counts a damaged cassette too, which fails by itself.
func anyCassette(paths []string, is func(*Cassette) bool) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		cassette, err := Load(path)
		return err != nil || is(cassette)
	})
}

func (c *Cassette) playsByOrder() bool {
	return slices.ContainsFunc(c.Runs, func(run *Run) bool { return run.start.ByOrder })
}

// failure sums up the outcomes as one error, or nil. That a cassette could not
// be tested at all outranks that one diverged.
func failure(outcomes []Outcome) error {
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

func (s Suite) test(ctx context.Context, outcome *Outcome) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cassette, err := Load(outcome.Path)
	switch {
	case err != nil:
		return err
	case cassette.whySkipped() != "":
		outcome.Status = Skipped
		outcome.note(cassette.whySkipped())
		return nil
	case len(cassette.Runs) == 0:
		return core.Errorf(core.BadCassette, "%s holds no run", cassette.Path).WithHint(restoreHint)
	}
	t := &suiteCase{Suite: s, cassette: cassette, outcome: outcome}
	if s.Update != nil && s.Update.Offline {
		t.reworded = map[int][]addition{}
	}
	err = t.play(ctx)
	outcome.Divergence, _ = errors.AsType[*Divergence](err)
	if s.Update != nil {
		return t.update(ctx, err)
	}
	return err
}
