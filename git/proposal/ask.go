package proposal

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

// Job is the agent.Spec.Job of a run that asks for a proposal.
const Job = "git propose"

//go:embed prompt.md
var systemPrompt string

// Equipped gives a task of this Job its system prompt and its tools, and passes on any other as it is.
func Equipped(next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		if task.Spec.Job == Job {
			task.System = systemPrompt
			task.Tools = toolbox{open: sync.OnceValues(func() (*gitexec.Repo, error) { return gitexec.Open(ctx, task.Dir, task.Grant.Vars) })}
		}
		return next(ctx, task)
	}
}

// Ask has a model draft what task asks for. The runner must be Equipped.
// The draft may come from a cassette, and so counts as unchecked.
func Ask(ctx context.Context, run agent.Runner, task agent.Task) (Draft, agent.Result, error) {
	task.Spec.Job, task.Grant.Permission = Job, core.ReadOnly // so that no cassette can write a file
	var accepted *llm.ToolCall
	refused := ""
	result, err := run(ctx, task.Listening(func(event agent.Event) {
		switch finished, _ := event.(agent.CallFinished); {
		case finished.Call.Name != proposeTool || accepted != nil:
		case finished.Output.Final:
			accepted = &finished.Call
		default:
			refused = "; its last try was refused: " + strings.TrimPrefix(finished.Output.Text, "Error: ")
		}
	}))
	const hint = "say more exactly what you want, or give the commands with --step"
	switch status := agent.StatusOf(err); {
	case core.HasCode(err, core.MaxSteps), core.HasCode(err, core.Loop):
		err = core.Errorf(core.AsError(err).Code, "the model had no proposal after %s%s", core.Counted(result.Steps, "step"), refused).WithHint(hint)
	case status == agent.Limited, status == agent.TimedOut: // their hints speak of resuming a session
		err = core.AsError(err).WithHint("raise that limit, or give the commands with --step")
	case err == nil && accepted == nil:
		said := shorten(task.Redactor().Text(strings.TrimSpace(*result.Answer)), maxExplanation)
		err = core.Errorf(core.NoProposal, "the model proposed nothing: %s", cmp.Or(said, "it gave no reason")).WithHint(hint)
	}
	if err != nil {
		return Draft{}, result, err
	}
	draft, err := draftIn(*accepted)
	if err == nil && slices.ContainsFunc(draft.Steps, redact.HasMarker) {
		err = core.Errorf(core.Rejected, "a step has a marker where a secret was taken out").WithHint(hint)
	}
	return draft, result, err
}

// Failure describes a failed execution for the model. It has no id or time, so that a cassette can match it.
func (m Manager) Failure(id string) (agent.Attachment, error) {
	p, err := m.Store.Find(id)
	switch {
	case err != nil:
		return agent.Attachment{}, err
	case p.Root != m.Repo.Root:
		return agent.Attachment{}, p.elsewhere()
	case p.Diagnostics == nil:
		return agent.Attachment{}, core.Errorf(core.Usage, "%s has no failure to fix: it is %s", id, p.State).WithHint("--fix takes the id of an execution that failed")
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Goal: %s\n", cmp.Or(p.Intent, "that of the steps below"))
	for i, step := range p.Steps {
		outcome := [...]string{"Done", "FAILED", "Not run"}[1+cmp.Compare(i+1, p.Diagnostics.Step)]
		fmt.Fprintf(&text, "%s: %s\n", outcome, step.Command)
	}
	fmt.Fprintf(&text, "The failed step printed:\n%s\n", strings.TrimSpace(p.Diagnostics.Output))
	return agent.Attachment{Name: "failure", Text: text.String()}, nil
}
