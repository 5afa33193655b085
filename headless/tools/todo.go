package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/agent"
)

type todoArgs struct {
	Todos todoList `json:"todos"`
}

type todo struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

// todoList is an array, which some models put inside a string.
type todoList []todo

func (l *todoList) UnmarshalJSON(value []byte) error {
	if json.Unmarshal([]byte(scalar(value)), (*[]todo)(l), core.LenientJSON()) != nil {
		return wanted("an array of objects with content and status")
	}
	return nil
}

// todoWrite keeps nothing: the list serves its purpose by standing in the conversation.
func todoWrite(_ context.Context, args todoArgs) (agent.Output, error) {
	counts := map[string]int{"pending": 0, "in_progress": 0, "completed": 0}
	listed := map[string]bool{}
	for i, item := range args.Todos {
		content := strings.TrimSpace(item.Content)
		switch _, known := counts[item.Status]; {
		case content == "":
			return agent.Output{}, fail(invalidArgs, "todo %d has no content", i+1)
		case listed[content]:
			return agent.Output{}, fail(invalidArgs, "todo %d repeats an earlier one", i+1)
		case !known:
			return agent.Output{}, fail(invalidArgs, "the status of todo %d must be pending, in_progress or completed", i+1)
		}
		listed[content] = true
		counts[item.Status]++
	}
	return agent.Output{Text: fmt.Sprintf("Updated todo list: %d pending, %d in progress, %d completed.",
		counts["pending"], counts["in_progress"], counts["completed"])}, nil
}
