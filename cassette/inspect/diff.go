package inspect

import (
	"slices"

	"dshkit/cassette"
	"dshkit/core/change"
)

// Difference is one thing that changed from recording A to recording B.
type Difference struct {
	Status change.Status `json:"status"` // added, modified or deleted
	Kind   string        `json:"kind"`
	Title  string        `json:"title"`
	A      *Position     `json:"a"`
	B      *Position     `json:"b"`
	Fields []FieldDiff   `json:"fields"`
}

// Position says where in a cassette something is. Each number counts from 1, and is left out where it does not apply.
type Position struct {
	Run  int    `json:"run,omitzero"`
	Lane string `json:"lane,omitempty"` // of a subagent
	Step int    `json:"step,omitzero"`
	Line int    `json:"line,omitzero"`
}

// FieldDiff is a short diff of one side of a thing, such as a call's result: "-" is A, "+" is B.
type FieldDiff struct {
	Name string `json:"name"`
	Diff string `json:"diff"`
}

// Diff lists what differs between two recordings. Token counts, the note and where the workspace lies do not count.
func Diff(a, b *Contents) []Difference { return differences(a.parts(), b.parts()) }

func differences(a, b []*part) (found []Difference) {
	for _, both := range align(a, b, byContent, byTitle, bySort) {
		switch {
		case both.a == nil:
			found = append(found, both.b.alone(change.Added))
		case both.b == nil:
			found = append(found, both.a.alone(change.Deleted))
		default:
			if fields := fieldDiffs(both.a.fields, both.b.fields); fields != nil {
				found = append(found, Difference{change.Modified, both.b.kind, both.b.title, &both.a.at, &both.b.at, fields})
			}
			found = append(found, differences(both.a.within, both.b.within)...)
		}
	}
	return found
}

// alone describes a part that only one recording has.
func (p *part) alone(status change.Status) Difference {
	found := Difference{Status: status, Kind: p.kind, Title: p.title}
	fields := slices.DeleteFunc(slices.Clone(p.fields), func(f field) bool { return f.minor })
	if status == change.Added {
		found.B, found.Fields = &p.at, fieldDiffs(nil, fields)
	} else {
		found.A, found.Fields = &p.at, fieldDiffs(fields, nil)
	}
	if p.file != nil && p.file.Start != p.file.End {
		found.Fields = append(found.Fields, FieldDiff{"change", cassette.ShortDiff(p.file.Start, p.file.End)})
	}
	return found
}

func fieldDiffs(a, b []field) (diffs []FieldDiff) {
	var names []string
	texts := map[string][2]string{}
	for side, fields := range [][]field{a, b} {
		for _, f := range fields {
			both, seen := texts[f.name]
			if !seen {
				names = append(names, f.name)
			}
			both[side] += f.text
			texts[f.name] = both
		}
	}
	for _, name := range names {
		if both := texts[name]; both[0] != both[1] {
			diffs = append(diffs, FieldDiff{name, cassette.ShortDiff(both[0], both[1])})
		}
	}
	return diffs
}
