package session

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// keptRow is a row of any generation that is written again with all that it held.
type keptRow struct {
	Type      string         `json:"type"`
	Seq       *int64         `json:"seq,omitzero"`
	Time      *int64         `json:"time,omitzero"`
	Seq0      *int64         `json:"seq0,omitzero"` // of packed chunks
	Time0     *int64         `json:"time0,omitzero"`
	Data      jsontext.Value `json:"data"`
	Sources   []int64        `json:"-"`
	Cited     jsontext.Value `json:"sourceEventSeqs,omitzero"`
	SurfaceOp jsontext.Value `json:"surfaceOp,omitzero"`
	Others    jsontext.Value `json:",embed"` //nolint:staticcheck // this JSON library has the option
}

func (k *keptRow) get(path string) gjson.Result { return gjson.GetBytes(k.Data, path) }

func (k *keptRow) place() place {
	return place{Turn: int(k.get("turn").Int()), Step: int(k.get("step").Int())}
}

func (k *keptRow) setPlace(at place) {
	setMember(&k.Data, "turn", at.Turn)
	setMember(&k.Data, "step", at.Step)
}

func (k *keptRow) packed() bool { return packedMembers(k.Type) != "" }

func (k *keptRow) encode(seq, time int64) ([]byte, error) {
	if k.packed() {
		k.Seq0, k.Time0 = &seq, &time
	} else {
		k.Seq, k.Time = &seq, &time
	}
	if len(k.Sources) > 0 {
		var cited []int64
		seen := map[int64]bool{}
		for _, source := range k.Sources {
			if !seen[source] {
				seen[source], cited = true, append(cited, source)
			}
		}
		k.Cited, _ = json.Marshal(cited) // numbers
	} else if string(k.Cited) != "[]" {
		k.Cited = nil
	}
	return json.Marshal(k, core.LenientJSON(), jsontext.PreserveRawStrings(true))
}

// setMember replaces the value at a gjson path, if there is one, and no other byte.
func setMember[T int | int64 | string | []int64](object *jsontext.Value, path string, value T) {
	if old := gjson.GetBytes(*object, path); old.Index > 0 {
		encoded, _ := json.Marshal(value, core.LenientJSON()) // numbers and text
		*object = slices.Concat((*object)[:old.Index], encoded, (*object)[old.Index+len(old.Raw):])
	}
}

// renumber makes the seqs in a row's data name the same events as before.
// It fails if the row makes no sense without an event that was lost.
func (m *mender) renumber(row *keptRow) bool {
	follow := func(path string) bool {
		seq, kept := m.branch.follow(row.get(path))
		setMember(&row.Data, path, seq)
		return kept || row.get(path).Type != gjson.Number
	}
	switch row.Type {
	case typeTitle, "session/title-llm-request":
		cited := row.get("messageSeqs")
		seqs := m.branch.followAll(cited)
		setMember(&row.Data, "messageSeqs", seqs)
		return len(seqs) > 0 || len(cited.Array()) == 0
	case typeSummary, typeEarlySummary, "compaction/prune", "compact/prune":
		m.renumberShadowed(row) // kept whatever it names, because it was paid for
	case "command/done":
		return follow("sourceEventSeq")
	case typeDeveloper:
		return follow("headerSeq")
	case "image/offload":
		for i := range row.get("targets").Array() {
			if !follow("targets." + strconv.Itoa(i) + ".seq") {
				return false
			}
		}
	}
	return true
}

func (m *mender) renumberShadowed(row *keptRow) {
	seqs := m.branch.followAll(row.get("shadowedSeqs"))
	if first, last, found := m.span(row.get("shadowedRange.start"), row.get("shadowedRange.end")); found {
		seqs = seqsOf(m.surface[first : last+1])
	}
	setMember(&row.Data, "shadowedSeqs", seqs)
	if len(seqs) > 0 {
		setMember(&row.Data, "shadowedRange.start", seqs[0])
		setMember(&row.Data, "shadowedRange.end", seqs[len(seqs)-1])
	}
}

// placeKeys lists the members with which a row must say where it happened.
func placeKeys(row *keptRow) []string {
	switch row.Type {
	case typeTurnStart, typeTurnEnd:
		return []string{"turn"}
	case typeStepStart, typeStepEnd, typeSystem, typeDeveloper, typeAssistant, typeAttempt, typeChunk, typeCall, typeResult, typeRetry, typeRetryStarted:
	default:
		if !row.packed() {
			return nil
		}
	}
	return []string{"step", "turn"}
}

// fillPlace puts a row that does not say where it happened in the open turn and step.
func (m *mender) fillPlace(row *keptRow) {
	for _, key := range placeKeys(row) {
		if row.get(key).Exists() {
			continue
		}
		number, rest := m.logged.Turn, bytes.TrimSpace(row.Data[1:])
		if key == "step" {
			number = m.logged.Step
		}
		if rest[0] != '}' {
			rest = append([]byte{','}, rest...)
		}
		row.Data = fmt.Appendf(nil, "{%q:%d%s", key, number, rest)
		m.note(mendNumber)
	}
}

// namesTurn reports whether a type that needs no open turn may have a turn's number in its data.
func namesTurn(eventType string) bool {
	family, _, _ := strings.Cut(eventType, "/")
	return slices.Contains([]string{"hook", "compaction", "compact", "workspace"}, family)
}
