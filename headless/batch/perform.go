package batch

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
)

const longestPause = time.Minute

func (s *schedule) perform(ctx context.Context, task *Task) *Outcome {
	outcome, started := &Outcome{ID: task.ID}, time.Now()
	filled, err := task.filled(func(id string) []byte { return s.outcome(id).Result })
	if err == nil {
		err = s.reuseOrRun(ctx, filled, outcome)
	}
	outcome.Status, outcome.Err, outcome.Took = agent.StatusOf(err), core.AsError(err), time.Since(started)
	if err != nil {
		outcome.Reason = err.Error()
	}
	return outcome
}

func (s *schedule) reuseOrRun(ctx context.Context, task *Task, outcome *Outcome) error {
	inputs := s.inputsOf(ctx, task)
	if ctx.Err() != nil { // the inputs may be unread, which is no reason to forget the task
		return context.Cause(ctx)
	}
	if done, ok := s.State.recall(task); ok && done.Inputs == inputs {
		outcome.Result, outcome.Reused, outcome.stamp = done.Result, true, done.Stamp
		return nil
	}
	if err := s.State.forget(task); err != nil {
		return err
	}
	if err := s.attempts(ctx, task, outcome); err != nil {
		return err
	}
	if len(task.Folders) > 0 { // its own edit to a file that it was given is no reason to run it again
		inputs = s.inputsOf(context.WithoutCancel(ctx), task)
	}
	outcome.stamp = rand.Text()
	if err := s.State.keep(task, record{inputs, outcome.stamp, outcome.Result}); err != nil {
		return fmt.Errorf("the task completed, but that cannot be remembered: %w", err)
	}
	return nil
}

// inputsOf leaves it to the attempt to fail on an input that cannot be read.
func (s *schedule) inputsOf(ctx context.Context, task *Task) string {
	given, err := s.Inputs(ctx, task)
	parts := []string{task.Text, given, fmt.Sprint(err)}
	for _, option := range task.Options {
		parts = append(parts, option.Key, option.Value)
	}
	for _, need := range task.Needs {
		parts = append(parts, s.outcome(need.ID).stamp)
	}
	return digest(parts...)
}

func (s *schedule) attempts(ctx context.Context, task *Task, outcome *Outcome) (err error) {
	for retry := 0; ; retry++ {
		outcome.Result, err = s.Attempt(ctx, task)
		if err == nil || retry == task.Retries || ctx.Err() != nil || !isTransient(core.AsError(err)) {
			return err
		}
		s.Retrying(task, core.AsError(err), retry+1)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(s.Pause<<retry, longestPause)):
		}
		outcome.Earlier = append(outcome.Earlier, outcome.Result)
	}
}

// isTransient reports whether the same task may end differently when it is tried again.
func isTransient(failure *core.Error) bool {
	switch failure.Code {
	case core.RateLimit, core.Server, core.Transport, core.Timeout, core.Locked, core.Loop, core.MCP, core.VerifyFailed, core.SchemaMismatch:
		return true
	default:
		return false
	}
}
