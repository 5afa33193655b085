package headless

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/headless/tools"
)

// verifier checks that a run meets its Proof. With an empty one it passes everything.
type verifier struct {
	agent.Proof
	task      agent.Task
	check     agent.Checker
	protector *protector
	schema    *schema
	result    *agent.Result
	stops     int
}

// An unmetTerm is why a run is not done: as its error, and as the model is told.
type unmetTerm struct {
	failure  *core.Error
	feedback string
}

func newVerifier(task agent.Task, box *tools.Box, result *agent.Result) *verifier {
	v := &verifier{Proof: task.Spec.Proof, task: task, protector: &protector{task: task}, result: result}
	v.check = liveChecker(task, box, v.protector)
	if tap, ok := task.Tap.(agent.CheckTap); ok {
		v.check = tap.Checker(v.check)
	}
	return v
}

func liveChecker(task agent.Task, box *tools.Box, protected *protector) agent.Checker {
	proof := task.Spec.Proof
	return func(ctx context.Context, check agent.Check) (agent.Finding, error) {
		switch {
		case check == agent.Protect:
			return protected.check(ctx)
		case proof.Verify == task.Grant.Verify:
		case task.Grant.Permission == core.FullAccess:
			return agent.Finding{}, core.Errorf(core.NotReplayable, "a cassette's check runs only in the sandbox").
				WithHint("leave out %s, or name the command with --verify", core.FullAccess)
		case redact.HasMarker(proof.Verify):
			return agent.Finding{}, core.Errorf(core.NotReplayable, "a secret was taken out of the cassette's check").WithHint("name the command with --verify")
		}
		return box.Verify(ctx, proof.Verify, time.Duration(proof.TimeoutMs)*time.Millisecond)
	}
}

// begin does all that can be done before a request is paid for. It returns what
// the model must know beforehand, and whether there is work for it.
func (v *verifier) begin(ctx context.Context) (briefing []llm.Message, work bool, err error) {
	var terms []string
	if v.Schema != "" {
		if v.schema, err = parseSchema(v.Schema); err != nil {
			return nil, false, err
		}
		terms = append(terms, "Your final answer must be one JSON value and nothing else, valid under this JSON Schema:\n"+v.Schema)
	}
	if err := v.refuseUnrestored(ctx); err != nil {
		return nil, false, err
	}
	if v.Verify != "" {
		found, err := v.tryFirst(ctx)
		if err != nil || v.IfFailing && !found.IsError {
			return nil, false, err
		}
		state := "It passes now."
		if found.IsError {
			state = "It fails now:\n" + found.Text
		}
		terms = append(terms, fmt.Sprintf("When you stop, background jobs are ended and this check is run. It must pass:\n%s\n%s", v.Verify, state))
	}
	if v.task.Grant.NoKey != nil {
		return nil, false, v.task.Grant.NoKey
	}
	v.forgetVerdict()
	if len(v.Protect) > 0 {
		changedEarlier, err := v.checkProtected(ctx)
		if err != nil {
			return nil, false, err
		}
		for _, term := range changedEarlier {
			terms = append(terms, term.feedback)
		}
		terms = append(terms, "The run fails if you change, add, rename or delete a file that matches: "+strings.Join(v.Protect, ", "))
	}
	return proofMessage(terms), true, nil
}

// refuseUnrestored keeps --if-failing from trusting a check that passes because an earlier run changed the tests.
func (v *verifier) refuseUnrestored(ctx context.Context) error {
	if !v.IfFailing || len(v.Protect) == 0 || len(v.task.Baselines) == 0 {
		return nil
	}
	originals, now, err := (&protector{task: v.task}).originals(ctx)
	if changed := originals.changedIn(now); len(changed) > 0 {
		return core.Errorf(core.Protected, "an earlier run left protected files changed: %s", someOf(changed)).WithHint("put them back, as with `dshkit review undo`")
	}
	return err
}

func (v *verifier) tryFirst(ctx context.Context) (agent.Finding, error) {
	v.result.Verify = &change.Verify{Command: v.task.Redactor().Text(v.Verify)}
	found, err := v.verify(ctx)
	if found.Code == agent.CannotStart {
		said := strings.Join(strings.Fields(strings.Replace(v.result.Verify.Output, "[stderr]", "", 1)), " ")
		err = core.Errorf(core.Usage, "the check cannot start: %.500s", core.OneLine(said)).
			WithHint("mend the --verify command; it runs in the workspace, inside the sandbox")
	}
	return found, err
}

func (v *verifier) verify(ctx context.Context) (agent.Finding, error) {
	v.task.Emit(agent.VerifyStarted{Command: v.Verify})
	found, err := v.check(ctx, agent.Verify)
	if err != nil {
		return found, err
	}
	v.task.Emit(agent.VerifyFinished{Finding: found})
	deny(v.task, string(agent.Verify), found.Denied)
	told := v.result.Verify
	told.Runs++
	told.Passed, told.ExitCode, told.Output = new(!found.IsError), found.ExitCode, v.task.Redactor().Text(found.Text)
	return found, nil
}

// forgetVerdict is for when the model goes to work on the files that were checked.
func (v *verifier) forgetVerdict() {
	if v.result.Verify != nil {
		v.result.Verify.Passed = nil
	}
}

// stopped judges the work when the model stops. It returns the feedback with which the model goes on, if it is to.
func (v *verifier) stopped(ctx context.Context, answer string) ([]llm.Message, error) {
	unmet, err := v.checkFiles(ctx)
	if err != nil {
		return nil, err
	}
	if unmet = append(unmet, v.checkAnswer(answer)...); len(unmet) == 0 {
		return nil, nil
	}
	v.result.Output = nil
	if v.stops++; v.stops >= v.Attempts {
		return nil, unmet[0].failure
	}
	v.forgetVerdict()
	var feedback []string
	for _, term := range unmet {
		feedback = append(feedback, term.feedback)
	}
	return proofMessage(append(feedback, fmt.Sprintf("Put this right, then give your whole answer again. Attempts left: %d.", v.Attempts-v.stops))), nil
}

// checkFiles looks at the protected files on both sides of the command: it
// proves nothing if they have changed, and it runs the model's code, which may change them.
func (v *verifier) checkFiles(ctx context.Context) ([]unmetTerm, error) {
	unmet, err := v.checkProtected(ctx)
	if err != nil || len(unmet) > 0 || v.Verify == "" {
		return unmet, err
	}
	found, err := v.verify(ctx)
	if err != nil {
		return nil, err
	}
	if unmet, err = v.checkProtected(ctx); found.IsError {
		unmet = append(unmet, unmetTerm{
			failure: core.Errorf(core.VerifyFailed, "the check still fails after %s: %s", core.Counted(v.stops+1, "attempt"), v.result.Verify.Command).
				WithHint("its output is verify.output in --json; raise --verify-retries"),
			feedback: fmt.Sprintf("The check failed:\n%s\n%s", v.Verify, found.Text),
		})
	}
	return unmet, err
}

func (v *verifier) checkProtected(ctx context.Context) ([]unmetTerm, error) {
	if len(v.Protect) == 0 {
		return nil, nil
	}
	found, err := v.check(ctx, agent.Protect)
	if err != nil || !found.IsError {
		return nil, err
	}
	named := someOf(strings.Split(found.Text, "\n"))
	return []unmetTerm{{
		failure:  core.Errorf(core.Protected, "the run changed protected files: %s", named).WithHint("see the change with `dshkit review`, and undo or reject it"),
		feedback: "These protected files must be put back exactly as they were: " + named,
	}}, nil
}

func someOf(files []string) string {
	const maxNamed = 50
	if more := len(files) - maxNamed; more > 0 {
		files = append(files[:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(files, ", ")
}

func (v *verifier) checkAnswer(answer string) []unmetTerm {
	if v.schema == nil {
		return nil
	}
	var err error
	if v.result.Output, err = v.schema.output(answer); err == nil {
		return nil
	}
	fault := fmt.Sprintf("%.2000s", v.task.Redactor().Text(err.Error()))
	return []unmetTerm{{
		failure:  core.Errorf(core.SchemaMismatch, "the answer does not fit the schema: %s", fault).WithHint("describe the fields in the schema, or raise --verify-retries"),
		feedback: "Your answer must be JSON alone, and does not fit the schema: " + fault,
	}}
}

func proofMessage(paragraphs []string) []llm.Message {
	if len(paragraphs) == 0 {
		return nil
	}
	return []llm.Message{{Role: llm.User, Source: llm.FromProof, Text: strings.Join(paragraphs, "\n\n")}}
}
