// Package cassette records agent runs in one file each, and plays them back
// with no key and no network. docs/cassette-format.md specifies the file.
//
// Start with format.go, the lines of a file. Record and Import write them, and
// Load reads them. A player answers a run from what was loaded: StandIn uses one
// for `run --replay`, and Suite one for each cassette of `cassette replay`.
package cassette

import (
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Format is the newest version of the file format that this build reads, and the one it writes.
const Format = 1

// Kind says what a line of a cassette holds.
type Kind string

// The kinds of line. A run is a KindRun line, its steps, and a KindEnd line.
const (
	KindHeader Kind = "cassette"
	KindRun    Kind = "run"
	KindModel  Kind = "model"
	KindTool   Kind = "tool"
	KindCheck  Kind = "check"
	KindEnd    Kind = "end"
	KindHTTP   Kind = "http" // a request of another program, and its answer
	KindMCP    Kind = "mcp"  // a message to or from an MCP server
	KindEOF    Kind = "eof"
)

// mainLane is how the file names the agent that the user started.
const mainLane = "main"

// Header is the first line of a cassette.
type Header struct {
	Kind   Kind     `json:"kind"`
	Format int      `json:"format"`
	Note   string   `json:"note,omitempty"`   // for people: where the recording came from
	Ignore []string `json:"ignore,omitempty"` // patterns of volatile text

	Command []string `json:"command,omitempty"` // the program that was recorded; a replay needs it named again
	Partial bool     `json:"partial,omitzero"`  // a signal or a failure cut the recording short
}

// Entry opens every line between the header and the last.
type Entry struct {
	Kind Kind   `json:"kind"`
	Lane string `json:"lane"`
}

// runEntry is what the user asked for.
type runEntry struct {
	Entry
	Workspace     string             `json:"workspace"` // relative to the cassette's folder
	Job           string             `json:"job,omitempty"`
	Task          string             `json:"task"`
	Attachments   []agent.Attachment `json:"attachments,omitempty"`
	Skills        []string           `json:"skills,omitempty"`
	Plan          bool               `json:"plan,omitzero"`
	VisionModel   string             `json:"visionModel,omitempty"`
	Model         string             `json:"model"`
	Effort        llm.Effort         `json:"effort,omitempty"`
	ContextWindow int                `json:"contextWindow,omitzero"`
	MaxSteps      int                `json:"maxSteps"`
	TimeoutMs     int64              `json:"timeoutMs"`
	ReadOnly      bool               `json:"readOnly,omitzero"`
	NoNetwork     bool               `json:"noNetwork,omitzero"`
	Only          []string           `json:"only,omitempty"` // the values of --tools
	Deny          []string           `json:"deny,omitempty"`
	Gated         bool               `json:"gated,omitzero"`
	Worktree      bool               `json:"worktree,omitzero"` // it had a checkout of its own, in which it could commit
	Proof         agent.Proof        `json:"proof,omitzero"`
	ByOrder       bool               `json:"byOrder,omitzero"` // as if played with --match order
	Effects       effectsKnown       `json:"effects,omitempty"`
	Outputs       []string           `json:"outputs,omitempty"`
	History       []pastMessage      `json:"history,omitempty"`
	Tools         []llm.ToolSpec     `json:"tools,omitempty"` // of MCP servers
}

// spec is what a replay must ask for again.
func (e runEntry) spec() agent.Spec {
	return agent.Spec{Job: e.Job, Prompt: e.Task, Attachments: e.Attachments, Skills: e.Skills, Plan: e.Plan, VisionModel: e.VisionModel, Model: e.Model, Effort: e.Effort, Proof: e.Proof}
}

// effectsKnown says how much an imported run knows of what it did to files. Empty: each call's effect.
type effectsKnown string

const (
	effectsAtEnd   effectsKnown = "at-end" // only their sum, on the end entry
	effectsUnknown effectsKnown = "unknown"
)

// pastMessage is a prompt or an answer of an earlier turn.
type pastMessage struct {
	Role llm.Role `json:"role"`
	Text string   `json:"text"`
}

// modelEntry is one request and its reply. The request is the one before it,
// that one's reply and results, and Add.
type modelEntry struct {
	Entry
	Step      int          `json:"step"`
	Add       []addition   `json:"add,omitempty"`
	Reasoning string       `json:"reasoning,omitempty"`
	Text      string       `json:"text,omitempty"`
	Calls     []StoredCall `json:"calls,omitempty"`
	Cut       bool         `json:"cut,omitzero"`
	Usage     *llm.Usage   `json:"usage,omitzero"`

	Compactions []agent.Compaction `json:"compactions,omitempty"` // made before the request
}

// addition is an instruction file joining the conversation.
type addition struct {
	File string `json:"file"`
	Text string `json:"text"`
}

// StoredCall is a tool call without its random id.
type StoredCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"` // an object, or a string that holds whatever else the model wrote
}

// toolEntry is the result of the next unanswered call of its step.
type toolEntry struct {
	Entry
	Step       int          `json:"step"`
	Name       string       `json:"name"`
	Result     string       `json:"result"`
	Image      *llm.Image   `json:"image,omitzero"`
	IsError    bool         `json:"isError,omitzero"`
	Code       string       `json:"code,omitempty"`
	Denied     []string     `json:"denied,omitempty"`
	Final      bool         `json:"final,omitzero"`
	Path       string       `json:"path,omitempty"`
	Private    bool         `json:"private,omitzero"`
	Background bool         `json:"background,omitzero"`
	Effect     []fileEffect `json:"effect,omitempty"`
}

// endEntry is how a run ended, and what happened after its last result.
type endEntry struct {
	Entry
	Error   *core.Error    `json:"error,omitzero"`
	Signal  syscall.Signal `json:"signal,omitzero"` // that interrupted it
	Denied  []agent.Denial `json:"denied,omitempty"`
	Effect  []fileEffect   `json:"effect,omitempty"`
	Folders []string       `json:"folders,omitempty"` // that the run made

	Compactions []agent.Compaction `json:"compactions,omitempty"` // made for a request that got no reply
}
