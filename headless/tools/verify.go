package tools

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Verify runs the user's check as bash runs a command, but alone: a process that
// ran beside it or after it could change the files that it has passed.
func (b *Box) Verify(ctx context.Context, line string, limit time.Duration) (agent.Finding, error) {
	for _, j := range b.jobs {
		j.killed = j.killed || !j.ended()
	}
	b.stopCommands()
	found, err := b.runAlone(ctx, line, limit)
	b.stopCommands()
	if failed, ok := errors.AsType[*failure](err); ok {
		found, err = agent.Finding{Output: failed.output()}, nil
		found.Code = agent.CannotStart
	}
	switch {
	case err != nil:
	case b.cfg.Gate != nil:
		arguments, _ := json.Marshal(map[string]string{"command": line}, core.LenientJSON()) // any string can be encoded
		found.Output, err = b.cfg.Gate(ctx, llm.ToolCall{Name: string(agent.Verify), Arguments: string(arguments)}, found.Output)
	case b.cfg.Effects:
		found.Effect, err = b.cfg.Changes.Step(ctx)
	}
	if err != nil {
		return agent.Finding{}, cmp.Or(context.Cause(ctx), err)
	}
	found.Text = validUTF8(found.Text)
	return found, nil
}

func (b *Box) runAlone(ctx context.Context, line string, limit time.Duration) (agent.Finding, error) {
	c, err := b.start(ctx, bashArgs{Command: line})
	if err != nil {
		return agent.Finding{}, err
	}
	defer c.release()
	ended := c.wait(ctx, limit)
	if c.process.Stop(); ctx.Err() != nil {
		return agent.Finding{}, ctx.Err()
	}
	exit := c.process.Exit()
	found := agent.Finding{Output: b.outcome(c, ended, limit)}
	found.IsError = !ended || exit.Code != 0
	if ended && exit.Signal == 0 {
		found.ExitCode = &exit.Code
	}
	const misuse, cannotExecute, notFound = 2, 126, 127
	if exit.Code == cannotExecute || exit.Code == notFound || exit.Code == misuse && !b.parses(ctx, line) {
		found.Code = agent.CannotStart
	}
	return found, nil
}

// parses has the shell read line without running it.
func (b *Box) parses(ctx context.Context, line string) bool {
	c, err := b.start(ctx, bashArgs{Command: "set -n\n" + line})
	if err != nil {
		return true
	}
	defer c.release()
	return !c.wait(ctx, defaultTimeout) || c.process.Exit().Code == 0
}
