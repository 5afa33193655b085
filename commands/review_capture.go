package commands

import (
	"cmp"
	"context"
	"errors"
	"os/exec"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/proc"
	"dshkit/core/redact"
)

func reviewCaptureCommand() *command {
	return &command{
		name:     "capture",
		operands: "-- CMD...",
		summary:  "Run any program and record what it changes in this folder",
		description: `The change is stored however CMD ends, and can be shown and undone like that of a run.
			The exit status is CMD's.`,
		examples: []string{
			`dshkit review capture -- dsh --profile headless "fix the failing test"`,
			`dshkit review capture -- sh codemod.sh`,
		},
		run: captureChange,
	}
}

type captureReport struct {
	Change   *change.Change `json:"change"`
	ExitCode *int           `json:"exitCode"`
}

func (captureReport) writeText(*stream) {} // stdout is the program's

func captureChange(in *invocation) (report, error) {
	if len(in.operands) > 0 || len(in.rest) == 0 {
		return nil, in.command.usageError("name the program after --")
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	defer collectLater()() // snapshots are needed until the end
	var origin change.Origin
	secrets := redact.New(in.env.Vars, in.dir)
	for _, word := range in.rest {
		origin.Command = append(origin.Command, secrets.Text(word))
	}
	tracker := change.NewStore(settings.Home).Track(in.dir, change.TrackOptions{
		Vars: in.env.Vars, Exclude: redirectedOutputs(in.env), Origin: origin, Keep: in.retention(settings),
	})
	defer tracker.Close()
	tracker.Begin(in.ctx)
	if err := tracker.Cover(in.ctx); err != nil {
		return nil, cmp.Or(context.Cause(in.ctx), err)
	}

	var found captureReport
	found.ExitCode, err = runCaptured(in, tracker)
	if origin.RunStatus = string(agent.StatusOf(err)); in.exitStatus != 0 {
		origin.RunStatus = string(agent.Failed)
	}
	made, errStore := tracker.Finish(context.WithoutCancel(in.ctx), origin)
	if found.Change = made; errStore == nil && (err == nil || made != nil) {
		tellCapture(in, made)
	}
	return found, errors.Join(err, errStore)
}

func runCaptured(in *invocation, tracker *change.Tracker) (exitCode *int, err error) {
	program := childCommand(in)
	program.Env = tracker.Enclose(program.Env)
	exit, err := proc.Run(in.ctx, program)
	if errors.Is(err, exec.ErrNotFound) || errors.As(err, new(*exec.Error)) {
		return nil, core.Errorf(core.NotFound, "cannot start the program: %w", err).WithHint("name it after --, as in: -- sh script.sh")
	} else if err != nil {
		return nil, err
	}
	in.exitStatus = exit.Code
	return &exit.Code, nil
}

func tellCapture(in *invocation, made *change.Change) {
	if in.quiet {
		return
	}
	summary := "no change"
	if made != nil {
		summary = made.ID + ", " + describeFiles(made.Files)
		for _, note := range made.Notes {
			in.warn("%s", note)
		}
	}
	in.stderr.printf("%s %s\n", paint("captured:", color.Bold), summary)
}
