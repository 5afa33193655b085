package commands

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
)

// Cassettes hold this as the task of a revision, so its wording is part of their format.
const revisionPrompt = "The reviewer rejected your change. The files are as you left them: revise them. " +
	"An attached file is a draft or context from the reviewer, and is not on disk.\n\nReason: "

func reviewRejectCommand() *command {
	return &command{
		name:     "reject",
		operands: "[CHANGE]",
		summary:  "Drop a held change, or have the agent revise it",
		description: `With --revise the session goes on from the held state, and one new held change takes the place of the old.
			It keeps the session's --verify, --protect, --tools, --deny and --no-network. The output and the exit status are then those of run, whose settings can be given as flags.`,
		examples: []string{
			`dshkit review reject`,
			`dshkit review reject --reason "keep the old name" --revise --attach draft.go`,
		},
		flags:    append([]cli.Flag{&cli.BoolFlag{Name: "revise", Usage: "go on with the session, and hold a new change"}}, revisionFlags()...),
		settings: allSettings(),
		run:      rejectChange,
	}
}

func revisionFlags() []cli.Flag {
	return append([]cli.Flag{&cli.StringFlag{Name: "reason", Usage: "tell the model `TEXT`"}, attachFlag()}, guardFlags()...)
}

type rejectReport struct {
	ID    string       `json:"id"`
	State change.State `json:"state"`
}

func (r *rejectReport) writeText(out *stream) { out.printf("Rejected %s.\n", r.ID) }

func rejectChange(in *invocation) (report, error) {
	revise, reason := in.flags.Bool("revise"), in.flags.String("reason")
	names := slices.Clone(in.command.settings)
	for _, flag := range revisionFlags() {
		names = append(names, flag.Names()[0])
	}
	for _, name := range names {
		if in.flags.IsSet(name) && !revise {
			return nil, in.command.usageError("--%s does nothing without --revise", name)
		}
	}
	if revise && strings.TrimSpace(reason) == "" {
		return nil, in.command.usageError("--revise needs a --reason")
	}
	store, held, err := findHeld(in)
	if err != nil {
		return nil, err
	}
	summary := held.Summary()
	switch {
	case !revise:
		if err := store.Reject(in.ctx, held); err != nil {
			return nil, err
		}
		return &rejectReport{ID: summary.ID, State: change.Rejected}, nil
	case summary.SessionID == nil:
		return nil, core.Errorf(core.Usage, "change %s has no session to go on with", summary.ID).WithHint("reject it, and start a new run")
	}
	return runTurn(in, turn{prompt: revisionPrompt + reason, resume: *summary.SessionID, hold: true, revises: held})
}
