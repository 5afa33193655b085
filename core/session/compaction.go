package session

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

type compactionRef struct {
	ID    string `json:"compactionId"`
	Turn  int    `json:"turn"`
	Error string `json:"error,omitzero"`
}

// shadow names the messages that the next one replaces.
type shadow struct {
	Range struct {
		Start int64 `json:"start"`
		End   int64 `json:"end"`
	} `json:"shadowedRange"`
	Seqs   []int64 `json:"shadowedSeqs"`
	Tokens int     `json:"shadowedTokenCount"`
}

type summaryData struct {
	ID      string  `json:"compactionId"`
	Summary []block `json:"summary"`
	shadow
	author
	Usage *llm.Usage `json:"usage,omitzero"`
}

func shadowOf(span []node) (s shadow) {
	for _, n := range span {
		s.Seqs, s.Tokens = append(s.Seqs, n.seq), s.Tokens+agent.Tokens(n.Message)
	}
	s.Range.Start, s.Range.End = s.Seqs[0], s.Seqs[len(s.Seqs)-1]
	return s
}

// replace writes a message in place of those in s, and also cites the events that led to it.
func replace[T any](w *writer, eventType string, data T, s shadow, causes ...int64) int64 {
	sources, _ := json.Marshal(slices.Concat(causes, s.Seqs)) // numbers always encode
	op := fmt.Appendf(nil, `{"op":"replace","startSeq":%d,"endSeq":%d}`, s.Range.Start, s.Range.End)
	return put(w, row[T]{Type: eventType, Data: data, Sources: sources, SurfaceOp: op})
}

// compact writes a compaction whole, once it is over, so that no crash leaves one open.
func (w *writer) compact(event agent.Compacted, by author) {
	messages := make([]llm.Message, len(w.surface))
	for i, n := range w.surface {
		messages[i] = n.Message
	}
	from, to := event.Span(messages)
	if from == to {
		return
	}
	if event.Shorten {
		for i := from; i < to; i++ {
			w.shorten(&w.surface[i])
		}
		return
	}
	ref := compactionRef{ID: uuid.NewString(), Turn: w.Turn}
	start := add(w, "compaction/start", ref)
	if ref.Error = event.Failure; event.Summary != "" {
		covered := shadowOf(w.surface[from:to])
		summary := add(w, typeSummary, summaryData{ref.ID, []block{{Type: blockText, Text: &event.Summary}}, covered, by, event.Usage})
		logged := encodeMessage(event.Checkpoint)
		logged.Source.CompactionID = ref.ID
		seq := replace(w, typeUser, logged, covered, start, summary)
		w.surface = slices.Replace(w.surface, from, to, node{Message: event.Checkpoint, seq: seq})
	}
	add(w, "compaction/end", ref)
}

// shorten writes a long result again. dsh lets nothing but its content differ.
func (w *writer) shorten(n *node) {
	short, long := agent.Shortened(n.Message)
	if !long {
		return
	}
	var data, logged map[string]jsontext.Value
	var contentErr, messageErr error
	if err := cmp.Or(json.Unmarshal(n.data, &data, core.LenientJSON()), json.Unmarshal(data["message"], &logged, core.LenientJSON())); err != nil || logged == nil {
		return // of a shape that dshkit does not write: it stays whole in the log
	}
	logged["content"], contentErr = json.Marshal(encodeMessage(short).Content, core.LenientJSON())
	data["message"], messageErr = json.Marshal(logged, core.LenientJSON())
	w.err = cmp.Or(w.err, contentErr, messageErr)

	covered := shadowOf([]node{*n})
	add(w, "compaction/prune", covered)
	*n = node{Message: short, seq: replace(w, typeResult, data, covered)}
}

// keepResult adds a result to the surface, with what it takes to shorten it.
func (w *writer) keepResult(seq int64, data resultData) {
	kept := node{seq: seq, Message: llm.Message{Role: llm.Tool}}
	for _, part := range data.Message.Content {
		kept.Text += valueOf(part.Text)
	}
	if len(kept.Text) > agent.LongResult {
		data.Message.Content = nil
		kept.data, _ = json.Marshal(data, core.LenientJSON()) // it has just been written
	}
	w.surface = append(w.surface, kept)
}
