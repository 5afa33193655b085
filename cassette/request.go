package cassette

import (
	"cmp"
	"slices"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// shareable narrows a task to what a cassette may hold and another machine can
// repeat: the project's shared instructions, and none left from earlier turns.
func shareable(task agent.Task) agent.Task {
	task.Files.Shared = true
	task.History = slices.DeleteFunc(slices.Clone(task.History), func(m llm.Message) bool {
		return m.Source == llm.FromInstructions || m.Source == agent.FromSkillCatalog
	})
	return task
}

// dialogue is what was asked and answered in earlier turns. Their tool results
// are left out: nothing tells any more which of them showed private files.
func dialogue(history []llm.Message) []pastMessage {
	var said []pastMessage
	for _, message := range history {
		if message.Source == llm.FromUser || (message.Role == llm.Assistant && len(message.Calls) == 0) {
			said = append(said, pastMessage{Role: message.Role, Text: message.Text})
		}
	}
	return said
}

// additions are the instructions that a request has gained since the last reply.
// The rest of it is the task, dshkit's own wording, or on the cassette already.
func additions(request llm.Request) []addition {
	var added []addition
	for _, message := range slices.Backward(request.Messages) {
		if message.Role == llm.Assistant {
			break
		}
		if file, text, ok := agent.InstructionsIn(message); ok {
			added = append(added, addition{File: file, Text: text})
		}
	}
	slices.Reverse(added)
	return added
}

func laneName(lane string) string { return cmp.Or(lane, mainLane) }
