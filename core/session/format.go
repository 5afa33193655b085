// Package session reads every generation of dsh's session log, writes the
// current one, and continues a logged conversation. Start with:
//
//   - logged.go for writing: Logged turns a run's events into rows (recorder.go, writer.go) and frames (file.go).
//   - reader.go for reading: a Reader streams events, from which summary.go takes the figures,
//     conversation.go what a model sees next, and turns.go all that happened.
//   - catalog.go for many logs at once, and repair.go for damaged ones.
package session

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Generation is the newest format that can be read, and the one that is written.
const Generation = 4

// Header is the first line of a log.
type Header struct {
	Type            string `json:"type"`
	Generation      int    `json:"version"`
	ID              string `json:"id"`
	CreatedAt       int64  `json:"createdAt"` // Unix milliseconds, like every time in a log
	Cwd             string `json:"cwd,omitzero"`
	ParentSession   string `json:"parentSession,omitzero"`
	Origin          string `json:"origin,omitzero"`
	SeedLength      int64  `json:"seedLength,omitzero"` // up to v1
	IsSeeded        bool   `json:"isSeeded"`            // from v2
	DelegationDepth int    `json:"delegationDepth"`
}

// originSubagent marks the header of a subagent's session.
const originSubagent = "subagent"

// IsSubagent tells a delegated session from a user's fork, which also has a parent.
func (h Header) IsSubagent() bool { return h.Origin == originSubagent }

// The event types that this package reads or writes. The set is open.
const (
	typeTurnStart    = "turn/start"
	typeTurnEnd      = "turn/end"
	typeStepStart    = "step/start"
	typeStepEnd      = "step/end"
	typeSystem       = "system/message"
	typeDeveloper    = "developer/message"
	typeUser         = "user/message"
	typeSteering     = "steering/message" // early v0
	typeAssistant    = "assistant/message"
	typeAttempt      = "assistant/attempt"
	typeChunk        = "assistant/chunk"
	typeCall         = "tool/call"
	typeResult       = "tool/result"
	typeRequest      = "request/header"
	typeRetry        = "llm/retry"
	typeRetryStarted = "llm/retry-started"
	typeTitle        = "session/title"
	typeEndSeed      = "session/end-seed"
	typeTodos        = "todo/write"
	typeSummary      = "compaction/summary"
	typeEarlySummary = "compact/summary"
	typeCopied       = "dshkit/copied"
)

// row is the envelope of an event whose data is a T.
type row[T any] struct {
	Type      string         `json:"type"`
	Seq       int64          `json:"seq"`
	Time      int64          `json:"time"`
	Data      T              `json:"data"`
	Sources   jsontext.Value `json:"sourceEventSeqs,omitzero"`
	SurfaceOp jsontext.Value `json:"surfaceOp,omitzero"`
	Ignorable bool           `json:"ignorable,omitzero"`
}

// place says in which turn and step an event happened.
type place struct {
	Turn int `json:"turn"`
	Step int `json:"step,omitzero"`
}

type turnEndData struct {
	Turn   int    `json:"turn"`
	Reason Reason `json:"reason"`
}

type callData struct {
	place
	CallID    string `json:"callId"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type requestData struct {
	Header jsontext.Value `json:"header"`
	Reason string         `json:"reason"`
}

type endSeedData struct {
	Inherited bool `json:"inherited,omitzero"`
}

// Reason says why a turn or a stream ended.
type Reason struct {
	Kind    string   `json:"kind"`
	Error   *Failure `json:"error,omitzero"`   // of a turn
	Failure *Failure `json:"failure,omitzero"` // of a stream
	By      *Reason  `json:"reason,omitzero"`  // who aborted a turn
}

// Failure is an error as a log holds it.
type Failure struct {
	Message string `json:"message"`
	Code    string `json:"code"`
}

const (
	endCompleted   = "completed"
	endInterrupted = "interrupted"
	endMaxTokens   = "max-tokens"
)

// ReasonOf puts the outcome of a turn in dsh's words.
func ReasonOf(err *core.Error) Reason {
	switch {
	case err == nil:
		return Reason{Kind: endCompleted}
	case err.Code == core.MaxTokens:
		return Reason{Kind: endMaxTokens}
	case err.Code == core.Interrupted:
		return Reason{Kind: "aborted", By: &Reason{Kind: "user"}}
	default:
		return Reason{Kind: "error", Error: failureOf(err)}
	}
}

// Err undoes ReasonOf, as far as a log allows. An ending that only dsh knows has its kind as its code.
func (r Reason) Err() *core.Error {
	switch {
	case r.Kind == endCompleted:
		return nil
	case r.Kind == endMaxTokens:
		return core.Errorf(core.MaxTokens, "the model's reply was cut off at its output limit")
	case r.Error == nil:
		return core.Errorf(core.Code(r.Kind), "%s", r.Kind)
	case r.Error.Code == "CONTEXT_WINDOW_EXCEEDED":
		return core.Errorf(core.ContextWindow, "%s", r.Error.Message)
	}
	return core.Errorf(core.Code(strings.ToLower(r.Error.Code)), "%s", r.Error.Message)
}

func failureOf(err *core.Error) *Failure {
	code := strings.ToUpper(string(err.Code))
	switch err.Code {
	case core.NoAPIKey:
		code = "MISSING_CREDENTIAL"
	case core.ContextWindow:
		code = "CONTEXT_WINDOW_EXCEEDED"
	}
	return &Failure{Message: err.Message, Code: code}
}
