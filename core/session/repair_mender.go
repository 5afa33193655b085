package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// maxLostTurns bounds the empty turns that hold the numbers of lost ones.
const maxLostTurns = 100

// mender writes the rows of a log again, with what they need to be whole and in order.
// It takes no time or id from outside, so one log always gives the same bytes.
type mender struct {
	writer
	Findings
	header Header

	branch   *branch
	logged   place // what the source calls the open turn and step
	missing  int64 // events lost since the last turn began
	surface  []shown
	queues   map[string][]string // the ids of the waiting prompts
	deferred []func()            // messages that wait for the open calls' results
}

// mend returns the rows of r, less the header, as they should be.
func mend(r *Reader) (*mender, error) {
	r.validate = true
	m := &mender{header: r.Header, queues: map[string][]string{}}
	m.time = r.Header.CreatedAt
	branches := m.branches(r)
	if err := r.Err(); err != nil {
		return nil, err
	}
	for _, problem := range r.Problems {
		// The reader cannot tell branches from gaps, so those are judged here.
		if !strings.HasPrefix(problem.What, "seq goes back") && !strings.HasPrefix(problem.What, "events ") {
			m.losef("%s", problem)
			m.note(mendUnreadable)
		}
	}
	m.copyBranches(branches)
	return m, m.err
}

// copyBranches also keeps the end of the inherited events on the same event.
func (m *mender) copyBranches(branches []*branch) {
	cut, inheriting := m.header.SeedLength, m.header.SeedLength > 0
	if m.header.IsSeeded {
		inheriting = !slices.ContainsFunc(branches, func(b *branch) bool {
			return slices.ContainsFunc(b.rows, func(row loggedRow) bool { return marksInherited(row.Event) })
		})
	}
	for _, m.branch = range branches {
		for _, row := range m.branch.rows {
			// Without their marker, inherited events are known by being older than the session.
			if inheriting && (row.Seq >= cut && !m.header.IsSeeded || m.header.IsSeeded && row.at >= m.header.CreatedAt) {
				inheriting = false
				m.endInherited()
			}
			m.missing += row.missing
			m.copyRow(row.Event)
		}
	}
	if inheriting {
		m.endInherited()
	}
	m.closeTurn()
}

func (m *mender) endInherited() {
	clear(m.queues)
	if m.header.IsSeeded {
		add(&m.writer, typeEndSeed, endSeedData{Inherited: true})
		m.note(mendSeed)
	} else if m.header.SeedLength != m.seq {
		m.header.SeedLength = m.seq
		m.note(mendSeed)
	}
}

func (m *mender) copyRow(event Event) {
	row := &keptRow{}
	if json.Unmarshal(event.Row, row, core.LenientJSON()) != nil || event.Span < 1 || row.Data.Kind() != '{' && len(placeKeys(row)) > 0 || !m.renumber(row) {
		m.drop(event)
		return
	}
	m.fillPlace(row)
	row.Sources = m.branch.followAll(gjson.ParseBytes(row.Cited))
	if role := roleIn(event.Type); role != "" {
		m.copyMessage(event, row, role)
		return
	}
	switch {
	case event.Type == typeSplice:
		m.copySplice(event, row)
	case event.Type == typeCall:
		m.copyCall(event, row)
	case event.Type == typeTurnStart, event.Type == typeTurnEnd, event.Type == typeStepStart, event.Type == typeStepEnd:
		m.copyBoundary(event, row)
	case row.packed(), event.Type == typeChunk, event.Type == typeAttempt, event.Type == typeRetry, event.Type == typeRetryStarted:
		m.needStep(row.place())
		m.keepInStep(event, row)
	case event.Type == typeRequest, event.Type == "request/context", event.Type == typeTodos:
		m.needTurn(m.logged.Turn)
		m.keep(event, row)
	case event.Type == typeEndSeed && !fits[endSeedData](row.Data):
		m.drop(event)
	case marksInherited(event):
		clear(m.queues)
		m.keep(event, row)
	default:
		if turn := row.place().Turn; turn > 0 && namesTurn(event.Type) {
			setMember(&row.Data, "turn", turn+m.Turn-m.logged.Turn)
		}
		m.keep(event, row)
	}
}

func fits[T any](data jsontext.Value) bool {
	return json.Unmarshal(data, new(T), core.LenientJSON()) == nil
}

func (m *mender) copyBoundary(event Event, row *keptRow) {
	at := row.place()
	switch {
	case event.Type == typeTurnStart:
		m.nextTurn(at.Turn)
	case event.Type == typeStepStart:
		m.needTurn(at.Turn)
		m.nextStep(at.Step)
	case event.Type == typeStepEnd && m.stepOpen:
		m.answerCalls()
		m.stepOpen = false
	case event.Type == typeTurnEnd && !fits[turnEndData](row.Data):
		m.drop(event)
		return
	case event.Type == typeTurnEnd && m.turnOpen:
		m.closeStep()
		m.turnOpen = false
	default: // it ends what is not open
		m.note(mendBoundary)
		return
	}
	m.keepInStep(event, row)
}

// nextTurn enters the turn that the source knows by a number. Recorded changes go by
// that number, so turns that were lost whole are kept as empty ones.
func (m *mender) nextTurn(number int) {
	m.closeTurn()
	for range min(int64(number-m.Turn-1), m.missing/2, maxLostTurns) {
		m.beginTurn()
		m.closeTurn()
	}
	m.enterTurn()
	m.logged, m.missing = place{Turn: number}, 0
}

func (m *mender) nextStep(number int) {
	m.closeStep()
	m.enterStep()
	m.logged.Step = number
}

func (m *mender) needTurn(number int) {
	if !m.turnOpen || number != m.logged.Turn {
		m.nextTurn(number)
		add(&m.writer, typeTurnStart, m.place)
		m.note(mendBoundary)
	}
}

func (m *mender) needStep(at place) {
	if m.needTurn(at.Turn); !m.stepOpen || at != m.logged {
		m.nextStep(at.Step)
		add(&m.writer, typeStepStart, m.place)
		m.note(mendBoundary)
	}
}

func (m *mender) closeStep() {
	if m.stepOpen {
		m.answerCalls()
		m.endStep()
		m.note(mendBoundary)
	}
}

func (m *mender) closeTurn() {
	if m.turnOpen {
		m.answerCalls()
		m.endTurn(Reason{Kind: endInterrupted})
		m.note(mendOpenTurn)
	}
}

// keepInStep is keep for a row that must name the open turn, and its step if it names one.
func (m *mender) keepInStep(event Event, row *keptRow) int64 {
	before := row.place()
	if row.setPlace(m.place); row.place() != before {
		m.note(mendNumber)
	}
	return m.keep(event, row)
}

// keep writes a row under the next seq, which it returns.
func (m *mender) keep(event Event, row *keptRow) int64 {
	seq := m.seq
	m.time = valueOf(cmp.Or(row.Time, row.Time0, &m.time))
	line, err := row.encode(seq, m.time)
	m.err = cmp.Or(m.err, err)
	m.pending.Write(append(line, '\n'))
	m.encoder = nil // it writes into the buffer's spare room, which has just been taken
	for i := range event.Span {
		m.branch.moved[event.Seq+i] = seq + i
	}
	m.seq += event.Span
	return seq
}

func (m *mender) drop(event Event) {
	m.losef("event %d (%q) is malformed, or refers to one that is missing", event.Seq, event.Type)
}

func (m *mender) losef(format string, args ...any) {
	m.Lost = append(m.Lost, fmt.Sprintf(format, args...))
}
