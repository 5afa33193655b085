package commands

import (
	"context"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/gitexec"
)

// attachDiff adds the uncommitted changes. Nobody has picked those files, so their secrets are taken out.
func (p *runPlan) attachDiff(ctx context.Context, in *invocation) error {
	if !in.flags.Bool("attach-diff") {
		return nil
	}
	repo, err := gitexec.Open(ctx, in.dir, in.env.Vars)
	if err != nil {
		return err
	}
	diff, err := repo.Uncommitted(ctx, p.task.Outputs)
	size := len(diff)
	for _, attached := range p.task.Spec.Attachments {
		size += len(attached.Text)
	}
	switch {
	case err != nil:
		return err
	case len(diff) == 0:
		return core.Errorf(core.NotFound, "there are no uncommitted changes to attach").WithHint("for commits: git diff BASE | dshkit run TASK --attach -")
	case size > maxAttached:
		return core.Errorf(core.TooLarge, "with the uncommitted changes, the attachments are larger than %d MiB", maxAttached>>20).
			WithHint("have git ignore what is generated, or attach a part: git diff PATH | dshkit run TASK --attach -")
	}
	text := p.task.Redactor().Text(core.DecodeText(diff))
	p.task.Spec.Attachments = append(p.task.Spec.Attachments, agent.Attachment{Name: "uncommitted changes", Text: text})
	return nil
}
