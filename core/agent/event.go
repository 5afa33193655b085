package agent

import (
	"dshkit/core"
	"dshkit/core/llm"
)

// Event is something that happened in a run. One turn emits, from one goroutine:
//
//	TurnStarted
//	  StepStarted MessageAdded* Requested (Retried | Compacted)* Replied? (CallStarted CallFinished)* StepEnded   (repeated)
//	TurnEnded
//
// Every call of a reply is started and finished, also when the run is being stopped.
// Warned and Denied can come at any point, and Delegated within a call. With subagents
// the goroutine changes, but events never overlap.
type Event interface{ event() }

type (
	// TurnStarted opens a run. Turns count from 1 within a session.
	TurnStarted struct {
		Session string // empty when no log is kept
		Turn    int
	}
	// StepStarted opens one request and its tool calls. Steps count from 1 within a turn.
	StepStarted struct{ Step int }
	// MessageAdded is a system or user message joining the conversation.
	// A system message comes first, and only when the history has none.
	MessageAdded struct{ Message llm.Message }
	// Requested comes just before the model is asked.
	Requested struct{ Request llm.Request }
	// Retried is a failed attempt that will be made again.
	Retried struct{ Retry llm.Retry }
	// Replied is the model's answer.
	Replied struct{ Reply llm.Reply }
	// CallStarted comes just before a tool runs.
	CallStarted struct{ Call llm.ToolCall }
	// CallFinished carries a tool's result.
	CallFinished struct {
		Call   llm.ToolCall
		Output Output
	}
	// StepEnded closes the open step.
	StepEnded struct{}
	// TurnEnded closes the run. Err is nil if the model finished.
	TurnEnded struct{ Err *core.Error }
	// Denied is something that the sandbox refused or took back.
	Denied struct{ Denial Denial }
	// Warned is something that the user should know and that does not stop the run.
	Warned struct{ Message string }
)

func (TurnStarted) event()  {}
func (StepStarted) event()  {}
func (MessageAdded) event() {}
func (Requested) event()    {}
func (Retried) event()      {}
func (Replied) event()      {}
func (CallStarted) event()  {}
func (CallFinished) event() {}
func (StepEnded) event()    {}
func (TurnEnded) event()    {}
func (Denied) event()       {}
func (Warned) event()       {}
