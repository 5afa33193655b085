package commands

import (
	"context"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/git"
)

func isolationFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "hold", Usage: "work in a private copy, and hold the change for review"},
		&cli.StringFlag{Name: "gate", Usage: "let each call's change land only if `CMD` exits 0, or with ask, if you say so"},
		&cli.DurationFlag{Name: "gate-timeout", Value: time.Minute, Usage: "give the gate command `DURATION` for each verdict"},
		&cli.BoolFlag{Name: "worktree", Usage: "work on a new branch, in a checkout of its own, where git can commit"},
		&cli.StringFlag{Name: "base", Usage: "start that branch from `REF` instead of HEAD"},
	}
}

// isolate wraps the runner in what stands between its writes and the workspace.
func (p *runPlan) isolate(in *invocation, turn turn) (err error) {
	gated := in.flags.IsSet("gate")
	switch {
	case in.flags.IsSet("gate-timeout") && (!gated || in.flags.String("gate") == "ask"):
		return in.command.usageError("--gate-timeout does nothing without --gate CMD")
	case !turn.hold && !gated:
	case p.settings.Permission == core.FullAccess:
		return in.command.usageError("a held or gated run cannot have %s, which would let writes past the review", core.FullAccess)
	case len(p.settings.AddDirs) > 0:
		return in.command.usageError("a held or gated run cannot have add-dir, which would let writes past the review")
	case p.settings.Permission == core.ReadOnly:
		return in.command.usageError("a %s run has no change to hold or gate", core.ReadOnly)
	}
	if turn.hold {
		p.runner = agent.Held(turn.revises, p.runner)
		return nil
	}
	if gated {
		err = p.useGate(in)
	}
	if p.runner = agent.Tracked(p.runner); turn.resume != "" {
		p.runner = agent.Unheld(p.runner)
	}
	return err
}

func (p *runPlan) useGate(in *invocation) error {
	command := gateCommand{line: in.flags.String("gate"), dir: in.dir, vars: p.ownVars, limit: in.flags.Duration("gate-timeout")}
	p.task.Spec.Gated = true
	switch {
	case strings.TrimSpace(command.line) == "":
		return in.command.usageError("--gate needs a command, or ask")
	case p.standsIn && len(p.live.Tools) > 0:
		return in.command.usageError("--gate cannot go with --live tools: a replay runs no gate")
	case p.standsIn:
	case command.line != "ask":
		p.runner = agent.Gated(command.judge, p.runner)
	default:
		terminal, err := newPrompter(in, "--gate ask", "--gate CMD or --hold")
		p.runner = agent.Gated(askingGate(terminal, func() { p.progress.stop() }), p.runner)
		return err
	}
	return nil
}

// useWorktree also keeps a session that has a worktree in it, since that is where its work is.
func (p *runPlan) useWorktree(in *invocation, turn turn) error {
	base, asked := in.flags.String("base"), in.flags.Bool("worktree")
	switch {
	case in.flags.IsSet("base") && !asked:
		return in.command.usageError("--base does nothing without --worktree")
	case in.flags.IsSet("base") && base == "":
		return in.command.usageError("--base is empty")
	}
	inPlace, apart := p.runner, git.InWorktree(base, p.runner)
	p.runner = func(ctx context.Context, task agent.Task) (agent.Result, error) {
		switch {
		case !asked && !git.HasWorktree(task):
			return inPlace(ctx, task)
		case turn.hold || in.flags.IsSet("gate"):
			return agent.Result{Model: task.Spec.Model}, in.command.usageError("the session works in a worktree, which cannot go with --hold or --gate")
		}
		return apart(ctx, task)
	}
	return nil
}
