package session

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core/llm"
)

// state is where a log stands after its last event: all that the next one depends on.
// Reading a log arrives at the state that writing it left.
type state struct {
	place
	turnOpen, stepOpen bool
	calls              []openCall
	seq                int64 // of the next event
	time               int64
	head               *int64 // the seq of the system message that leads the surface
	titled             bool
	request            jsontext.Value // the latest request header
}

// openCall is a call that a reply made and that has no result yet.
type openCall struct {
	llm.ToolCall
	started *int64 // the seq of its tool/call event
}

func (s *state) enterTurn() {
	s.place = place{Turn: s.Turn + 1}
	s.turnOpen, s.stepOpen, s.calls = true, false, nil
}

func (s *state) enterStep() {
	s.Step++
	s.stepOpen, s.calls = true, nil
}

func (s *state) expectCalls(calls []llm.ToolCall) {
	for _, call := range calls {
		s.calls = append(s.calls, openCall{ToolCall: call})
	}
}

func (s *state) startCall(id string, seq int64) {
	if i := slices.IndexFunc(s.calls, func(call openCall) bool { return call.ID == id && call.started == nil }); i >= 0 {
		s.calls[i].started = &seq
	}
}

// finishCall closes the call named id, and returns the seq of its tool/call event if it has one.
func (s *state) finishCall(id string) *int64 {
	i := slices.IndexFunc(s.calls, func(call openCall) bool { return call.ID == id })
	if i < 0 {
		return nil
	}
	started := s.calls[i].started
	s.calls = slices.Delete(s.calls, i, i+1)
	return started
}

const (
	// The format fixes this text: dsh refuses a log that words it otherwise.
	notStartedText     = "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
	outcomeUnknownText = "The run stopped before this call's result was saved, so it may have taken effect in whole or in part. Check the current state before repeating it."
)

// lostResult stands in for the result of a call that never got one.
func lostResult(callID string, started bool) (llm.Message, *toolError) {
	result := llm.Message{Role: llm.Tool, Source: llm.FromTool, CallID: callID, IsError: true, Text: notStartedText}
	if !started {
		return result, &toolError{Name: "ToolNotStartedError", Code: "TOOL_NOT_STARTED"}
	}
	result.Text = outcomeUnknownText
	return result, &toolError{Name: "ToolOutcomeUnknownError", Code: "TOOL_OUTCOME_UNKNOWN"}
}
