package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

const mostRanked = 5

// Trace is where a session's own time and money went.
type Trace struct {
	ID           string      `json:"id"`
	Title        string      `json:"title"`
	Ms           int64       `json:"ms"` // of its turns, without the pauses between them
	Totals       Totals      `json:"totals"`
	WithChildren Totals      `json:"withChildren"`
	Steps        []TraceStep `json:"steps"`
	Slowest      []CallTime  `json:"slowest"`
	Repeated     []CallTime  `json:"repeated"`
	Complete     bool        `json:"complete"`
	Problems     []string    `json:"problems"`
}

// TraceStep is one row of the waterfall: a step, a compaction or a whole subagent.
type TraceStep struct {
	Kind  Kind   `json:"kind"`
	Turn  int    `json:"turn"`
	Step  int    `json:"step,omitzero"`
	Label string `json:"label"`
	Totals
	CacheHitRate *float64 `json:"cacheHitRate"`
	Spans        []Span   `json:"spans"`

	item *Item
}

// Span is a stretch of time within Trace.Ms.
type Span struct {
	Kind    string `json:"kind"` // model, tool, retry or subagent
	StartMs int64  `json:"startMs"`
	Ms      int64  `json:"ms"`
}

// CallTime is a call, or all those with the same arguments, and where the first was made.
type CallTime struct {
	Call  string `json:"call"`
	Turn  int    `json:"turn"`
	Step  int    `json:"step"`
	Count int    `json:"count"`
	Ms    int64  `json:"ms"`
}

// Trace lays out the session's own steps in time.
func (s *Session) Trace() Trace {
	trace := s.timeline()
	trace.rankCalls(s.Cwd)
	return trace
}

func (s *Session) timeline() Trace {
	trace := Trace{ID: s.ID, Title: s.Title, Totals: s.Totals, WithChildren: s.WithChildren, Complete: s.Complete, Problems: s.Problems}
	for _, turn := range s.Turns {
		before := trace.Ms
		for _, item := range turn.Items {
			if item.Inherited || item.Kind != Step && item.Kind != Compaction && item.Kind != Subagent {
				continue
			}
			step := TraceStep{Kind: item.Kind, Turn: turn.Number, Step: item.Step, Label: item.label(), Totals: item.totals, item: item}
			step.CacheHitRate, step.Spans = billing.CacheHitRate(item.totals.Usage), item.spans(turn.Started, before)
			for _, span := range step.Spans {
				trace.Ms = max(trace.Ms, span.StartMs+span.Ms)
			}
			trace.Steps = append(trace.Steps, step)
		}
		if !turn.Inherited && turn.Number > 0 {
			trace.Ms = max(trace.Ms, before+turn.Ms)
		}
	}
	return trace
}

// Place names a row, as "2.5" for the fifth step of the second turn.
func (s TraceStep) Place() string {
	if s.Kind != Step {
		return ""
	}
	return fmt.Sprintf("%d.%d", s.Turn, s.Step)
}

func (item *Item) label() string {
	switch {
	case item.Kind == Subagent:
		return "↳ " + item.Session.name()
	case item.Kind == Compaction:
		return "compaction"
	case item.totals.Steps == 0:
		return "no reply"
	case len(item.Calls) == 0 && item.totals.ToolCalls == 0:
		return "answer"
	case len(item.Calls) == 0: // they were left out
		return "tools"
	}
	var names []string
	for _, call := range item.Calls {
		names = union(names, call.Name)
	}
	if len(item.Calls) > len(names) {
		return fmt.Sprintf("%s ×%d", strings.Join(names, ", "), len(item.Calls))
	}
	return strings.Join(names, ", ")
}

// spans counts from origin, which lies offset into the trace.
func (item *Item) spans(origin time.Time, offset int64) (spans []Span) {
	add := func(kind string, start time.Time, ms int64) {
		if !start.IsZero() && !origin.IsZero() {
			spans = append(spans, Span{kind, offset + max(0, start.UnixMilli()-origin.UnixMilli()), ms})
		}
	}
	if item.Kind == Subagent {
		add("subagent", item.Started, item.Ms)
		return spans
	}
	for _, failed := range item.Failed {
		add("retry", failed.Started, failed.Ms+failed.WaitMs)
	}
	add("model", item.Started, item.Ms)
	start, ms := toolTime(item.Calls)
	add("tool", start, ms)
	return spans
}

func (t *Trace) rankCalls(dir string) {
	first := map[string]int{}
	for _, step := range t.Steps {
		eachCall(step.item.Calls, func(call *Call) {
			timed := CallTime{Call: call.describe(), Turn: step.Turn, Step: step.Step, Count: 1, Ms: call.Ms}
			if call.Ms > 0 {
				t.Slowest = append(t.Slowest, timed)
			}
			key := agent.CallKey(llm.ToolCall{Name: call.Name, Arguments: call.Arguments}, dir)
			if i, seen := first[key]; seen {
				t.Repeated[i].Count++
				t.Repeated[i].Ms += call.Ms
			} else {
				first[key], t.Repeated = len(t.Repeated), append(t.Repeated, timed)
			}
		})
	}
	t.Repeated = slices.DeleteFunc(t.Repeated, func(c CallTime) bool { return c.Count < 2 })
	slices.SortStableFunc(t.Repeated, func(a, b CallTime) int { return b.Count - a.Count })
	slices.SortStableFunc(t.Slowest, func(a, b CallTime) int { return cmp.Compare(b.Ms, a.Ms) })
	t.Slowest = t.Slowest[:min(len(t.Slowest), mostRanked)]
}
