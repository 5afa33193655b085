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
func (l *library) explain(lane string, live sought, spent *shelf, group []*shelf) cassette.Divergence {
	miss := cassette.Divergence{Step: l.asked, Kind: cassette.OtherCall, Where: lane + ": " + live.redacted.title()}
	switch nearest := nearestOf(group, live.redacted); {
	case spent != nil:
		miss.Where += fmt.Sprintf(" (request %d of a kind that was recorded %d×, last on line %d)", spent.taken+1, len(spent.books), spent.books[len(spent.books)-1].line)
	case nearest != nil:
		var where string
		where, miss.Diff = l.difference(nearest.request, live)
		line := nearest.books[min(nearest.taken, len(nearest.books)-1)].line
		miss.Where += fmt.Sprintf(" (the nearest entry, %s on line %d, differs in %s)", nearest.request.title(), line, where)
	case slices.ContainsFunc(l.books, func(b *book) bool { return b.Lane == lane }):
		miss.Where += " (no request with this method was recorded)"
	default:
		miss.Where += " (no server of this name was recorded)"
	}
	return miss
}

func (l *library) difference(recorded message, live sought) (where, diff string) {
	where, diff, _ = l.matcher.Difference(decode(recorded), l.decodeLive(live.redacted))
	return cmp.Or(where, "the type of a value"), diff
}

// nearestOf prefers the same subject, then a shelf with something left, then similar text.
func nearestOf(group []*shelf, live message) (nearest *shelf) {
	const compared = 300
	best, subject := -1.0, live.subject()
	for _, s := range group {
		score := smetrics.Jaro(string(s.request[:min(len(s.request), compared)]), string(live[:min(len(live), compared)]))
		if s.request.subject() == subject {
			score += 4
		}
		if !s.isSpent() {
			score += 2
		}
		if score > best {
			nearest, best = s, score
		}
	}
	return nearest
}

// decodeLive gives the matcher real folders, which it hides by itself.
func (l *library) decodeLive(hidden message) any {
	return decode(hidden.mapText(func(key, text string) string {
		if key == "" {
			return text
		}
		return l.places.Expand(text)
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
