package commands

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/git/policy"
	"dshkit/git/proposal"
	"dshkit/git/rewind"
	"dshkit/headless"
)

// maxProposalReplies leaves the model a look at the repository and several tries.
const maxProposalReplies = 8

func gitProposeCommand() *command {
	return &command{
		name:     "propose",
		operands: "[REQUEST | -]",
		summary:  "Turn a request into git commands, and run none of them",
		description: `The model reads the repository and proposes steps; with --step you give them, and no model is asked.
			Steps run at the top of the checkout. The text can be copied into a shell: all but the commands is a comment.

			Exit status 1 means that the model proposed nothing; 3 that a step is rejected.`,
		examples: []string{
			`dshkit git propose "move my last two commits to a new branch"`,
			`dshkit git propose --step "git add -u" --step "git commit -m 'Fix typo'" --json | dshkit git execute -`,
			`dshkit git propose "tag this as v2.1" --execute`,
			`dshkit git propose --fix g-k3vq7xw2m4ab`,
		},
		flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "step", Usage: "propose the git command `CMD`; can be repeated"},
			&cli.StringFlag{Name: "fix", Usage: "ask for a way on from the failed execution `ID`"},
			&cli.BoolFlag{Name: "execute", Usage: "show the steps and their dry run, then execute them"},
			confirmFlag(),
			&cli.StringFlag{Name: "record", Usage: "also write the model's part to the cassette `FILE`"},
			&cli.StringFlag{Name: "replay", Usage: "take the model's part from the cassette `FILE`"},
		}, playbackFlags()),
		settings: []string{"model", "effort", "base-url", "protocol", "context-window", "timeout", "idle-timeout", "max-steps", "max-cost", "currency", "prices"},
		run:      propose,
	}
}

type proposalReport struct {
	*proposal.Proposal
	DryRun *rewind.Rehearsal `json:"dryRun,omitzero"`
	Run    *runReport        `json:"run,omitzero"` // the model's part

	fromSubfolder bool
	executing     bool // so the text need not say how to
}

func propose(in *invocation) (report, error) {
	if err := refuseIdleProposeFlags(in); err != nil {
		return nil, err
	}
	manager, err := proposalManager(in)
	if err != nil {
		return nil, err
	}
	found := &proposalReport{fromSubfolder: manager.Repo.Prefix != ""}
	draft := proposal.Draft{Intent: strings.Join(slices.Concat(in.operands, in.rest), " "), Steps: in.flags.StringSlice("step")}
	if !in.flags.IsSet("step") {
		if draft, found.Run, err = askForDraft(in, manager); err != nil {
			return found, err
		}
	}
	if found.Proposal, err = manager.Propose(in.ctx, draft); err != nil {
		return found, err
	}
	if !in.flags.Bool("execute") {
		return found, nil
	}
	limit := executionTime
	found.executing = true
	if settings, _ := in.settings(); in.flags.IsSet("timeout") { // proposalManager has loaded them
		limit = settings.Timeout
	}
	id := found.ID
	if _, found.DryRun, err = manager.Rehearse(in.ctx, id, limit); err == nil {
		if !in.quiet {
			found.writeText(in.stderr)
		}
		err = found.execute(in, manager, id, limit, !in.quiet)
	}
	if core.HasCode(err, core.NeedsConfirmation) {
		err = core.AsError(err).WithHint("to run it: dshkit git execute %s --confirm", id)
	}
	return found.unlessRefused(err), err
}

func refuseIdleProposeFlags(in *invocation) error {
	if in.flags.IsSet("confirm") && !in.flags.Bool("execute") {
		return in.command.usageError("--confirm does nothing without --execute")
	}
	for _, name := range slices.Concat([]string{"fix", "record", "replay"}, flagNames(playbackFlags()), in.command.settings) {
		if in.flags.IsSet("step") && in.flags.IsSet(name) && (name != "timeout" || !in.flags.Bool("execute")) {
			return in.command.usageError("--%s does nothing with --step, which asks no model", name)
		}
	}
	return nil
}

func askForDraft(in *invocation, manager proposal.Manager) (proposal.Draft, *runReport, error) {
	started := in.env.Now()
	plan, err := newRunPlan(in, proposal.Equipped(headless.Run))
	if err != nil {
		return proposal.Draft{}, nil, err
	}
	spec := &plan.task.Spec
	if !in.flags.IsSet("max-steps") {
		spec.Limits.MaxSteps = min(spec.Limits.MaxSteps, maxProposalReplies)
	}
	if err = readRequest(in, manager, spec, plan.replaying); err == nil && plan.live.Model {
		err = plan.connectModel(in, plan.settings)
	}
	if err != nil {
		return proposal.Draft{}, nil, err
	}
	progress := newProgress(in, plan.task)
	plan.task.Emit = progress.listen
	draft, result, err := proposal.Ask(in.ctx, plan.runner, plan.task)
	err = plan.task.AlsoFailed(err, plan.task.Budget.LedgerErr())
	result.Answer = nil // the proposal or the error has it, without secrets
	run := newRunReport(plan, result, err, in.env.Now().Sub(started))
	progress.summarize(run)
	return draft, run, err
}

func readRequest(in *invocation, manager proposal.Manager, spec *agent.Spec, optional bool) (err error) {
	fixing := in.flags.IsSet("fix")
	if !fixing || len(in.operands)+len(in.rest) > 0 {
		ctx, cancel := spec.Limits.WithTimeout(in.ctx)
		defer cancel()
		if spec.Prompt, err = readTask(ctx, in, true); err != nil {
			return err
		}
	}
	if fixing {
		failure, err := manager.Failure(in.flags.String("fix"))
		spec.Prompt, spec.Attachments = cmp.Or(spec.Prompt, "This execution failed. Propose what reaches its goal from here."), []agent.Attachment{failure}
		return err
	}
	if spec.Prompt == "" && !optional {
		return core.Errorf(core.Usage, "there is no request").WithHint(`give one as in: dshkit git propose "commit what is staged", or use --step`)
	}
	return nil
}

func (r *proposalReport) writeText(out *stream) {
	switch {
	case r.Proposal == nil:
	case r.ExecutedAt != nil:
		r.writeExecution(out)
	default:
		r.writeScript(out, r.Proposal)
		if r.DryRun != nil {
			out.printf("\n")
			writeRehearsal(out, *r.DryRun)
		}
	}
}

// writeScript writes what a shell can take as it stands. As in an execution, the first failure stops the rest.
func (r *proposalReport) writeScript(out *stream, p *proposal.Proposal) {
	writeComment(out, p.Intent, color.Bold)
	writeComment(out, p.Explanation, color.Faint)
	for i, step := range p.Steps {
		if step.Risk >= policy.High {
			writeComment(out, step.Risk.String()+": "+strings.Join(step.Reasons, "; "), color.FgRed)
		}
		if p.State == proposal.Rejected {
			writeComment(out, step.Command)
			continue
		}
		if r.fromSubfolder {
			step.Command = "git -C " + policy.Quote([]string{p.Root}) + strings.TrimPrefix(step.Command, "git")
		}
		if i < len(p.Steps)-1 {
			step.Command += " &&"
		}
		out.printf("%s\n", step.Command)
	}
	if len(p.Hooks) > 0 {
		writeComment(out, "hooks that may run: "+strings.Join(p.Hooks, ", "), color.Faint)
	}
	if len(p.Unsaved) > 0 {
		writeComment(out, "too large for undo to save: "+strings.Join(p.Unsaved, ", "), color.FgRed)
	}
	switch next := "dshkit git execute " + p.ID; {
	case p.ID == "":
	case r.executing && p == r.Proposal:
		writeComment(out, p.ID+", "+p.Risk.String()+" risk", color.Faint)
	default:
		if p.Risk == policy.High {
			next += " --confirm"
		}
		writeComment(out, p.Risk.String()+" risk; to run it: "+next, color.Faint)
	}
}

// writeComment escapes control characters in a pipe too, since a pasted CR would end the comment.
func writeComment(out *stream, text string, style ...color.Attribute) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		out.printf("%s\n", paint(strings.TrimSpace("# "+core.Printable(strings.TrimRight(line, "\r\n"))), style...))
	}
}
