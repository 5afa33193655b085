package session

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/llm"
)

// writer turns a conversation into v4 rows, in an order and with numbers that dsh accepts.
// Rows take the time that is set in its state, and gather in pending.
type writer struct {
	state
	surface []node // what a compaction can cover
	pending bytes.Buffer
	encoder *jsontext.Encoder
	err     error
}

type systemData struct {
	place
	Message message `json:"message"`
}

type resultData struct {
	place
	Message message        `json:"message"`
	Error   *toolError     `json:"error,omitzero"`
	Meta    jsontext.Value `json:"meta,omitzero"`
}

type toolError struct {
	Name string `json:"name"`
	Code string `json:"code"`
}

type titleData struct {
	Title       string  `json:"title"`
	MessageSeqs []int64 `json:"messageSeqs"`
	Source      source  `json:"source"`
}

// put numbers a row, encodes it, and returns its seq.
func put[T any](w *writer, event row[T]) int64 {
	if w.encoder == nil {
		w.encoder = jsontext.NewEncoder(&w.pending, core.LenientJSON())
	}
	event.Seq, event.Time = w.seq, w.time
	w.err = cmp.Or(w.err, json.MarshalEncode(w.encoder, &event))
	w.seq++
	return event.Seq
}

func add[T any](w *writer, eventType string, data T) int64 {
	return put(w, row[T]{Type: eventType, Data: data})
}

func appending() jsontext.Value { return jsontext.Value(`"append"`) }

func citing(seq *int64) jsontext.Value {
	if seq == nil {
		return nil
	}
	return append(strconv.AppendInt([]byte{'['}, *seq, 10), ']')
}

func (w *writer) beginTurn() {
	w.endTurn(Reason{Kind: endInterrupted})
	w.enterTurn()
	add(w, typeTurnStart, w.place)
}

// endTurn closes the turn and all that is open in it. With no turn open it does nothing.
func (w *writer) endTurn(reason Reason) {
	if !w.turnOpen {
		return
	}
	w.endStep()
	add(w, typeTurnEnd, turnEndData{Turn: w.Turn, Reason: reason})
	w.turnOpen = false
}

func (w *writer) beginStep() {
	w.endStep()
	w.enterStep()
	add(w, typeStepStart, w.place)
}

func (w *writer) endStep() {
	if !w.stepOpen {
		return
	}
	for len(w.calls) > 0 {
		call := w.calls[0]
		result, failure := lostResult(call.ID, call.started != nil)
		logged := encodeMessage(result)
		logged.ID = standInID(call.ID, w.seq)
		w.result(logged, failure, nil)
	}
	add(w, typeStepEnd, w.place)
	w.stepOpen = false
}

const standInPrefix = "interrupted-tool-result-"

// standInID is the id that dsh requires of the result that is made up, at seq, for a call.
func standInID(callID string, seq int64) string {
	return fmt.Sprintf("%s%s-%d", standInPrefix, callID, seq)
}

// system makes text the head of the surface, in place of the head before it.
func (w *writer) system(text string) {
	event := row[systemData]{Type: typeSystem, SurfaceOp: appending(), Sources: citing(w.head)}
	event.Data = systemData{w.place, encodeMessage(llm.Message{Role: llm.System, Text: text})}
	if w.head != nil {
		event.SurfaceOp = fmt.Appendf(nil, `{"op":"replace","startSeq":%d,"endSeq":%[1]d}`, *w.head)
	}
	w.head = new(put(w, event))
}

// reserveHead keeps the first place for a system message, which cannot be put before others later.
func (w *writer) reserveHead() {
	if w.head == nil {
		w.system("")
	}
}

func (w *writer) user(m llm.Message) {
	w.reserveHead()
	logged := encodeMessage(m)
	seq := put(w, row[message]{Type: typeUser, Data: logged, SurfaceOp: appending()})
	w.surface = append(w.surface, node{Message: m, seq: seq})
	if w.titled || logged.Source.Kind != llm.FromUser {
		return
	}
	if title := titleOf(m.Text); title != "" {
		add(w, typeTitle, titleData{Title: title, MessageSeqs: []int64{seq}, Source: source{Kind: "fallback"}})
		w.titled = true
	}
}

func (w *writer) reply(reply llm.Reply, by author) {
	w.reserveHead()
	reply.Message.Role = llm.Assistant
	seq := put(w, row[replyData]{Type: typeAssistant, Data: encodeReply(w.place, w.time, reply, by), SurfaceOp: appending()})
	w.surface = append(w.surface, node{Message: reply.Message, seq: seq})
	w.expectCalls(reply.Message.Calls)
}

func (w *writer) call(call llm.ToolCall) {
	w.startCall(call.ID, add(w, typeCall, callData{place: w.place, CallID: call.ID, Name: call.Name, Arguments: call.Arguments}))
}

func (w *writer) result(logged message, failure *toolError, meta jsontext.Value) {
	data := resultData{place: w.place, Message: logged, Error: failure, Meta: meta}
	seq := put(w, row[resultData]{
		Type:      typeResult,
		Data:      data,
		Sources:   citing(w.finishCall(logged.ToolCallID)),
		SurfaceOp: appending(),
	})
	w.keepResult(seq, data)
}
