package session

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

// dsh rebuilds its queues of waiting prompts from these events, and resumes only if each fits.
const typeSplice = "agent/inbox/spliced"

type spliceData struct {
	Target   string `json:"target"`
	Start    int    `json:"start"`
	Removed  int    `json:"removedCount"`
	Inserted []struct {
		ID string `json:"id"`
	} `json:"inserted"`
}

func (m *mender) copySplice(event Event, row *keptRow) {
	var splice spliceData
	if json.Unmarshal(row.Data, &splice, core.LenientJSON()) != nil {
		m.drop(event)
		return
	}
	queue := slices.Clone(m.queues[splice.Target])
	start := min(max(splice.Start, 0), len(queue))
	removed := min(max(splice.Removed, 0), len(queue)-start)
	queue = slices.Delete(queue, start, start+removed)
	for i, message := range splice.Inserted {
		if message.ID != "" && slices.Contains(queue, message.ID) {
			m.note(mendQueue)
			return
		}
		queue = slices.Insert(queue, start+i, message.ID)
	}
	if start != splice.Start || removed != splice.Removed {
		m.note(mendQueue)
		setMember(&row.Data, "start", start)
		setMember(&row.Data, "removedCount", removed)
	}
	m.queues[splice.Target] = queue
	m.keep(event, row)
}

// unqueue records that a delivered prompt waits no more, if the log has lost that. dsh would run it again.
func (m *mender) unqueue(id string) {
	for _, target := range slices.Sorted(maps.Keys(m.queues)) {
		if at := slices.Index(m.queues[target], id); at >= 0 && id != "" {
			m.queues[target] = slices.Delete(m.queues[target], at, at+1)
			add(&m.writer, typeSplice, spliceData{Target: target, Start: at, Removed: 1})
			m.note(mendQueue)
		}
	}
}
