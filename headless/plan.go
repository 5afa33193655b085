package headless

import (
	"dshkit/core/agent"
	"dshkit/core/llm"
)

const (
	planningBegins = "This turn is for planning, and the workspace is read-only. Study what the task needs, then answer with the whole plan: " +
		"the steps in order, the files that each changes, how to check the result, and what you had to assume. " +
		"If there is a plan already, revise it as asked and give all of it again."
	planningEnds = "Planning is over. Carry out the latest plan, with any changes that the next message asks for."
)

// planNotice tells the model that a turn plans, or follows one that did.
func planNotice(task agent.Task) []llm.Message {
	notice := llm.Message{Role: llm.User, Source: agent.FromPlanMode, Text: planningBegins}
	switch {
	case task.Spec.Plan && task.Lane == "":
	case lastFrom(agent.FromPlanMode, task.History) == planningBegins:
		notice.Text = planningEnds
	default:
		return nil
	}
	return []llm.Message{notice}
}

// EndsInPlan reports whether the last turn of history planned, and came to an answer.
func EndsInPlan(history []llm.Message) bool {
	return lastFrom(agent.FromPlanMode, history) == planningBegins && history[len(history)-1].Role == llm.Assistant
}
