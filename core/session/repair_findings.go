package session

import "slices"

// Findings say what a repair did. A healthy log has none.
type Findings struct {
	Mended []Mend   `json:"mended"`
	Lost   []string `json:"lost"` // what could not be saved, and where it was
}

// Mend is one kind of fault, and what was done about it.
type Mend struct {
	Kind  string `json:"kind"`
	What  string `json:"what"`
	Count int    `json:"count"`
}

type mendKind string

const (
	mendOrphanCall  mendKind = "orphan_call"
	mendOpenTurn    mendKind = "open_turn"
	mendUnreadable  mendKind = "unreadable"
	mendBranch      mendKind = "branch"
	mendFalseEnd    mendKind = "false_end"
	mendRepeat      mendKind = "repeat"
	mendStray       mendKind = "stray"
	mendCall        mendKind = "unlogged_call"
	mendOrder       mendKind = "order"
	mendReplacement mendKind = "replacement"
	mendBoundary    mendKind = "boundary"
	mendNumber      mendKind = "number"
	mendQueue       mendKind = "queue"
	mendCallID      mendKind = "call_id"
	mendSeed        mendKind = "seed"
	mendFraming     mendKind = "framing"
)

func (k mendKind) remedy() string {
	return map[mendKind]string{
		mendOrphanCall:  "gave an error result to a tool call that had none",
		mendOpenTurn:    "ended an open turn as interrupted",
		mendUnreadable:  "removed a torn or damaged part",
		mendBranch:      "put the events of a second writer after those of the first",
		mendFalseEnd:    "removed a crash ending from a turn that had not crashed",
		mendRepeat:      "removed a row that was written twice",
		mendStray:       "kept as text a tool call or result that no reply asked for",
		mendCall:        "logged the call of a result",
		mendOrder:       "moved a message from between a call and its result",
		mendReplacement: "took back the compaction of messages that are not there",
		mendBoundary:    "added or removed the start or end of a turn or step",
		mendNumber:      "renumbered an event's turn or step",
		mendQueue:       "corrected the queue of waiting prompts",
		mendCallID:      "renamed a tool call whose id both writers used",
		mendSeed:        "marked again where the inherited events end",
		mendFraming:     "wrote whole lines, with the header in a frame of its own",
	}[k]
}

func (f *Findings) note(kind mendKind) {
	at := slices.IndexFunc(f.Mended, func(m Mend) bool { return m.Kind == string(kind) })
	if at < 0 {
		at, f.Mended = len(f.Mended), append(f.Mended, Mend{Kind: string(kind), What: kind.remedy()})
	}
	f.Mended[at].Count++
}
