package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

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

	Model    string
	Provider string
	Usage    *llm.Usage
	Failure  string // why an attempt or a compaction failed, or a reply is not whole
	Retried  int64  // when the next attempt began
	Shadowed int64  // how many tokens a compaction took out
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
	step     int
	provider string
	asked    int64            // when the next or present attempt began
	attempt  *Moment          // one whose chunks have come, but no message yet
	failed   *Moment          // the attempt that a retry would follow
	called   map[string]int64 // when each open call began
}

// observe follows the events that only the timeline shows.
func (t *turnReader) observe(event Event) {
	field := func(path string) gjson.Result { return gjson.GetBytes(event.Row, "data."+path) }
	switch event.Type {
	case typeStepStart, typeStepEnd, typeTurnStart, typeTurnEnd:
		t.giveUp()
		t.step, t.asked, t.failed = int(field("step").Int()), event.time(), nil
	case typeRequest:
		t.provider = field("header.config.provider").Str
	case typeChunk:
		t.addChunk(event, field("chunk"))
	case typeAttempt:
		t.attempt = t.attempted(event)
		t.attempt.Usage, t.attempt.Failure = statedUsage(event), whyEnded(field("stream.#.chunk.reason|@reverse|0"))
		t.giveUp()
	case typeRetry:
		if t.giveUp(); t.failed == nil {
			t.attempt = t.attempted(event)
			t.giveUp()
		}
		t.failed.Failure = cmp.Or(field("failure.message").Str, t.failed.Failure)
	case typeRetryStarted:
		if t.asked = event.time(); t.failed != nil {
			t.failed.Retried, t.failed = t.asked, nil
		}
	case typeCall:
		t.called[field("callId").Str] = event.time()
	case "tool/code-dispatch-start", "tool/ptc-dispatch-start":
		t.called[field("subCallId").Str] = event.time()
	case typeTitle:
		t.Title = field("title").Str
	case "subagent/descriptor":
		t.Label = field("label").Str
	case "subagent/catalog", "tool-workflow/agent-start":
		if event.Seq >= t.Header.SeedLength && field("mode").Str != "external" {
			t.Delegates = append(t.Delegates, field("childId").Str)
		}
	default:
		t.observeCompaction(event, field)
	}
}

func (t *turnReader) observeCompaction(event Event, field func(string) gjson.Result) {
	switch event.Type {
	case "compaction/start", "compact/start":
		t.giveUp()
		t.asked = event.time()
	case typeSummary, typeEarlySummary:
		m := t.attempted(event)
		m.Kind, m.Model, m.Usage = Compacted, cmp.Or(field("model").Str, m.Model), usageOf(field("usage"))
		m.Shadowed = field("shadowedTokenCount").Int()
		for _, text := range field("summary.#.text").Array() {
			m.Message.Text += text.Str
		}
		t.note(m)
	case "compaction/prune", "compact/prune":
		m := t.moment(Compacted, event)
		m.Shadowed = field("shadowedTokenCount").Int()
		t.note(m)
	case "compaction/end", "compact/end":
		if failure := field("error"); failure.Exists() {
			m := t.moment(Compacted, event)
			m.Failure = cmp.Or(failure.Get("message").Str, failure.String())
			t.note(m)
		}
		t.asked = event.time()
	}
}

func (t *turnReader) moment(kind MomentKind, event Event) *Moment {
	at := event.time()
	return &Moment{Kind: kind, Started: at, Ended: at, Inherited: event.Seq < t.Header.SeedLength}
}

// attempted is a request to the model that lasted until event.
func (t *turnReader) attempted(event Event) *Moment {
	m := t.moment(Attempted, event)
	m.Started, m.Step, m.Model, m.Provider = cmp.Or(t.asked, m.Ended), t.step, t.latest.Model, t.provider
	return m
}

// addChunk follows a stream of v0 or v1, where an attempt without a message leaves nothing else.
func (t *turnReader) addChunk(event Event, chunk gjson.Result) {
	if t.attempt != nil && t.attempt.Failure != "" {
		t.giveUp()
	}
	if t.attempt == nil {
		t.attempt = t.attempted(event)
	}
	switch t.attempt.Ended = event.time(); chunk.Get("type").Str {
	case "usage":
		t.attempt.Usage = usageOf(chunk.Get("usage"))
	case "finish":
		t.attempt.Failure = whyEnded(chunk.Get("reason"))
	}
}

func whyEnded(reason gjson.Result) string {
	return cmp.Or(reason.Get("failure.message").Str, "the stream gave no message")
}

// giveUp notes that the present attempt, if there is one, gave no message.
func (t *turnReader) giveUp() {
	if t.attempt != nil {
		t.attempt.Failure = cmp.Or(t.attempt.Failure, "the stream broke off")
		t.note(t.attempt)
		t.failed, t.asked, t.attempt = t.attempt, t.attempt.Ended, nil
	}
}

func (t *turnReader) noteReply(event Event, message llm.Message, by author) *Moment {
	m := t.attempted(event)
	m.Kind, m.Message, m.Model, m.Usage = Replied, message, cmp.Or(by.Model, m.Model), statedUsage(event)
	if m.Usage == nil && t.attempt != nil {
		m.Usage = t.attempt.Usage
	}
	m.Provider, m.Results = cmp.Or(by.Provider, m.Provider), make([]*Result, len(message.Calls))
	t.attempt, t.failed, t.asked = nil, nil, m.Ended
	t.note(m)
	return m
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
	t.giveUp()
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
