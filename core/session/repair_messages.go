package session

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/llm"
)

// shown is a message on the surface of a mended log.
type shown struct {
	place
	seq  int64
	role llm.Role
	id   string // of a result
}

func seqsOf(nodes []shown) []int64 {
	seqs := make([]int64, len(nodes))
	for i, n := range nodes {
		seqs[i] = n.seq
	}
	return seqs
}

// roleIn returns the role of the message in an event, or "".
func roleIn(eventType string) llm.Role {
	switch eventType {
	case typeSystem:
		return llm.System
	case typeUser, typeSteering, typeDeveloper:
		return llm.User
	case typeAssistant:
		return llm.Assistant
	case typeResult:
		return llm.Tool
	}
	return ""
}

func (m *mender) copyMessage(event Event, row *keptRow, role llm.Role) {
	var data messageData
	if json.Unmarshal(row.Data, &data, core.LenientJSON()) != nil {
		m.drop(event)
		return
	}
	said, _ := data.decode(role)
	if replaces(row.SurfaceOp) {
		if m.copyReplacement(event, row, role) {
			return
		}
		if m.note(mendReplacement); role == llm.Tool { // only a shortened form of a result
			return
		}
		row.SurfaceOp = appending()
	}
	switch {
	case role == llm.Tool:
		m.copyResult(event, row, said)
	case role == llm.Assistant:
		m.answerCalls()
		m.needStep(row.place())
		m.show(m.keepInStep(event, row), role, "")
		m.expectCalls(said.Calls)
	case event.Type == typeSystem, event.Type == typeDeveloper:
		m.needStep(row.place())
		m.show(m.keepInStep(event, row), role, "")
	default:
		if len(m.calls) > 0 {
			m.note(mendOrder)
		}
		m.afterResults(func() {
			m.unqueue(data.ID)
			m.show(m.keep(event, row), role, "")
		})
	}
}

func (m *mender) show(seq int64, role llm.Role, id string) {
	m.surface = append(m.surface, shown{m.place, seq, role, id})
}

// span finds on the surface the messages from start to end, and any results that follow
// a reply among them: those would be left without their calls.
func (m *mender) span(start, end gjson.Result) (first, last int, found bool) {
	position := func(old gjson.Result) int {
		seq, kept := m.branch.follow(old)
		return slices.IndexFunc(m.surface, func(n shown) bool { return kept && n.seq == seq })
	}
	first, last = position(start), position(end)
	if first < 0 || last < first {
		return 0, 0, false
	}
	if slices.ContainsFunc(m.surface[first:last+1], func(n shown) bool { return n.role == llm.Assistant }) {
		for last+1 < len(m.surface) && m.surface[last+1].role == llm.Tool {
			last++
		}
	}
	return first, last, true
}

// copyReplacement fails if what the message replaces is not on the surface.
func (m *mender) copyReplacement(event Event, row *keptRow, role llm.Role) bool {
	op, start, end := gjson.ParseBytes(row.SurfaceOp), "startSeq", "endSeq"
	if !op.Get(start).Exists() {
		start, end = "start", "end" // up to v2
	}
	first, last, found := m.span(op.Get(start), op.Get(end))
	if !found && role == llm.System { // another branch has replaced the system prompt already
		found = len(m.surface) > 0 && m.surface[0].role == llm.System
	}
	if !found {
		return false
	}
	replaced := m.surface[first]
	setMember(&row.SurfaceOp, start, replaced.seq)
	setMember(&row.SurfaceOp, end, m.surface[last].seq)
	row.Sources = append(row.Sources, seqsOf(m.surface[first:last+1])...)
	switch role {
	case llm.Tool: // it may differ from the result it replaces in content alone
		m.needTurn(m.logged.Turn)
		row.setPlace(replaced.place)
		setMember(&row.Data, "message.id", replaced.id)
	case llm.System:
		m.needStep(row.place())
		row.setPlace(m.place)
	}
	replaced.seq, replaced.role = m.keep(event, row), role
	m.surface = slices.Replace(m.surface, first, last+1, replaced)
	return true
}

func (m *mender) copyCall(event Event, row *keptRow) {
	var call callData
	if json.Unmarshal(row.Data, &call, core.LenientJSON()) != nil ||
		!slices.ContainsFunc(m.calls, func(open openCall) bool { return open.ID == call.CallID && open.started == nil }) {
		m.keepAsText(fmt.Sprintf("The tool %s was called (%s) with: %s", call.Name, call.CallID, call.Arguments))
		return
	}
	m.startCall(call.CallID, m.keepInStep(event, row))
}

func (m *mender) copyResult(event Event, row *keptRow, result llm.Message) {
	at := slices.IndexFunc(m.calls, func(open openCall) bool { return open.ID == result.CallID })
	switch {
	case at < 0 && closesCrash(event):
		m.note(mendFalseEnd)
		return
	case at < 0:
		m.keepAsText(fmt.Sprintf("The tool call %s gave: %s", result.CallID, result.Text))
		return
	case m.calls[at].started == nil && row.get("error.code").Str != "TOOL_NOT_STARTED":
		m.call(m.calls[at].ToolCall)
		m.note(mendCall)
	}
	if started := m.finishCall(result.CallID); started != nil && row.Cited != nil {
		row.Sources = append(row.Sources, *started)
	}
	if closesCrash(event) {
		setMember(&row.Data, "message.id", standInID(result.CallID, m.seq))
	}
	m.show(m.keepInStep(event, row), llm.Tool, row.get("message.id").Str)
	m.release()
}

// answerCalls gives each open call the result that dsh gives it after a crash.
func (m *mender) answerCalls() {
	for len(m.calls) > 0 {
		call := m.calls[0]
		result, failure := lostResult(call.ID, call.started != nil)
		logged := encodeMessage(result)
		logged.ID = standInID(call.ID, m.seq)
		if m.header.Generation < 4 {
			wrapper := block{Type: blockResult, ToolCallID: call.ID, Content: logged.Content, IsError: true}
			logged = message{ID: logged.ID, Role: llm.User, Source: logged.Source, Content: []block{wrapper}}
		}
		data := resultData{place: m.place, Message: logged, Error: failure}
		seq := put(&m.writer, row[resultData]{Type: typeResult, Data: data, Sources: citing(m.finishCall(call.ID)), SurfaceOp: appending()})
		m.show(seq, llm.Tool, logged.ID)
		m.note(mendOrphanCall)
	}
	m.release()
}

// keepAsText saves a call or a result that no reply asked for. Servers refuse it
// as what it was, and dsh's conversions refuse an event type of our own.
func (m *mender) keepAsText(text string) {
	m.note(mendStray)
	m.afterResults(func() {
		logged := encodeMessage(llm.Message{Role: llm.User, Source: "plugin:dshkit", Text: "[Recovered from a damaged log] " + text})
		logged.ID = fmt.Sprintf("recovered-%d", m.seq)
		if m.header.Generation < 4 {
			logged.Source = source{Kind: "plugin", Plugin: "dshkit"}
		}
		m.show(put(&m.writer, row[message]{Type: typeUser, Data: logged, SurfaceOp: appending()}), llm.User, "")
	})
}

// afterResults writes a message as soon as it would not come between a call and its result.
func (m *mender) afterResults(write func()) {
	from := m.branch
	m.deferred = append(m.deferred, func() {
		current := m.branch
		m.branch = from
		write()
		m.branch = current
	})
	m.release()
}

func (m *mender) release() {
	if len(m.calls) > 0 {
		return
	}
	for _, write := range m.deferred {
		write()
	}
	m.deferred = nil
}
