package commands

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/proc"
)

// maxReason bounds what a gate command tells the model.
const maxReason = 16 << 10

// gateQuestion is what a gate command reads.
type gateQuestion struct {
	change.Detail
	Call struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"call"`
}

// A gateCommand runs in the real workspace, which the agent can change only by way of its verdicts.
type gateCommand struct {
	line  string
	dir   string
	vars  core.Vars
	limit time.Duration
}

func (g gateCommand) judge(ctx context.Context, call llm.ToolCall, detail change.Detail) (agent.Verdict, error) {
	question := gateQuestion{Detail: detail}
	question.Call.Name, question.Call.Arguments = call.Name, jsontext.Value(call.Arguments)
	if !question.Call.Arguments.IsValid(core.LenientJSON()) {
		question.Call.Arguments = nil
	}
	input, err := json.Marshal(question, core.LenientJSON())
	if err != nil {
		return agent.Verdict{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, g.limit,
		core.Errorf(core.GateFailed, "the gate gave no verdict within %s", g.limit).WithHint("raise --gate-timeout"))
	defer cancel()
	var said reasonBuffer
	exit, err := proc.Run(ctx, proc.Command{
		Args: []string{"sh", "-c", g.line}, Dir: g.dir, Env: g.vars.With("PWD=" + g.dir),
		Stdin: bytes.NewReader(append(input, '\n')), Stdout: &said, Stderr: &said,
	})
	const cannotExecute, notFound, lastSignal = 126, 127, core.ExitSignal + 64
	switch {
	case ctx.Err() != nil:
		return agent.Verdict{}, context.Cause(ctx)
	case err != nil:
		return agent.Verdict{}, brokenGate("cannot start", err.Error())
	case exit.Code == cannotExecute, exit.Code == notFound:
		return agent.Verdict{}, brokenGate("cannot start", said.String())
	case exit.Code > core.ExitSignal && exit.Code <= lastSignal:
		return agent.Verdict{}, brokenGate("was killed by a signal", said.String())
	}
	return agent.Verdict{Accepted: exit.Code == 0, Reason: said.String()}, nil
}

// brokenGate ends the run: to go on would pay for calls of which none can land.
func brokenGate(what, said string) error {
	return core.Errorf(core.GateFailed, "the gate %s", strings.TrimSuffix(what+": "+said, ": ")).
		WithHint("the call was not accepted; fix the gate")
}

// reasonBuffer keeps the start of a command's output.
type reasonBuffer struct{ kept []byte }

func (b *reasonBuffer) Write(data []byte) (int, error) {
	b.kept = append(b.kept, data[:min(len(data), maxReason+1-len(b.kept))]...)
	return len(data), nil
}

func (b *reasonBuffer) String() string {
	if len(b.kept) > maxReason {
		return core.DecodeText(b.kept[:maxReason]) + "\n[cut short]"
	}
	return strings.TrimSpace(core.DecodeText(b.kept))
}

// askingGate leaves each verdict to the person at the terminal.
func askingGate(terminal *prompter, hush func()) agent.Judge {
	return func(ctx context.Context, call llm.ToolCall, detail change.Detail) (agent.Verdict, error) {
		hush()
		terminal.out.printf("\n%s\n", agent.Describe(call))
		writeDetail(terminal.out, detail)
		answer, err := terminal.choose(ctx, "Accept this change?", "yes", "no", "quit")
		switch {
		case err != nil:
			return agent.Verdict{}, err
		case answer == "quit":
			return agent.Verdict{}, stoppedAtPrompt()
		case answer == "yes":
			return agent.Verdict{Accepted: true}, nil
		}
		reason, err := terminal.line(ctx, "Reason, for the model:")
		return agent.Verdict{Reason: reason}, err
	}
}
