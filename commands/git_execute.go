package commands

import (
	"slices"
	"time"

	"github.com/fatih/color"
	"github.com/tidwall/gjson"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/git/proposal"
)

const (
	executionTime    = 10 * time.Minute
	maxPipedProposal = 4 << 20
)

func gitExecuteCommand() *command {
	return &command{
		name:     "execute",
		operands: "ID | -",
		summary:  "Run a proposal, once",
		description: `The steps are checked again, and refused if what they depend on has changed. The first failure stops
			the rest. With -, the id is read from what ` + "`propose --json`" + ` printed; nothing else in it counts.

			Exit status 1 means that a step failed; 3 that nothing was run.`,
		examples: []string{
			`dshkit git execute g-k3vq7xw2m4ab --dry-run`,
			`dshkit git propose "delete merged branches" --json | dshkit git execute - --confirm`,
		},
		flags: []cli.Flag{
			confirmFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "show what it would do to refs and files, and change nothing"},
			&cli.DurationFlag{Name: "timeout", Value: executionTime, Usage: "stop the steps after `DURATION`"},
		},
		run: executeProposal,
	}
}

func confirmFlag() cli.Flag {
	return &cli.BoolFlag{Name: "confirm", Usage: "run it even if its risk is high"}
}

func proposalManager(in *invocation) (proposal.Manager, error) {
	repo, err := repoOf(in)
	if err != nil {
		return proposal.Manager{}, err
	}
	settings, err := in.settings()
	return proposal.Manager{
		Repo: repo, Store: proposal.Store{Home: settings.Home}, Keep: in.retention(settings), Now: in.env.Now, Outputs: redirectedOutputs(in.env),
	}, err
}

func executeProposal(in *invocation) (report, error) {
	limit := in.flags.Duration("timeout")
	id, err := proposalID(in)
	if err != nil {
		return nil, err
	}
	manager, err := proposalManager(in)
	if err != nil {
		return nil, err
	}
	found := &proposalReport{fromSubfolder: manager.Repo.Prefix != ""}
	if in.flags.Bool("dry-run") {
		found.Proposal, found.DryRun, err = manager.Rehearse(in.ctx, id, limit)
	} else {
		err = found.execute(in, manager, id, limit, false)
	}
	return found.unlessRefused(err), err
}

func proposalID(in *invocation) (string, error) {
	words := slices.Concat(in.operands, in.rest)
	if len(words) != 1 {
		return "", in.command.usageError("name one proposal, or give - to read it from stdin")
	} else if words[0] != "-" {
		return words[0], nil
	}
	text, err := in.readText(in.ctx, "the proposal", "-", maxPipedProposal)
	if core.HasCode(err, core.TooLarge) {
		return "", core.AsError(err).WithHint("name the proposal by its id instead")
	} else if err != nil {
		return "", err
	}
	if gjson.Valid(text) && gjson.Get(text, "id").Str != "" {
		return gjson.Get(text, "id").Str, nil
	}
	return "", core.Errorf(core.Usage, "stdin holds no proposal with an id").WithHint("pipe in what a successful `dshkit git propose --json` prints")
}

// execute asks at the terminal, if there is one, when the risk is high. No lock is held
// while it waits, so all is checked again after a yes.
func (r *proposalReport) execute(in *invocation, manager proposal.Manager, id string, limit time.Duration, shown bool) (err error) {
	options := proposal.Options{Confirmed: in.flags.Bool("confirm"), Timeout: limit, Warn: func(message string) { in.warn("%s", message) }}
	r.Proposal, err = manager.Execute(in.ctx, id, options)
	terminal, unattended := newPrompter(in, "", "")
	if !core.HasCode(err, core.NeedsConfirmation) || unattended != nil {
		return err
	}
	if !shown {
		r.writeScript(terminal.out, r.Proposal)
	}
	switch answer, err := terminal.choose(in.ctx, "The risk is high. Run it?", "yes", "no"); {
	case err != nil:
		return err
	case answer == "no":
		return core.Errorf(core.NeedsConfirmation, "not confirmed, so nothing was run")
	}
	options.Confirmed = true
	r.Proposal, err = manager.Execute(in.ctx, id, options)
	return err
}

// unlessRefused keeps a refusal from printing text that looks like a run, or like commands to copy.
func (r *proposalReport) unlessRefused(err error) report {
	if core.AsError(err).ExitStatus() == core.ExitRefused {
		return refusedProposal{r}
	}
	return r
}

type refusedProposal struct{ *proposalReport }

func (refusedProposal) writeText(*stream) {}

func (r *proposalReport) writeExecution(out *stream) {
	for i, step := range r.Steps {
		if step.ExitCode == nil && (r.Diagnostics == nil || r.Diagnostics.Step != i+1) {
			writeComment(out, "not run: "+step.Command, color.Faint)
			continue
		}
		out.printf("%s\n", paint("$ "+step.Command, color.Bold))
		for _, printed := range []string{step.Stdout, step.Stderr} {
			if printed != "" {
				out.printf("%s", withFinalNewline(printed))
			}
		}
	}
	writeComment(out, r.ID+" "+string(r.State), color.Faint)
	if r.Recovery != nil {
		out.printf("\n")
		r.writeScript(out, r.Recovery)
	}
}
