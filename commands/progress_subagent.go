package commands

import (
	"strings"

	"github.com/fatih/color"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// tellChild shows a subagent's work, indented and marked with its lane.
func (p *progress) tellChild(child agent.Delegated) {
	tell := func(line string) {
		p.in.stderr.printf("%s\n", paint(p.fit(laneMargin(child.Lane)+line), color.Faint))
	}
	switch event := child.Event.(type) {
	case agent.MessageAdded:
		if event.Message.Source == llm.FromUser {
			first, _, _ := strings.Cut(strings.TrimSpace(event.Message.Text), "\n")
			tell("task: " + first)
		}
	case agent.CallStarted:
		tell(agent.Describe(event.Call))
	case agent.CallFinished:
		if remark := remarkOn(event.Output.Text, event.Output.IsError); remark != "" {
			tell("  " + remark)
		}
	case agent.Retried, agent.Denied:
		p.listen(event)
		p.stop()
	}
	p.count("subagents at work")
}
