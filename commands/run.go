package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/session"
)

func runCommand() *command {
	return &command{
		name:     "run",
		operands: "[TASK | -]",
		summary:  "Work on a task in this folder, unattended, and print the answer",
		description: `The agent reads, edits and runs commands until it is done or a limit stops it. It can write
			only to this folder, unless --permission-mode says otherwise. With no TASK, or with -, the task is read from stdin.

			Exit status 0 means that the model finished and every check held; 1 that a check failed;
			6 that a limit stopped it; 124 that the time ran out.`,
		examples: []string{
			`dshkit run "fix the failing test" --record fix.jsonl`,
			`dshkit run "fix the failing test" --replay fix.jsonl  # in another checkout`,
			`dshkit run "update the changelog" --max-cost 2CNY --timeout 15m --json`,
			`dshkit run "upgrade the logger" --hold --attach notes.md`,
			`dshkit run "port the parser and commit it" --worktree --base origin/main`,
			`dshkit run "now add a test for it" --resume last`,
		},
		flags: slices.Concat([]cli.Flag{
			attachFlag(),
			mcpFlag(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "also save the answer to `FILE`"},
			&cli.StringFlag{Name: "schema", Usage: "require an answer that fits the JSON Schema in `FILE`"},
			&cli.BoolFlag{Name: "if-failing", Usage: "ask the model nothing if the --verify command passes already"},
			&cli.BoolFlag{Name: "events", Usage: "print JSON lines as the run goes, and last the result"},
			&cli.StringFlag{Name: "resume", Aliases: []string{"session-id"}, Usage: "continue `SESSION`: an id, its start, last, or a path"},
			&cli.BoolFlag{Name: "no-session", Usage: "keep no session log"},
			&cli.StringFlag{Name: "record", Usage: "also write the run to the cassette `FILE`"},
			&cli.StringFlag{Name: "replay", Usage: "answer from the cassette `FILE`, and make its changes"},
		}, promptFlags(), guardFlags(), isolationFlags(), cronFlags(), playbackFlags()),
		settings:  runSettings(),
		ended:     announceEnd,
		run:       runTask,
		failed:    func(failure *core.Error) report { return &runReport{Status: agent.StatusOf(failure)} },
		linesFlag: "events",
		lastLine:  finalEvent,
	}
}

func liveFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "live", Usage: "keep `WHAT` real in a replay: model, tools, or a glob of tool names; can be repeated"}
}

// A turn is what a command asks of a run, besides its flags.
type turn struct {
	prompt  string // empty: the operands or stdin have it
	resume  string
	hold    bool
	revises *change.Stored // the held change to go on from; nil: the session's, if it has one
}

func turnOf(in *invocation) turn {
	return turn{resume: in.flags.String("resume"), hold: in.flags.Bool("hold")}
}

func runTask(in *invocation) (report, error) {
	return runTurn(in, turnOf(in))
}

func runTurn(in *invocation, turn turn) (report, error) {
	started := in.env.Now()
	plan, err := planRun(in, turn)
	if err != nil {
		return nil, err
	}
	release, err := plan.lock(in)
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, cancel := plan.task.Spec.Limits.WithTimeout(in.ctx)
	defer cancel()
	if err = plan.readInput(ctx, in, turn); err == nil {
		err = plan.connectRun(in)
	}
	if err == nil && in.flags.Bool("off-peak") && !plan.standsIn {
		err = plan.awaitOffPeak(in)
		ctx, cancel = plan.task.Spec.Limits.WithTimeout(in.ctx) // the wait is no part of the run
		defer cancel()
		started = in.env.Now()
	}
	if err != nil {
		return newRunReport(plan, agent.Result{Model: plan.task.Spec.Model}, err, in.env.Now().Sub(started)), err
	}
	return plan.execute(ctx, in, started)
}

// execute runs the task, with progress and events, and reports on it.
func (p *runPlan) execute(ctx context.Context, in *invocation, started time.Time) (report, error) {
	p.progress = newProgress(in, p.task)
	defer p.progress.stop()
	task, began := p.task, false
	task.Emit = func(event agent.Event) {
		if _, ok := event.(agent.TurnStarted); ok {
			began = true
		}
		p.progress.listen(event)
	}
	if in.flags.Bool("events") {
		task = task.Listening((&eventPrinter{out: in.stdout, cwd: task.Root}).listen)
	}
	result, err := p.runner(ctx, task)
	if err = task.AlsoFailed(err, task.Budget.LedgerErr()); err == nil {
		err = p.saveAnswer(result)
	} else if result.SessionID != nil {
		err = withResumeHint(err)
	}
	found := newRunReport(p, result, err, in.env.Now().Sub(started))
	if began {
		found.reason = new(session.ReasonOf(core.AsError(err)))
	}
	p.progress.summarize(found)
	return found, err
}

// withResumeHint is for a run that has a session, and was stopped by something that the user can lift.
func withResumeHint(err error) error {
	failure := core.AsError(err)
	resumable := []core.Code{core.MaxSteps, core.MaxCost, core.MaxTokens, core.Loop, core.Timeout, core.VerifyFailed, core.GateFailed}
	if !slices.Contains(resumable, failure.Code) || failure.Hint == "" || strings.Contains(failure.Hint, "--resume") {
		return err
	}
	return failure.WithHint("%s; --resume goes on from here", failure.Hint)
}
