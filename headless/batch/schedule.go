package batch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
)

// Skipped is the status of a task that was never started.
const Skipped agent.Status = "skipped"

// An Outcome is how one task ended.
type Outcome struct {
	ID      string           `json:"id"`
	Status  agent.Status     `json:"status"`
	Result  jsontext.Value   `json:"result"`            // null if it was not run
	Earlier []jsontext.Value `json:"earlier,omitempty"` // the results of attempts that were retried
	Reused  bool             `json:"reused"`
	Reason  string           `json:"reason,omitempty"` // why it did not complete

	Err  *core.Error   `json:"-"`
	Took time.Duration `json:"-"`

	stamp string
}

// A Batch says how tasks are run. Its functions are called from several goroutines.
type Batch struct {
	Jobs     int
	State    *State
	Continue bool          // a task that has completed with the same inputs is not run again
	Pause    time.Duration // before the first retry; it doubles for each further one

	// Attempt runs a task, whose placeholders are filled in, and returns its result as a JSON object.
	Attempt func(context.Context, *Task) (jsontext.Value, error)
	// Inputs describes what the task would be given now besides its keys, such as its attachments.
	Inputs func(context.Context, *Task) (string, error)

	Retrying func(task *Task, failure *core.Error, retry int)
	Ended    func(*Outcome)
}

// Run returns an outcome for each task, in their order, and the worst ending.
func (b *Batch) Run(ctx context.Context, tasks []*Task) ([]*Outcome, error) {
	for _, task := range tasks {
		if b.Continue {
			break
		}
		if err := core.RemoveIfThere(b.State.path(task), b.State.Baseline(task)); err != nil {
			return nil, err
		}
	}
	s := &schedule{Batch: b, waiting: slices.Clone(tasks), finished: make(chan *Outcome)}
	for len(s.waiting)+len(s.running) > 0 {
		s.waiting = slices.DeleteFunc(s.waiting, func(task *Task) bool { return s.begin(ctx, task) })
		if len(s.running) > 0 {
			outcome := <-s.finished
			s.running = slices.DeleteFunc(s.running, func(task *Task) bool { return task.ID == outcome.ID })
			s.end(outcome)
		}
	}
	outcomes := make([]*Outcome, len(tasks))
	for i, task := range tasks {
		outcomes[i] = s.outcome(task.ID)
	}
	return outcomes, worst(ctx, outcomes)
}

// A schedule is one run of a batch. Only ended is shared with the goroutines of its tasks.
type schedule struct {
	*Batch
	waiting, running []*Task
	finished         chan *Outcome
	ended            sync.Map
}

func (s *schedule) outcome(id string) *Outcome {
	stored, _ := s.ended.Load(id)
	outcome, _ := stored.(*Outcome)
	return outcome
}

func (s *schedule) end(outcome *Outcome) {
	s.ended.Store(outcome.ID, outcome)
	s.Ended(outcome)
}

// begin starts or skips a task, unless it has to wait.
func (s *schedule) begin(ctx context.Context, task *Task) bool {
	if ctx.Err() != nil {
		s.end(&Outcome{ID: task.ID, Status: Skipped, Reason: context.Cause(ctx).Error()})
		return true
	}
	if len(s.running) >= s.Jobs {
		return false
	}
	for _, need := range task.Needs {
		if outcome := s.outcome(need.ID); outcome == nil {
			return false
		} else if outcome.Status != agent.Completed {
			s.end(&Outcome{ID: task.ID, Status: Skipped, Reason: fmt.Sprintf("it needs %s, which did not complete", need.ID)})
			return true
		}
	}
	if slices.ContainsFunc(s.running, task.excludes) {
		return false
	}
	s.running = append(s.running, task)
	go func() { s.finished <- s.perform(ctx, task) }()
	return true
}

// excludes reports whether two tasks must take turns, for a lock or a folder.
func (t *Task) excludes(other *Task) bool {
	if t.Lock != "" && t.Lock == other.Lock {
		return true
	}
	for _, ours := range t.Folders {
		if slices.ContainsFunc(other.Folders, func(theirs string) bool { return holds(ours, theirs) || holds(theirs, ours) }) {
			return true
		}
	}
	return false
}

// holds ignores case, as some file systems do: to take turns needlessly does no harm.
func holds(outer, inner string) bool {
	outer = strings.TrimSuffix(outer, string(filepath.Separator))
	return len(inner) >= len(outer) && strings.EqualFold(inner[:len(outer)], outer) && (len(inner) == len(outer) || inner[len(outer)] == filepath.Separator)
}

// worst is the ending with the highest exit status, or else what stopped the batch itself.
func worst(ctx context.Context, outcomes []*Outcome) error {
	unfinished := slices.DeleteFunc(slices.Clone(outcomes), func(o *Outcome) bool { return o.Status == agent.Completed })
	if len(unfinished) == 0 {
		return nil
	}
	cause := context.Cause(ctx)
	if cause == nil {
		first := slices.MaxFunc(unfinished, func(a, b *Outcome) int { return a.Err.ExitStatus() - b.Err.ExitStatus() })
		cause = fmt.Errorf("%s: %w", first.ID, first.Err)
	}
	return core.AsError(fmt.Errorf("%d of %s did not complete; %w", len(unfinished), core.Counted(len(outcomes), "task"), cause)).
		WithHint("add --continue to run only what did not complete")
}
