package agent

import (
	"fmt"
	"strings"

	"dshkit/core"
	"dshkit/core/llm"
)

// SubagentTool hands a task to a child agent. The loop carries it out itself, above the Tap.
const SubagentTool = "subagent"

// ChildFailed opens the result of a subagent that met a failure of its own.
const ChildFailed = "Error: the subagent failed, and may have done part of its work: "

// Delegated is an event of a subagent, as its ancestors hear it. Warned comes unwrapped.
type Delegated struct {
	Lane  string
	Event Event
}

func (Delegated) event() {}

// Delegation is a Tap's part in one call to SubagentTool.
type Delegation struct {
	Lane     string       // the child's; empty if no child is to run, and the call is one like any other
	MayLoop  bool         // the recorded child may have been stopped for going round in circles
	Answered func(Output) // is told the call's result, in its place among those of the step
}

// Delegator is the side of a Tap that knows subagents.
type Delegator interface {
	// Delegate is asked before the child of lane's current step starts. The call is that step's number index, from 0.
	Delegate(lane string, index int, call llm.ToolCall) Delegation
}

// ChildLane names a subagent by the step and the call that started it: "2.1", and "2.1/1.3" for a child of that one.
func ChildLane(parent string, step, index int) string {
	return strings.TrimPrefix(fmt.Sprintf("%s/%d.%d", parent, step, index+1), "/")
}

// IsOwnFailure reports whether code ends only the subagent that meets it. Any other ends the run.
func IsOwnFailure(code core.Code) bool {
	return code == core.Loop || code == core.MaxTokens || code == core.ContextWindow
}
