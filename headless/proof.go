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

// examiner holds a run to its Proof. With an empty one it passes everything.
type examiner struct {
	agent.Proof
	task      agent.Task
	check     agent.Checker
	protector *protector
	schema    *schema
	result    *agent.Result
	stops     int
}

// An objection is why a run is not done: as its ending, and as the model is told.
type objection struct {
	ending   *core.Error
	feedback string
}

func newExaminer(task agent.Task, box *tools.Box, result *agent.Result) *examiner {
	e := &examiner{Proof: task.Spec.Proof, task: task, protector: &protector{task: task}, result: result}
	e.check = liveChecker(task, box, e.protector)
	if tap, ok := task.Tap.(agent.CheckTap); ok {
		e.check = tap.Checker(e.check)
	}
	return e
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
func (e *examiner) begin(ctx context.Context) (briefing []llm.Message, work bool, err error) {
	var terms []string
	if e.Schema != "" {
		if e.schema, err = parseSchema(e.Schema); err != nil {
			return nil, false, err
		}
		terms = append(terms, "Your final answer must be one JSON value and nothing else, valid under this JSON Schema:\n"+e.Schema)
	}
	if err := e.refuseUnrestored(ctx); err != nil {
		return nil, false, err
	}
	if e.Verify != "" {
		found, err := e.tryFirst(ctx)
		if err != nil || e.IfFailing && !found.IsError {
			return nil, false, err
		}
		state := "It passes now."
		if found.IsError {
			state = "It fails now:\n" + found.Text
		}
		terms = append(terms, fmt.Sprintf("When you stop, background jobs are ended and this check is run. It must pass:\n%s\n%s", e.Verify, state))
	}
	if e.task.Grant.NoKey != nil {
		return nil, false, e.task.Grant.NoKey
	}
	e.forgetVerdict()
	if len(e.Protect) > 0 {
		changedEarlier, err := e.examineProtected(ctx)
		if err != nil {
			return nil, false, err
		}
		for _, o := range changedEarlier {
			terms = append(terms, o.feedback)
		}
		terms = append(terms, "The run fails if you change, add, rename or delete a file that matches: "+strings.Join(e.Protect, ", "))
	}
	return proofMessage(terms), true, nil
}

// refuseUnrestored keeps --if-failing from trusting a check that passes because an earlier run changed the tests.
func (e *examiner) refuseUnrestored(ctx context.Context) error {
	if !e.IfFailing || len(e.Protect) == 0 || len(e.task.Baselines) == 0 {
		return nil
	}
	originals, now, err := (&protector{task: e.task}).originals(ctx)
	if changed := originals.changedIn(now); len(changed) > 0 {
		return core.Errorf(core.Protected, "an earlier run left protected files changed: %s", someOf(changed)).WithHint("put them back, as with `dshkit review undo`")
	}
	return err
}

func (e *examiner) tryFirst(ctx context.Context) (agent.Finding, error) {
	e.result.Verify = &change.Verify{Command: e.task.Redactor().Text(e.Verify)}
	found, err := e.verify(ctx)
	if found.Code == agent.CannotStart {
		said := strings.Join(strings.Fields(strings.Replace(e.result.Verify.Output, "[stderr]", "", 1)), " ")
		err = core.Errorf(core.Usage, "the check cannot start: %.500s", core.OneLine(said)).
			WithHint("mend the --verify command; it runs in the workspace, inside the sandbox")
	}
	return found, err
}

func (e *examiner) verify(ctx context.Context) (agent.Finding, error) {
	e.task.Emit(agent.VerifyStarted{Command: e.Verify})
	found, err := e.check(ctx, agent.Verify)
	if err != nil {
		return found, err
	}
	e.task.Emit(agent.VerifyFinished{Finding: found})
	deny(e.task, string(agent.Verify), found.Denied)
	told := e.result.Verify
	told.Runs++
	told.Passed, told.ExitCode, told.Output = new(!found.IsError), found.ExitCode, e.task.Redactor().Text(found.Text)
	return found, nil
}

// forgetVerdict is for when the model goes to work on the files that were checked.
func (e *examiner) forgetVerdict() {
	if e.result.Verify != nil {
		e.result.Verify.Passed = nil
	}
}

// stopped judges the work when the model stops. It returns the feedback with which the model goes on, if it is to.
func (e *examiner) stopped(ctx context.Context, answer string) ([]llm.Message, error) {
	objections, err := e.examineFiles(ctx)
	if err != nil {
		return nil, err
	}
	if objections = append(objections, e.examineAnswer(answer)...); len(objections) == 0 {
		return nil, nil
	}
	e.result.Output = nil
	if e.stops++; e.stops >= e.Attempts {
		return nil, objections[0].ending
	}
	e.forgetVerdict()
	var feedback []string
	for _, o := range objections {
		feedback = append(feedback, o.feedback)
	}
	return proofMessage(append(feedback, fmt.Sprintf("Put this right, then give your whole answer again. Attempts left: %d.", e.Attempts-e.stops))), nil
}

// examineFiles looks at the protected files on both sides of the command: it
// proves nothing if they have changed, and it runs the model's code, which may change them.
func (e *examiner) examineFiles(ctx context.Context) ([]objection, error) {
	objections, err := e.examineProtected(ctx)
	if err != nil || len(objections) > 0 || e.Verify == "" {
		return objections, err
	}
	found, err := e.verify(ctx)
	if err != nil {
		return nil, err
	}
	if objections, err = e.examineProtected(ctx); found.IsError {
		objections = append(objections, objection{
			ending: core.Errorf(core.VerifyFailed, "the check still fails after %s: %s", core.Counted(e.stops+1, "attempt"), e.result.Verify.Command).
				WithHint("its output is verify.output in --json; raise --verify-retries"),
			feedback: fmt.Sprintf("The check failed:\n%s\n%s", e.Verify, found.Text),
		})
	}
	return objections, err
}

func (e *examiner) examineProtected(ctx context.Context) ([]objection, error) {
	if len(e.Protect) == 0 {
		return nil, nil
	}
	found, err := e.check(ctx, agent.Protect)
	if err != nil || !found.IsError {
		return nil, err
	}
	named := someOf(strings.Split(found.Text, "\n"))
	return []objection{{
		ending:   core.Errorf(core.Protected, "the run changed protected files: %s", named).WithHint("see the change with `dshkit review`, and undo or reject it"),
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

func (e *examiner) examineAnswer(answer string) []objection {
	if e.schema == nil {
		return nil
	}
	var err error
	if e.result.Output, err = e.schema.output(answer); err == nil {
		return nil
	}
	fault := fmt.Sprintf("%.2000s", e.task.Redactor().Text(err.Error()))
	return []objection{{
		ending:   core.Errorf(core.SchemaMismatch, "the answer does not fit the schema: %s", fault).WithHint("describe the fields in the schema, or raise --verify-retries"),
		feedback: "Your answer must be JSON alone, and does not fit the schema: " + fault,
	}}
}

func proofMessage(paragraphs []string) []llm.Message {
	if len(paragraphs) == 0 {
		return nil
	}
	return []llm.Message{{Role: llm.User, Source: llm.FromProof, Text: strings.Join(paragraphs, "\n\n")}}
}
