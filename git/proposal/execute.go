package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
	"dshkit/git/rewind"
)

// windUpTime bounds the bookkeeping after an execution, which a signal or the time limit must not skip.
const windUpTime = 5 * time.Minute

// Options are the caller's say in an execution.
type Options struct {
	Confirmed bool
	Timeout   time.Duration // for all steps together
	Warn      func(message string)
}

// Rehearse checks a proposal as Execute does, and tries it away from the repository. It uses nothing up.
func (m Manager) Rehearse(ctx context.Context, id string, limit time.Duration) (*Proposal, *rewind.Rehearsal, error) {
	ctx, cancel := within(ctx, limit)
	defer cancel()
	p, verdicts, err := m.recheck(ctx, id)
	if err != nil {
		return p, nil, err
	}
	rehearsal, err := rewind.Rehearse(ctx, m.Repo, verdicts)
	if err != nil {
		return p, nil, err
	}
	return p, &rehearsal, nil
}

// Execute runs a pending proposal, once. The proposal is returned with any error that concerns it.
func (m Manager) Execute(ctx context.Context, id string, options Options) (*Proposal, error) {
	if p, err := m.pending(id); err != nil { // the loser of a race need not wait for the winner
		return p, err
	}
	unlock, err := m.Store.Lock(ctx, m.Repo)
	if err != nil {
		p, refusal := m.pending(id)
		return p, cmp.Or(refusal, err)
	}
	defer unlock()
	p, verdicts, err := m.recheck(ctx, id)
	if err != nil {
		return p, err
	}
	if p.Risk == policy.High && !options.Confirmed {
		return p, needsConfirmation(p)
	}
	leave, err := hold(ctx, m.Store.presence(id))
	if err != nil {
		return p, err
	}
	defer leave()
	return p, m.runOnce(ctx, p, verdicts, options)
}

func (m Manager) pending(id string) (*Proposal, error) {
	p, err := m.Store.Find(id)
	switch {
	case err != nil:
		return nil, err
	case p.Root != m.Repo.Root:
		return nil, p.elsewhere()
	case p.State == Unknown:
		return p, core.Errorf(core.AlreadyRun, "%s was started, and its process died: outcome unknown", id).
			WithHint("see what it did with `dshkit git state`, then propose what is left")
	case p.State != Pending:
		return p, core.Errorf(core.AlreadyRun, "%s was executed before (%s)", id, p.State).WithHint("a proposal runs once; propose it again")
	}
	return p, nil
}

func (p *Proposal) elsewhere() error {
	return core.Errorf(core.NotFound, "%s was proposed for another checkout, %s", p.ID, p.Root).WithHint("name that one with -C")
}

// recheck trusts of a stored proposal only its commands.
func (m Manager) recheck(ctx context.Context, id string) (*Proposal, []policy.Verdict, error) {
	p, err := m.pending(id)
	if err != nil {
		return p, nil, err
	}
	vetted, verdicts, err := vet(m.Repo, Draft{Steps: p.Commands()})
	if err != nil {
		return vetted, nil, err
	}
	now, _, err := readPremises(ctx, m.Repo, verdicts, slices.Concat(p.outputs, m.Outputs))
	if err != nil {
		return p, nil, err
	}
	if changed := p.premises.changedIn(now); len(changed) > 0 {
		return p, nil, core.Errorf(core.Stale, "changed since %s was proposed: %s", id, strings.Join(changed, "; ")).WithHint("propose it again")
	}
	return p, verdicts, m.raise(ctx, p, verdicts)
}

func needsConfirmation(p *Proposal) error {
	var reasons []string
	for i, step := range p.Steps {
		if step.Risk == policy.High {
			reasons = append(reasons, fmt.Sprintf("step %d: %s", i+1, strings.Join(step.Reasons, ", ")))
		}
	}
	return core.Errorf(core.NeedsConfirmation, "the risk is high (%s)", strings.Join(reasons, "; ")).
		WithHint("see what it would do with `dshkit git execute %s --dry-run`, and run it with --confirm", p.ID)
}

// runOnce stores the proposal as running before its first step, so that not even a crash lets it run again.
func (m Manager) runOnce(ctx context.Context, p *Proposal, verdicts []policy.Verdict, options Options) error {
	point, err := m.saveForUndo(ctx, p, verdicts)
	if err != nil {
		return err
	}
	if len(p.Unsaved) > 0 {
		options.Warn("too large to save, so undo cannot bring back: " + strings.Join(p.Unsaved, ", "))
	}
	p.State, p.ExecutedAt = Running, new(m.Now())
	if err := m.Store.save(p); err != nil {
		p.State, p.ExecutedAt = Pending, nil
		return err
	}

	failed, err := m.runSteps(ctx, p, point, verdicts, options)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windUpTime)
	defer cancel()
	if point != nil {
		if err := point.Seal(ctx, p.ID); err != nil {
			options.Warn("this execution cannot be undone: " + err.Error())
		}
		defer rewind.Prune(ctx, m.Store.Home, m.Keep)
	}
	if p.State = Succeeded; err != nil {
		p.State, err = Failed, m.explain(ctx, p, failed, verdicts[failed], err)
	}
	if err := m.Store.save(p); err != nil {
		options.Warn(err.Error())
	}
	return err
}

// saveForUndo gives nil for steps that only read.
func (m Manager) saveForUndo(ctx context.Context, p *Proposal, verdicts []policy.Verdict) (*rewind.Point, error) {
	if p.Risk == policy.Safe {
		return nil, nil //nolint:nilnil // there is nothing to save
	}
	point, err := rewind.Save(ctx, m.Repo, m.Store.Home, verdicts)
	if err != nil {
		return nil, err
	}
	p.Unsaved = point.Unsaved
	return point, point.Start(p.ID)
}

// errRiskRose stops an execution whose earlier steps, or fetched commits, have made the next step riskier than was allowed.
var errRiskRose = errors.New("its risk has risen since the execution began")

func (m Manager) runSteps(ctx context.Context, p *Proposal, point *rewind.Point, verdicts []policy.Verdict, options Options) (failed int, err error) {
	ctx, cancel := within(ctx, options.Timeout)
	defer cancel()
	for i, verdict := range verdicts {
		step, pull := &p.Steps[i], split(verdict)
		if pull != nil {
			if err := m.runStep(ctx, step, gitexec.Call{Args: pull.fetch}); err != nil {
				return i, err
			}
			step.ExitCode, pull.fetchHead = nil, readFetchHead(m.Repo)
		}
		if i > 0 || pull != nil {
			if verdict, err = m.reassess(ctx, p, i, point, options); err != nil {
				return i, err
			}
		}
		call := gitexec.Call{Args: verdict.Args, Inert: verdict.Risk == policy.Safe}
		if pull != nil {
			call = pull.secondHalf(ctx, m.Repo, verdict)
		}
		if err := m.runStep(ctx, step, call); err != nil {
			return i, err
		}
	}
	return 0, nil
}

// reassess judges a step by the repository as the execution has left it so far, and saves what that puts at risk.
func (m Manager) reassess(ctx context.Context, p *Proposal, i int, point *rewind.Point, options Options) (policy.Verdict, error) {
	verdict, err := policy.Raise(ctx, m.Repo, policy.Check(p.Steps[i].Command))
	if err != nil {
		return verdict, err
	}
	if p.note(i, verdict); verdict.Risk == policy.Reject || verdict.Risk == policy.High && !options.Confirmed {
		return verdict, core.Errorf(core.GitFailed, "%w: %s", errRiskRose, strings.Join(verdict.Reasons, "; "))
	}
	if point == nil {
		return verdict, nil
	}
	unsaved, err := point.Widen(ctx, verdict)
	if len(unsaved) > 0 {
		err = core.Errorf(core.GitFailed, "%w: it would overwrite what is too large to save: %s", errRiskRose, strings.Join(unsaved, ", "))
	}
	return verdict, err
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, core.Errorf(core.Timeout, "git was stopped after %s", limit).WithHint("raise --timeout"))
}

func (m Manager) runStep(ctx context.Context, step *Step, call gitexec.Call) error {
	call.Ends = maxReadOutput
	out, err := m.Repo.Run(ctx, call)
	step.Stdout = shorten(step.Stdout+m.Repo.Redact(string(out.Stdout)), maxOutput)
	step.Stderr = shorten(step.Stderr+m.Repo.Redact(string(out.Stderr)), maxOutput)
	if err != nil {
		return err
	}
	step.ExitCode = &out.ExitCode
	if noMatch := call.Args[0] == "grep" && out.ExitCode == 1; out.ExitCode == 0 || noMatch {
		return nil
	}
	return core.Errorf(core.GitFailed, "%s", cmp.Or(gist(step.Stdout, step.Stderr), fmt.Sprint("exit status ", out.ExitCode)))
}

// gist picks the line in which git says what went wrong.
func gist(stdout, stderr string) (last string) {
	for line := range strings.Lines(stdout + "\n" + stderr) {
		line = strings.TrimSpace(line)
		for _, label := range []string{"fatal: ", "error: "} {
			if said, ok := strings.CutPrefix(line, label); ok {
				return shorten(strings.TrimSuffix(said, ":"), maxIntent)
			}
		}
		if line != "" && !strings.HasPrefix(line, "hint:") {
			last = line
		}
	}
	return shorten(last, maxIntent)
}
