package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"dshkit/core/billing"
	"dshkit/core/llm"
)

// MomentKind says what a Moment is.
type MomentKind int

// The kinds of moment.
const (
	Said      MomentKind = iota // a prompt, or injected context
	Replied                     // an attempt that gave a message
	Attempted                   // an attempt that gave none
	Compacted                   // earlier messages were summarised or shortened
	Stray                       // results whose call is not in the log
)

// Moment is one thing that happened in a session.
type Moment struct {
	Kind           MomentKind
	Started, Ended int64 // 0 in a log without times
	Inherited      bool
	Step           int // of an attempt, within its turn

	Message     llm.Message // of a compaction, the summary as its text
	Attachments []Attachment
	Results     []*Result // by call; nil for one that has none

	Request  *billing.Request // nil if the moment is none, or the log has no trace of it
	Began    int              // how many of a reply's calls did
	Failure  string           // why an attempt or a compaction failed, or a reply is not whole
	Retried  int64            // when the next attempt began
	Shadowed int64            // how many tokens a compaction took out
}

// Attachment is a part of a message that is not text. Its bytes are not in the log.
type Attachment struct {
	Kind      string `json:"kind"`
	Name      string `json:"name,omitzero"`
	MediaType string `json:"mediaType,omitzero"`
	Bytes     int64  `json:"bytes,omitzero"`
}

// StandIn is what takes the place of an image or a file in a message's text.
func (a Attachment) StandIn() string { return "\n[" + a.Kind + " not available]\n" }

func attachmentsIn(blocks []block) (found []Attachment) {
	for _, part := range blocks {
		switch part.Type {
		case blockText, blockReasoning, blockCall:
		case blockResult:
			found = append(found, attachmentsIn(part.Content)...)
		default:
			about := gjson.ParseBytes(part.Attachment)
			found = append(found, Attachment{part.Type, about.Get("name").Str, about.Get("mediaType").Str, about.Get("bytes").Int()})
		}
	}
	return found
}

// clock is what a turnReader needs to time attempts and calls.
type clock struct {
	step        int
	asked       int64            // when the next or present attempt began
	failed      *Moment          // the attempt that a retry would follow
	latestReply *Moment          // one whose message is yet to be read
	summarized  *billing.Request // of the summary that is being read
	called      map[string]int64 // when each open call began
}

// observe follows the events that only the timeline shows.
func (t *turnReader) observe(event Event) {
	switch event.Type {
	case typeStepStart, typeStepEnd, typeTurnStart, typeTurnEnd:
		t.step, t.asked, t.failed = int(event.field("step").Int()), event.at, nil
	case typeRetry:
		if t.failed == nil {
			t.failed = t.timed(Attempted, event)
			t.failed.Failure, t.asked = "the stream broke off", event.at
			t.note(t.failed)
		}
		t.failed.Failure = cmp.Or(event.field("failure.message").Str, t.failed.Failure)
	case typeRetryStarted:
		if t.asked = event.at; t.failed != nil {
			t.failed.Retried, t.failed = t.asked, nil
		}
	case typeCall:
		if t.called[event.field("callId").Str] = event.at; t.reply != nil {
			t.reply.Began++
		}
	case "tool/code-dispatch-start", "tool/ptc-dispatch-start":
		t.called[event.field("subCallId").Str] = event.at
	case "subagent/descriptor":
		t.Label = event.field("label").Str
	case "subagent/catalog", "tool-workflow/agent-start":
		if event.Seq >= t.Header.SeedLength && event.field("mode").Str != "external" {
			t.Delegates = append(t.Delegates, event.field("childId").Str)
		}
	default:
		t.observeCompaction(event)
	}
}

func (t *turnReader) observeCompaction(event Event) {
	switch event.Type {
	case "compaction/start", "compact/start":
		t.asked = event.at
	case typeSummary, typeEarlySummary:
		m := t.timed(Compacted, event)
		m.Request, m.Shadowed, t.summarized = t.summarized, event.field("shadowedTokenCount").Int(), nil
		for _, text := range event.field("summary.#.text").Array() {
			m.Message.Text += text.Str
		}
		t.note(m)
	case "compaction/prune", "compact/prune":
		m := t.moment(Compacted, event)
		m.Shadowed = event.field("shadowedTokenCount").Int()
		t.note(m)
	case "compaction/end", "compact/end":
		if failure := event.field("error"); failure.Exists() {
			m := t.moment(Compacted, event)
			m.Failure = cmp.Or(failure.Get("message").Str, failure.String())
			t.note(m)
		}
		t.asked = event.at
	}
}

func (t *turnReader) moment(kind MomentKind, event Event) *Moment {
	return &Moment{Kind: kind, Started: event.at, Ended: event.at, Inherited: event.Seq < t.Header.SeedLength}
}

// timed is a moment that lasted from when the model was asked until event.
func (t *turnReader) timed(kind MomentKind, event Event) *Moment {
	m := t.moment(kind, event)
	m.Started, m.Step = cmp.Or(t.asked, m.Ended), t.step
	return m
}

// noteAttempt gives each request a moment. A reply counts as a failure until its message has been read.
func (t *turnReader) noteAttempt(ended attempt) {
	if ended.kind == Compacted {
		t.summarized = &ended.Request
		return
	}
	m := t.timed(Attempted, ended.last)
	m.Request, m.Failure, t.asked, t.failed = &ended.Request, ended.failure, m.Ended, m
	if ended.kind == Replied {
		m.Failure, t.latestReply, t.failed = "the reply cannot be read from the log", m, nil
	}
	t.note(m)
}

// note puts m in the open turn, or in a stretch between turns.
func (t *turnReader) note(m *Moment) {
	if last := len(t.Timeline) - 1; t.open == nil && (last < 0 || t.Timeline[last].Number > 0 || t.Timeline[last].Inherited != m.Inherited) {
		t.Timeline = append(t.Timeline, &Turn{Started: m.Started, Inherited: m.Inherited})
	}
	turn := t.Timeline[len(t.Timeline)-1]
	turn.Moments, turn.Ended = append(turn.Moments, m), max(turn.Ended, m.Ended)
}

// abandon notes what still waits when a turn or the log ends.
func (t *turnReader) abandon() {
	for _, root := range slices.Sorted(maps.Keys(t.nested)) {
		for _, result := range t.nested[root] {
			t.note(&Moment{Kind: Stray, Started: result.Time, Ended: result.Time, Results: []*Result{&result}})
		}
	}
	clear(t.nested)
	clear(t.called)
}

// inherit marks all that was read so far as a copy of another session.
func (t *turnReader) inherit() {
	t.Delegates, t.Label = nil, ""
	for _, turn := range t.Timeline {
		turn.Inherited = true
		for _, m := range turn.Moments {
			m.Inherited = true
		}
	}
}
