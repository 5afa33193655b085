package session

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A branch is the rows that one writer appended. Two writers on one log use the
// same seqs for different events, so a seq has meaning only within a branch.
type branch struct {
	parent      *branch // holds the events before first
	first, next int64
	rows        []loggedRow
	moved       map[int64]int64 // the new seq of each event that was kept
}

type loggedRow struct {
	Event
	missing int64 // how many events were lost just before it
}

// branches sorts the rows of r by writer, in the order in which the writers began.
func (m *mender) branches(r *Reader) []*branch {
	current := &branch{moved: map[int64]int64{}}
	all := []*branch{current}
	for event := range r.Events() {
		if event.Seq != current.next {
			if i := slices.IndexFunc(all, func(b *branch) bool { return b.next == event.Seq }); i >= 0 {
				current = all[i]
			}
		}
		switch {
		case event.Seq >= current.next:
		case current.holds(event):
			m.note(mendRepeat)
			continue
		case current.dropCrashEnding(event.Seq):
			m.note(mendFalseEnd)
		default:
			current = &branch{parent: current, first: event.Seq, next: event.Seq, moved: map[int64]int64{}}
			all = append(all, current)
			m.note(mendBranch)
		}
		if event.Seq > current.next {
			m.losef("events %d to %d are missing", current.next, event.Seq-1)
		}
		event.Row = bytes.Clone(event.Row)
		current.rows = append(current.rows, loggedRow{event, event.Seq - current.next})
		current.next = event.Seq + event.Span
	}
	if len(all) > 1 {
		m.separateCallIDs(all)
	}
	return all
}

// separateCallIDs renames the calls of a branch that an earlier one made too, as
// happens with a model that numbers them. A server may refuse one id used twice.
func (m *mender) separateCallIDs(all []*branch) {
	owners := map[string]*branch{}
	for number, b := range all {
		var renames []string
		for _, row := range b.rows {
			if row.Type != typeAssistant {
				continue
			}
			for _, id := range gjson.GetBytes(row.Row, `data.[message.content,content]|@flatten|#(type=="tool-call")#.id`).Array() {
				if owners[id.Str] == nil {
					owners[id.Str] = b
				} else if owners[id.Str] != b && id.Str != "" {
					renamed := fmt.Sprintf(`%s_b%d"`, strings.TrimSuffix(id.Raw, `"`), number+1)
					renames = append(renames, `"id":`+id.Raw, `"id":`+renamed, `allId":`+id.Raw, `allId":`+renamed) // callId, toolCallId, rootCallId…
					m.note(mendCallID)
				}
			}
		}
		replacer := strings.NewReplacer(renames...)
		for i, row := range b.rows {
			b.rows[i].Row = []byte(replacer.Replace(string(row.Row)))
		}
	}
}

// rowsFrom returns the rows from the one that begins at seq, or none.
func (b *branch) rowsFrom(seq int64) []loggedRow {
	at, found := slices.BinarySearchFunc(b.rows, seq, func(row loggedRow, seq int64) int { return int(row.Seq - seq) })
	if !found {
		return nil
	}
	return b.rows[at:]
}

func (b *branch) holds(event Event) bool {
	rows := b.rowsFrom(event.Seq)
	return len(rows) > 0 && bytes.Equal(rows[0].Row, event.Row)
}

// dropCrashEnding takes back the rows from seq on, if all they do is close a turn that
// a second process took for crashed. The first process has the real results.
func (b *branch) dropCrashEnding(seq int64) bool {
	ending := b.rowsFrom(seq)
	if len(ending) == 0 || slices.ContainsFunc(ending, func(row loggedRow) bool { return !closesCrash(row.Event) }) {
		return false
	}
	b.rows, b.next = b.rows[:len(b.rows)-len(ending)], seq
	return true
}

func closesCrash(event Event) bool {
	switch event.Type {
	case typeResult:
		return strings.HasPrefix(event.field("message.id").Str, standInPrefix)
	case typeTurnEnd:
		return event.field("reason.kind").Str == endInterrupted
	case typeEndSeed:
		return !marksInherited(event)
	}
	return event.Type == typeStepEnd
}

func marksInherited(event Event) bool {
	return event.Type == typeEndSeed && event.field("inherited").Bool()
}

// follow gives the new seq of the event that a row of b knows as seq.
func (b *branch) follow(seq gjson.Result) (int64, bool) {
	if seq.Type != gjson.Number {
		return 0, false
	}
	return b.newSeq(seq.Int())
}

func (b *branch) newSeq(seq int64) (int64, bool) {
	for b.parent != nil && seq < b.first {
		b = b.parent
	}
	moved, kept := b.moved[seq]
	return moved, kept
}

// followAll is follow for a list of seqs and of inclusive pairs. It leaves out what was lost.
func (b *branch) followAll(list gjson.Result) []int64 {
	var seqs []int64
	for _, item := range list.Array() {
		first, last := item.Int(), item.Int()
		if item.IsArray() {
			first, last = item.Get("0").Int(), item.Get("1").Int()
		}
		for i := range min(last-first+1, maxMessages) {
			if moved, kept := b.newSeq(first + i); kept {
				seqs = append(seqs, moved)
			}
		}
	}
	return seqs
}
