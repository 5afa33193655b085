package commands

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/headless"
)

func promptFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "attach-diff", Usage: "give the model this folder's uncommitted changes, with untracked files"},
		&cli.StringFlag{Name: "template", Usage: "take the task from .dsh/prompts/`NAME`.md"},
		&cli.StringSliceFlag{Name: "var", Usage: "fill the template's {{K}} as `K=V` says; can be repeated"},
		&cli.StringSliceFlag{Name: "skill", Usage: "load the skill `NAME` before the first request; can be repeated"},
		&cli.StringFlag{Name: "vision-model", Usage: "have the model `NAME` look at images for a --model that takes only text"},
		&cli.BoolFlag{Name: "plan", Usage: "change nothing, and answer with a plan that --resume carries out"},
	}
}

// usePrompt comes before all that depends on the permission mode, which --plan narrows.
func (p *runPlan) usePrompt(in *invocation) error {
	p.task.Spec.Skills = slices.Compact(slices.Sorted(slices.Values(in.flags.StringSlice("skill"))))
	p.task.Spec.Plan, p.task.Spec.VisionModel = in.flags.Bool("plan"), in.flags.String("vision-model")
	p.task.Files = p.task.Files.WithSkillsOf(agentsHome(in))
	switch {
	case in.flags.IsSet("var") && !in.flags.IsSet("template"):
		return in.command.usageError("--var does nothing without --template")
	case !p.task.Spec.Plan:
		return nil
	case in.flags.IsSet("verify"):
		return in.command.usageError("--plan changes nothing, so give --verify to the run that carries it out")
	case in.flags.IsSet("add-dir"), in.flags.IsSet("permission-mode") && p.settings.Permission != core.ReadOnly:
		return in.command.usageError("--plan is read-only, so give --permission-mode and --add-dir to the run that carries it out")
	}
	p.makeReadOnly()
	return nil
}

func (p *runPlan) makeReadOnly() {
	p.settings.Permission, p.settings.AddDirs = core.ReadOnly, nil
	p.task.Grant.Permission, p.task.Grant.AddDirs = core.ReadOnly, nil
}

// agentsHome is the folder that coding agents share.
func agentsHome(in *invocation) string {
	if home := in.env.Vars.Get("DSH_AGENTS_HOME"); home != "" {
		return in.path(home)
	}
	if home := in.env.Vars.Get("HOME"); home != "" {
		return filepath.Join(home, ".agents")
	}
	return ""
}

// readPrompt leaves the task empty where a cassette or the session's plan may have one.
func (p *runPlan) readPrompt(ctx context.Context, in *invocation, turn turn) (string, error) {
	if !in.flags.IsSet("template") {
		return readTask(ctx, in, p.replaying || turn.resume != "" && !p.task.Spec.Plan)
	}
	prompt, err := fillTemplate(in, p.task.Files)
	if err != nil || len(in.operands)+len(in.rest) == 0 {
		return prompt, err
	}
	more, err := readTask(ctx, in, false)
	return prompt + "\n\n" + more, err
}

// carryingOutPlan gives a resumed session that has no task its plan for one.
func (p *runPlan) carryingOutPlan(next agent.Runner) agent.Runner {
	return func(ctx context.Context, task agent.Task) (agent.Result, error) {
		switch {
		case task.Spec.Prompt != "":
		case headless.EndsInPlan(task.History) && !task.Spec.Plan:
			task.Spec.Prompt = "Carry out the plan."
		case !p.replaying:
			return agent.Result{Model: task.Spec.Model}, core.Errorf(core.Usage, "there is no task, and the session does not end in a plan").
				WithHint(`give one as in: dshkit run "go on" --resume last`)
		}
		return next(ctx, task)
	}
}
