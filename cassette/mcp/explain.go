package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/xrash/smetrics"

	"dshkit/cassette"
	"dshkit/core"
)

// explain tells a request that was made too often from one that differs, and from one that has no like.
func (ix *index) explain(lane string, live liveMessage, usedUp *queue, group []*queue) cassette.Divergence {
	miss := cassette.Divergence{Step: ix.asked, Kind: cassette.OtherCall, Where: lane + ": " + live.redacted.title()}
	switch nearest := nearestOf(group, live.redacted); {
	case usedUp != nil:
		miss.Where += fmt.Sprintf(" (request %d of a kind that was recorded %d×, last on line %d)", usedUp.taken+1, len(usedUp.entries), usedUp.entries[len(usedUp.entries)-1].line)
	case nearest != nil:
		var where string
		where, miss.Diff = ix.difference(nearest.request, live)
		line := nearest.entries[min(nearest.taken, len(nearest.entries)-1)].line
		miss.Where += fmt.Sprintf(" (the nearest entry, %s on line %d, differs in %s)", nearest.request.title(), line, where)
	case slices.ContainsFunc(ix.entries, func(entry *recorded) bool { return entry.Lane == lane }):
		miss.Where += " (no request with this method was recorded)"
	default:
		miss.Where += " (no server of this name was recorded)"
	}
	return miss
}

func (ix *index) difference(recorded message, live liveMessage) (where, diff string) {
	where, diff, _ = ix.matcher.Difference(decode(recorded), ix.decodeLive(live.redacted))
	return cmp.Or(where, "the type of a value"), diff
}

// nearestOf prefers the same subject, then a queue with something left, then similar text.
func nearestOf(group []*queue, live message) *queue {
	const mostCompared, comparedBytes = 100, 300 // comparing text is slow
	var byRank [4][]*queue
	subject := live.subject()
	for _, q := range group {
		rank := 0
		if q.subject != subject {
			rank += 2
		}
		if q.isUsedUp() {
			rank++
		}
		byRank[rank] = append(byRank[rank], q)
	}
	similarity := func(q *queue) float64 {
		return smetrics.Jaro(string(q.request[:min(len(q.request), comparedBytes)]), string(live[:min(len(live), comparedBytes)]))
	}
	for _, best := range byRank {
		if best != nil {
			return slices.MaxFunc(best[:min(len(best), mostCompared)], func(a, b *queue) int { return cmp.Compare(similarity(a), similarity(b)) })
		}
	}
	return nil
}

// decodeLive gives the matcher real folders, which it hides by itself.
func (ix *index) decodeLive(hidden message) any {
	return decode(hidden.mapText(func(key, text string) string {
		if key == "" {
			return text
		}
		return ix.places.Expand(text)
	}))
}

// A number keeps all of its digits.
type number string

// MarshalJSON lets a diff show the number without quotes.
func (n number) MarshalJSON() ([]byte, error) { return []byte(n), nil }

func decode(m message) (value any) {
	exactNumbers := json.UnmarshalFromFunc(func(in *jsontext.Decoder, target *any) error {
		if in.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		raw, err := in.ReadValue()
		*target = number(raw)
		return err
	})
	_ = json.Unmarshal([]byte(m), &value, core.LenientJSON(), json.WithUnmarshalers(exactNumbers)) // valid, as it was parsed
	return value
}
