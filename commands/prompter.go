package commands

import (
	"bufio"
	"context"
	"strings"
	"syscall"

	"github.com/fatih/color"

	"dshkit/core"
)

// A prompter asks the person at the terminal.
type prompter struct {
	in  *bufio.Reader
	out *stream
}

func newPrompter(in *invocation, asker, instead string) (*prompter, error) {
	if !isTerminal(in.env.Stdin) || !in.stderr.terminal {
		return nil, core.Errorf(core.Usage, "%s needs stdin and stderr to be a terminal", asker).WithHint("in a script, use %s", instead)
	}
	return &prompter{in: bufio.NewReader(in.env.Stdin), out: in.stderr}, nil
}

func (p *prompter) line(ctx context.Context, question string) (string, error) {
	p.out.printf("%s ", paint(question, color.Bold))
	answer, err := untilDone(ctx, func() ([]byte, error) { return p.in.ReadBytes('\n') })
	if err != nil {
		if p.out.printf("\n"); ctx.Err() == nil {
			err = stoppedAtPrompt()
		}
	}
	return strings.TrimSpace(string(answer)), err
}

// choose asks until the answer is a choice, or the start of one. There is no default: a stray Enter decides nothing.
func (p *prompter) choose(ctx context.Context, question string, choices ...string) (string, error) {
	for {
		answer, err := p.line(ctx, question+" ["+strings.Join(choices, "/")+"]")
		if err != nil {
			return "", err
		}
		for _, choice := range choices {
			if answer != "" && strings.HasPrefix(choice, strings.ToLower(answer)) {
				return choice, nil
			}
		}
	}
}

func stoppedAtPrompt() error {
	return &core.Error{Code: core.Interrupted, Signal: syscall.SIGINT, Message: "stopped at the prompt"}
}
