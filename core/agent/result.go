package agent

import (
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/llm"
)

// Result is what a run found and did. What is unknown is nil.
type Result struct {
	Answer      *string        `json:"answer"`          // only of a run that the model finished
	Output      jsontext.Value `json:"output,omitzero"` // the answer, validated against the schema
	Verify      *change.Verify `json:"verify"`
	SessionID   *string        `json:"sessionId"`
	SessionPath *string        `json:"sessionPath"`
	Model       string         `json:"model"`
	Steps       int            `json:"steps"`
	ToolCalls   int            `json:"toolCalls"`
	Retries     int            `json:"retries"`
	Usage       *llm.Usage     `json:"usage"`
	Denied      []Denial       `json:"denied"`
	Change      *change.Change `json:"change"`
	Worktree    *Worktree      `json:"worktree,omitzero"` // nil also if it was removed, with nothing changed in it
}

// Denial is a refused write or call.
type Denial struct {
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
}

// Status sums up how a run ended.
type Status string

// The ways a run ends.
const (
	Completed   Status = "completed"
	Failed      Status = "failed"
	Limited     Status = "limit"
	TimedOut    Status = "timeout"
	Interrupted Status = "interrupted"
)

// StatusOf derives a run's status from its error, as the exit status is.
func StatusOf(err error) Status {
	switch exit := core.AsError(err).ExitStatus(); {
	case exit == core.ExitOK:
		return Completed
	case exit == core.ExitLimit:
		return Limited
	case exit == core.ExitTimeout:
		return TimedOut
	case exit >= core.ExitSignal:
		return Interrupted
	default:
		return Failed
	}
}
