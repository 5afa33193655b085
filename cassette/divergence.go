package cassette

import (
	"fmt"

	"dshkit/core"
)

// Divergence is the first place where a replay left its recording.
type Divergence struct {
	Run   int            `json:"run,omitzero"`   // from 1, in a cassette of several runs
	Lane  string         `json:"lane,omitempty"` // of a subagent
	Step  int            `json:"step"`
	Kind  DivergenceKind `json:"kind"`
	Where string         `json:"where"`
	Diff  string         `json:"diff"` // "-" is recorded, "+" is now
}

// DivergenceKind says what differed.
type DivergenceKind string

// The kinds of divergence.
const (
	OtherRequest DivergenceKind = "request"
	OtherResult  DivergenceKind = "tool_result"
	OtherEffect  DivergenceKind = "effect"
	OtherCall    DivergenceKind = "tool_call"
	Unused       DivergenceKind = "unused"
	OtherEnding  DivergenceKind = "ending"
)

func (d *Divergence) Error() string {
	what := map[DivergenceKind]string{
		OtherRequest: "the request differs in %s",
		OtherResult:  "the result of %s differs",
		OtherEffect:  "the change to %s differs",
		OtherCall:    "the cassette has no answer to %s",
		Unused:       "the recorded %s never came",
		OtherEnding:  "the run's %s differs",
	}[d.Kind]
	text := fmt.Sprintf("step %d: "+what, d.Step, d.Where)
	if d.Lane != "" {
		text = fmt.Sprintf("lane %s, %s", d.Lane, text)
	}
	if d.Run > 0 {
		text = fmt.Sprintf("run %d, %s", d.Run, text)
	}
	return text
}

// AsError returns the failure that users see, from which errors.As finds d again.
func (d *Divergence) AsError() error {
	return core.Errorf(core.Diverged, "%w", d).WithHint("if the difference is meant, record the cassette again")
}
