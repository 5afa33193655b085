package commands

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/core/session"
)

// dsh's bounds, on which the scripts written for it may rely.
const (
	maxEventString = 8 << 10
	maxEventLine   = 32 << 10
)

// eventLine is a line of `dsh headless --json`.
type eventLine struct {
	Type      string          `json:"type"`
	SessionID *string         `json:"sessionId,omitzero"`
	Cwd       string          `json:"cwd,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Turn      int             `json:"turn,omitzero"`
	Step      int             `json:"step,omitzero"`
	Usage     *llm.Usage      `json:"usage,omitzero"`
	Reason    *session.Reason `json:"reason,omitzero"`
	Text      string          `json:"text,omitempty"`
	CallID    string          `json:"callId,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Input     jsontext.Value  `json:"input,omitzero"`
	Status    string          `json:"status,omitempty"`
	Result    *string         `json:"result,omitzero"`
	Truncated bool            `json:"truncated,omitzero"`
}

type eventPrinter struct {
	out        *stream
	cwd        string
	turn, step int
	usage      *llm.Usage // of the step, once it has a reply
	retried    llm.Usage  // of its failed attempts
}

func (p *eventPrinter) listen(event agent.Event) {
	switch event := event.(type) {
	case agent.TurnStarted:
		p.turn = event.Turn
		opening := eventLine{Type: "session", Cwd: p.cwd}
		if event.Session != "" {
			opening.SessionID = &event.Session
		}
		p.print(opening)
		p.print(eventLine{Type: "status", Phase: "turn_start", Turn: p.turn})
	case agent.StepStarted:
		p.step, p.usage, p.retried = event.Step, nil, llm.Usage{}
		p.print(eventLine{Type: "status", Phase: "step_start", Turn: p.turn, Step: p.step})
	case agent.Retried:
		if usage := event.Retry.Usage; usage != nil {
			p.retried = p.retried.Plus(*usage)
		}
	case agent.Replied:
		if usage := event.Reply.Usage; usage != nil {
			p.usage = new(p.retried.Plus(*usage))
		}
		for _, line := range []eventLine{{Type: "thinking", Text: event.Reply.Message.Reasoning}, {Type: "text", Text: event.Reply.Message.Text}} {
			if line.Text != "" {
				p.print(line)
			}
		}
	case agent.CallStarted:
		p.print(eventLine{Type: "tool_call", CallID: event.Call.ID, Tool: event.Call.Name, Input: inputOf(event.Call)})
	case agent.CallFinished:
		line := eventLine{Type: "tool_result", CallID: event.Call.ID, Status: "completed", Result: &event.Output.Text}
		if event.Output.IsError {
			line.Status = "error"
		}
		p.print(line)
	case agent.StepEnded:
		p.print(eventLine{Type: "status", Phase: "step_end", Turn: p.turn, Step: p.step, Usage: p.usage})
	case agent.TurnEnded:
		p.print(eventLine{Type: "status", Phase: "turn_end", Turn: p.turn, Reason: new(session.ReasonOf(event.Err))})
	}
}

// inputOf is a call's parsed arguments, or their text if they do not parse.
func inputOf(call llm.ToolCall) jsontext.Value {
	input := jsontext.Value(cmp.Or(call.Arguments, "{}"))
	if !input.IsValid(core.LenientJSON()) {
		input, _ = json.Marshal(call.Arguments, core.LenientJSON()) // any string can be encoded
	}
	return input
}

func (p *eventPrinter) print(line eventLine) {
	cut := func(_, text string) string {
		if len(text) > maxEventString {
			text, line.Truncated = strings.ToValidUTF8(text[:maxEventString], ""), true
		}
		return text
	}
	text, input := cut("", line.Text), core.MapStrings(line.Input, cut)
	line.Text, line.Input = text, nil
	if len(input) > 0 {
		line.Input = input
	}
	if line.Result != nil {
		line.Result = new(cut("", *line.Result))
	}
	withoutInput := line
	withoutInput.Input, withoutInput.Truncated = nil, true
	for _, form := range []eventLine{line, withoutInput, {Type: line.Type, Truncated: true}} {
		if encoded, err := json.Marshal(form, core.LenientJSON()); err == nil && len(encoded) < maxEventLine {
			p.out.printf("%s\n", encoded)
			return
		}
	}
}

type finalLine struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	SessionID *string         `json:"sessionId"`
	Reason    *session.Reason `json:"reason"`
	Result    jsontext.Value  `json:"result"`
}

func finalEvent(found report, object jsontext.Value) any {
	final := finalLine{Type: "final", Result: object}
	if run, ok := found.(*runReport); ok {
		final.SessionID, final.Reason = run.SessionID, run.reason
		if run.Answer != nil {
			final.Text = *run.Answer
		}
	}
	return final
}
