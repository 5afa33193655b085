// Package export turns a session's log into a document: Markdown, JSON, an HTML page or a trace.
// Start with read.go, which makes the Session that every format shows, and write.go.
package export

import (
	"iter"
	"slices"
	"time"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/session"
)

// Session is a whole conversation. It is what every format shows, and the shape of the JSON one.
type Session struct {
	ID         string    `json:"id"`
	Title      string    `json:"title"`
	Cwd        string    `json:"cwd"`
	Created    time.Time `json:"created,omitzero"`
	Generation int       `json:"generation"`
	Parent     string    `json:"parent,omitzero"`
	Models     []string  `json:"models"`

	Totals       Totals `json:"totals"`       // its own: nothing inherited, nothing of its children
	WithChildren Totals `json:"withChildren"` // its times are still its own

	Complete bool     `json:"complete"`
	Problems []string `json:"problems"`         // its children's too
	LeftOut  []string `json:"leftOut,omitzero"` // by choice; stated by the outermost session only
	Turns    []*Turn  `json:"turns"`
}

// Turn is one run of the loop or, with Number 0, what happened between two.
type Turn struct {
	Number    int       `json:"number"`
	Inherited bool      `json:"inherited"`
	Started   time.Time `json:"started,omitzero"`
	Ms        int64     `json:"ms"`
	End       *string   `json:"end"` // nil while the turn is open
	Error     string    `json:"error,omitzero"`
	Items     []*Item   `json:"items"`
}

// Kind says what an Item is.
type Kind string

// The kinds of item.
const (
	Prompt     Kind = "prompt"
	Context    Kind = "context"
	Step       Kind = "step"
	Compaction Kind = "compaction"
	Subagent   Kind = "subagent"
	Stray      Kind = "stray"
)

// Item is one entry of a conversation.
type Item struct {
	Kind        Kind                 `json:"kind"`
	Inherited   bool                 `json:"inherited,omitzero"`
	Step        int                  `json:"step,omitzero"`
	Source      string               `json:"source,omitzero"`
	Text        string               `json:"text,omitzero"`
	Reasoning   string               `json:"reasoning,omitzero"`
	Attachments []session.Attachment `json:"attachments,omitempty"`
	Request
	Failed         []Request `json:"failedAttempts,omitempty"`
	Calls          []*Call   `json:"calls,omitempty"`
	ShadowedTokens int64     `json:"shadowedTokens,omitzero"`
	Session        *Session  `json:"session,omitzero"`

	totals Totals
}

// Request is one attempt to get a reply.
type Request struct {
	Started time.Time   `json:"started,omitzero"`
	Ms      int64       `json:"ms,omitzero"`
	Model   string      `json:"model,omitzero"`
	Usage   *llm.Usage  `json:"usage,omitzero"`
	Cost    *core.Money `json:"cost,omitzero"`
	Error   string      `json:"error,omitzero"`
	WaitMs  int64       `json:"waitMs,omitzero"` // until the retry
}

// Call is a tool's call and its result.
type Call struct {
	ID          string               `json:"id,omitzero"`
	Name        string               `json:"name"`
	Arguments   string               `json:"arguments"`
	Result      *string              `json:"result"` // nil if the log has none
	IsError     bool                 `json:"isError"`
	Started     time.Time            `json:"started,omitzero"`
	Ms          int64                `json:"ms"`
	Attachments []session.Attachment `json:"attachments,omitempty"`
	Files       []change.FileDetail  `json:"files,omitempty"`
	Nested      []*Call              `json:"nested,omitempty"`
}

// Totals sums up a part of a session.
type Totals struct {
	Turns     int       `json:"turns"`
	Steps     int       `json:"steps"`
	ToolCalls int       `json:"toolCalls"`
	Retries   int       `json:"retries"`
	ModelMs   int64     `json:"modelMs"`
	ToolMs    int64     `json:"toolMs"`
	RetryMs   int64     `json:"retryMs"` // failed attempts, and the waits after them
	Usage     llm.Usage `json:"usage"`
	billing.Bill
}

func (t *Totals) add(more Totals) {
	t.Turns, t.Steps, t.ToolCalls, t.Retries = t.Turns+more.Turns, t.Steps+more.Steps, t.ToolCalls+more.ToolCalls, t.Retries+more.Retries
	t.ModelMs, t.ToolMs, t.RetryMs = t.ModelMs+more.ModelMs, t.ToolMs+more.ToolMs, t.RetryMs+more.RetryMs
	t.Usage, t.Bill = t.Usage.Plus(more.Usage), t.Plus(more.Bill)
}

func union(list []string, more ...string) []string {
	for _, next := range more {
		if !slices.Contains(list, next) {
			list = append(slices.Clip(list), next)
		}
	}
	return list
}

func (s *Session) items() iter.Seq2[*Turn, *Item] {
	return func(yield func(*Turn, *Item) bool) {
		for _, turn := range s.Turns {
			for _, item := range turn.Items {
				if !yield(turn, item) {
					return
				}
			}
		}
	}
}

// eachCall visits calls, and those that they made.
func eachCall(calls []*Call, visit func(*Call)) {
	for _, call := range calls {
		visit(call)
		eachCall(call.Nested, visit)
	}
}
