package commands

import (
	"cmp"
	"context"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/git"
	"dshkit/headless"
)

func gitMessageCommand() *command {
	return &command{
		name:    "message",
		summary: "Write a commit message for what is staged",
		description: `One request sends the staged diff, without its secrets, and the recent subjects, whose style the
			message follows. Nothing is committed.`,
		examples: []string{`dshkit git message | git commit -F -`},
		settings: []string{"model", "effort", "base-url", "protocol", "context-window", "timeout", "idle-timeout", "max-cost", "currency", "prices"},
		run:      writeMessage,
	}
}

type messageReport struct {
	Message *string     `json:"message"`
	Reduced []string    `json:"reduced"`
	Model   string      `json:"model"`
	Usage   *llm.Usage  `json:"usage"`
	Cost    *core.Money `json:"cost"`
}

func writeMessage(in *invocation) (report, error) {
	repo, err := repoOf(in)
	if err != nil {
		return nil, err
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	world, err := newWorld(in, settings)
	if err != nil {
		return nil, err
	}
	// The key is a secret to redact, and yet its absence is the lesser news.
	unreachable := world.connectModel(in, settings)
	task := world.task
	secrets := task.Redactor()
	staged, err := git.ReadStaged(in.ctx, repo, func(text string) string { return repo.Redact(secrets.Lines(text)) })
	if err = cmp.Or(err, unreachable); err != nil {
		return nil, err
	}
	if len(staged.Reduced) > 0 {
		in.warn("the diff is too large to send whole: the model sees only a part of %s", counted(len(staged.Reduced), "file"))
	}

	timedOut := core.Errorf(core.Timeout, "there was no message after %s", settings.Timeout).WithHint("raise --timeout")
	ctx, cancel := context.WithTimeoutCause(in.ctx, settings.Timeout, timedOut)
	defer cancel()
	progress := newProgress(in, task)
	defer progress.stop()
	task.Emit = progress.listen
	message, usage, err := staged.Message(ctx, headless.LiveModel(task), llm.Request{Model: task.Spec.Model, Effort: task.Spec.Effort})
	found := messageReport{Reduced: staged.Reduced, Model: task.Spec.Model, Usage: usage, Cost: task.Budget.Spent()}
	if err = task.AlsoFailed(err, task.Budget.LedgerErr()); err == nil {
		found.Message = &message
	}
	return found, err
}

func (r messageReport) writeText(out *stream) {
	if r.Message != nil {
		out.printf("%s\n", *r.Message)
	}
}
