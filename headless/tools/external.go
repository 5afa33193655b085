package tools

import (
	"cmp"
	"context"
	"fmt"

	"dshkit/core/agent"
)

// External finishes the output of a tool that another program ran as that of
// a command is: bounded, and with what it did to files.
func (b *Box) External(ctx context.Context, out agent.Output) (_ agent.Output, err error) {
	if out.Text = validUTF8(out.Text); len(out.Text) > maxResult {
		b.captures++
		whole := b.newCapture(fmt.Sprintf("mcp-%d.txt", b.captures))
		whole.add([]byte(out.Text))
		out.Text = b.show(whole, &capture{})
	}
	out.Background = b.stillRunning()
	if b.cfg.Effects {
		if out.Effect, err = b.cfg.Changes.Step(ctx); err != nil {
			return agent.Output{}, cmp.Or(context.Cause(ctx), err)
		}
	}
	return out, nil
}
