package agent

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core/change"
	"dshkit/core/llm"
)

// Tap stands between an agent and the world, to record it or to stand in for it.
// The live sides connect on first use, so a Tap that ignores them costs nothing.
type Tap interface {
	Model(lane string, live llm.Model) llm.Model
	Tools(lane string, live Toolbox) Toolbox
	Delegator
}

// Toolbox runs the calls that a model makes.
type Toolbox interface {
	// Specs lists the tools in a stable order. The list may change in mid-run.
	Specs(context.Context) ([]llm.ToolSpec, error)
	// Call reports a tool's own failure in the Output, for the model to read.
	// An error ends the run.
	Call(context.Context, llm.ToolCall) (Output, error)
}

// ToolDenied is the Code of a call that --tools or --deny refused.
const ToolDenied = "TOOL_DENIED"

// Witness is a Toolbox that guards files against being changed unread.
type Witness interface {
	// Witness notes that the model has seen path as it is now, by way of a call answered elsewhere.
	Witness(path string)
}

// Layer is for embedding in a Toolbox that wraps another, which so stays a Witness.
type Layer struct{ Toolbox }

// Witness implements Witness.
func (l Layer) Witness(path string) {
	if witness, ok := l.Toolbox.(Witness); ok {
		witness.Witness(path)
	}
}

// Output is the outcome of a tool call.
type Output struct {
	Text    string
	Image   *llm.Image // shown to the model after the step's results
	IsError bool
	Code    string   // dsh's name for the failure, such as FS_NOT_FOUND
	Denied  []string // what was refused, and why
	Final   bool     // the turn ends with this step, and Text is its answer

	Path       string         // the file that was read or written, as change.Edit names it
	Private    bool           // Text shows an ignored file, or one outside the workspace
	Background bool           // a process is still running, and may yet change files
	Effect     []change.Edit  // what the call did to files; worked out only under a Tap
	Meta       jsontext.Value // for the log alone, in the shape of dsh's tool/result meta
}

// Message is the output as the model reads it.
func (o Output) Message(call llm.ToolCall) llm.Message {
	return llm.Message{Role: llm.Tool, Source: llm.FromTool, CallID: call.ID, Text: o.Text, IsError: o.IsError}
}
