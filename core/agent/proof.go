package agent

import "context"

// Proof is what a run must show before it counts as done.
type Proof struct {
	Verify    string   `json:"verify,omitempty"`   // a shell command that must exit 0
	TimeoutMs int64    `json:"timeoutMs,omitzero"` // of each run of it
	IfFailing bool     `json:"ifFailing,omitzero"` // there is no work if it passes at the start
	Protect   []string `json:"protect,omitempty"`  // globs of files that must end as they began
	Schema    string   `json:"schema,omitempty"`   // the JSON Schema of the answer
	Attempts  int      `json:"attempts,omitzero"`  // how many times the model may stop
}

// Check names a look at the workspace that the run takes by itself.
type Check string

// The checks.
const (
	Verify  Check = "verify"
	Protect Check = "protect" // its Text lists the files that differ from when it was first made
)

// CannotStart is the Code of a check whose command the shell could not run.
const CannotStart = "CANNOT_START"

// Finding is the outcome of a check. IsError says that it failed.
type Finding struct {
	Output
	ExitCode *int // of a command that ended by itself
}

// Checker makes a check. An error ends the run.
type Checker func(context.Context, Check) (Finding, error)

// CheckTap is a Tap that also stands between a run and its checks.
type CheckTap interface {
	Checker(live Checker) Checker
}

type (
	// VerifyStarted comes before the turn starts, and between steps when the model has stopped.
	VerifyStarted struct{ Command string }
	// VerifyFinished carries what the command found.
	VerifyFinished struct{ Finding Finding }
)

func (VerifyStarted) event()  {}
func (VerifyFinished) event() {}
