package cassette

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// checkEntry is the outcome of a check that the run made after a step of the main lane, or at step 0 before any.
type checkEntry struct {
	Tool     toolEntry `json:",embed"` //nolint:staticcheck // this JSON library has the option
	ExitCode *int      `json:"exitCode,omitzero"`
}

type madeCheck struct {
	agent.Finding
	check agent.Check
	step  int
}

type recordedCheck struct {
	result
	exitCode *int
}

// Checker implements agent.CheckTap.
func (r *recorder) Checker(live agent.Checker) agent.Checker {
	return func(ctx context.Context, check agent.Check) (agent.Finding, error) {
		r.noteFolders()
		found, err := live(ctx, check)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.checks = append(r.checks, madeCheck{Finding: found, check: check, step: len(r.lanes[""])})
		}
		return found, err
	}
}

// writeChecks adds the checks that followed a step.
func (r *recorder) writeChecks(w *Writer, lane string, step int, places Places, effects *effectEncoder) error {
	var errs []error
	for _, taken := range r.checks {
		if lane == "" && taken.step == step {
			entry := toolEntryOf(string(taken.check), taken.Output, places)
			entry.Entry, entry.Step, entry.Effect = Entry{KindCheck, mainLane}, step, effects.encode(taken.Effect)
			errs = append(errs, w.Write(checkEntry{Tool: entry, ExitCode: taken.ExitCode}))
		}
	}
	return errors.Join(errs...)
}

func (r *runReader) readCheck(line Line) error {
	var entry checkEntry
	if err := line.Decode(&entry); err != nil {
		return err
	}
	if entry.Tool.Lane != mainLane || entry.Tool.Step != len(r.open.lanes[mainLane]) {
		return errors.New("this check is out of place")
	}
	edits, err := r.effects.decode(entry.Tool.Effect)
	r.open.checks = append(r.open.checks, recordedCheck{result{toolEntry: entry.Tool, edits: edits}, entry.ExitCode})
	r.open.effects = append(r.open.effects, entry.Tool.Effect...)
	return err
}

// isUnproven reports whether a run ended because it did not meet its Proof.
func isUnproven(err error) bool {
	return core.HasCode(err, core.VerifyFailed) || core.HasCode(err, core.Protected) || core.HasCode(err, core.SchemaMismatch)
}

// hadNoWork reports whether the run ended because its check passed at the start.
func (r *Run) hadNoWork() bool {
	return r.start.Proof.IfFailing && len(r.checks) == 1 && !r.checks[0].IsError
}

// Checker implements agent.CheckTap. Checks are live when the shell is.
func (p *player) Checker(live agent.Checker) agent.Checker {
	return func(ctx context.Context, check agent.Check) (agent.Finding, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if err := p.switchLane(ctx, "", p.mainTools); err != nil {
			return agent.Finding{}, err
		}
		recorded, err := p.claimCheck(check)
		if err != nil {
			return agent.Finding{}, err
		}
		if !p.live.Shell() || recorded.Code == agent.GateRejected {
			p.files.replayed(&recorded.result)
			return agent.Finding{Output: p.output(&recorded.result), ExitCode: recorded.exitCode}, nil
		}
		var found agent.Finding
		asTool := tapped{call: func(ctx context.Context, _ llm.ToolCall) (agent.Output, error) {
			found, err = live(ctx, check)
			return found.Output, err
		}}
		if err := p.files.catchUp(ctx, p.mainTools); err != nil {
			return found, err
		}
		output, err := p.callLive(ctx, asTool, checkAsCall(check, p.task.Spec.Proof), &recorded.result)
		if err == nil && found.IsError != recorded.IsError { // whatever --ignore masks
			err = p.differ(Divergence{Step: recorded.Step, Kind: OtherResult, Where: string(check), Diff: p.matcher.diff(recorded.Result, found.Text)})
		} else {
			found.Output = output
		}
		return found, err
	}
}

func checkAsCall(check agent.Check, proof agent.Proof) llm.ToolCall {
	call := llm.ToolCall{Name: string(check)}
	if check == agent.Verify {
		arguments, _ := json.Marshal(map[string]string{"command": proof.Verify}, core.LenientJSON()) // any string can be encoded
		call.Arguments = string(arguments)
	}
	return call
}

func (p *player) claimCheck(check agent.Check) (*recordedCheck, error) {
	if p.checked == 0 { // a finding says nothing of another command, and no request may follow
		was, now := map[string]string{}, map[string]string{}
		describeProof(was, p.run.start.Proof)
		describeProof(now, p.task.Spec.Proof)
		if where, diff, differs := p.matcher.Difference(was, now); differs {
			return nil, (&Divergence{Step: 1, Kind: OtherRequest, Where: where, Diff: diff}).AsError()
		}
	}
	if p.checked == len(p.run.checks) || p.run.checks[p.checked].Name != string(check) {
		miss := Divergence{Step: len(p.run.lanes[mainLane]), Kind: OtherCall, Where: string(check)}
		return nil, cmp.Or(p.recordedEnding(), miss.AsError())
	}
	p.checked++
	return &p.run.checks[p.checked-1], nil
}

func describeProof(parts map[string]string, proof agent.Proof) {
	parts["--verify"] = proof.Verify
	parts["--if-failing"] = fmt.Sprint(proof.IfFailing)
	parts["--protect"] = strings.Join(slices.Sorted(slices.Values(proof.Protect)), "\n")
	parts["--schema"] = proof.Schema
}

func (p Places) hideProof(proof agent.Proof) agent.Proof {
	proof.Verify, proof.Schema = p.Hide(proof.Verify), p.Hide(proof.Schema)
	return proof
}

// completeProof fills in from the recording what proof leaves open.
func (r *Run) completeProof(proof agent.Proof, places Places) agent.Proof {
	stored := r.start.Proof
	if len(proof.Protect) == 0 {
		proof.Protect = stored.Protect
	}
	proof.Verify, proof.Schema = cmp.Or(proof.Verify, places.Expand(stored.Verify)), cmp.Or(proof.Schema, places.Expand(stored.Schema))
	proof.TimeoutMs, proof.Attempts = cmp.Or(proof.TimeoutMs, stored.TimeoutMs), cmp.Or(proof.Attempts, stored.Attempts)
	proof.IfFailing = proof.IfFailing || stored.IfFailing
	return proof
}
