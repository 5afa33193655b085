package change

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// snapshot is what is known at one moment, by path. The workspace itself is ".".
type snapshot map[string]entry

// lookup reports what stood at path, if that is known: below a listed folder
// there is nothing but what the snapshot holds.
func (s snapshot) lookup(path string) (e entry, known bool) {
	if e, ok := s[path]; ok {
		return e, true
	}
	for path != "." && !isOutside(path) {
		path = parentOf(path)
		if above, ok := s[path]; ok {
			return entry{}, !above.is(unlisted)
		}
	}
	return entry{}, false
}

// filledFrom returns what s knows of the paths in later. Where it knows nothing,
// or lacks the content of a file that has not changed, later stands in.
func (s snapshot) filledFrom(later snapshot) snapshot {
	filled := make(snapshot, len(later))
	for path, now := range later {
		e, known := s.lookup(path)
		if !known || e.isFile() && !e.is(saved) && e.sameStat(now) {
			e = now
		}
		filled[path] = e
	}
	return filled
}

// overlay puts earlier sightings of single paths in place of what a later walk found.
func (s snapshot) overlay(earlier snapshot) {
	const listing = unlisted | unreadable | tooMany
	merged := make(snapshot, len(earlier))
	for path, e := range earlier {
		if walked, known := s.lookup(path); known && e.mode.IsDir() {
			e.flags &^= listing
			if walked.mode.IsDir() {
				e.flags |= walked.flags & listing
			}
		}
		merged[path] = e
	}
	maps.Copy(s, merged)
}

func parentOf(path string) string {
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		return path[:slash]
	}
	return "."
}

func isOutside(path string) bool { return filepath.IsAbs(path) }

// difference is what happened to one path between two snapshots.
type difference struct {
	path          string
	before, after entry
	shared        bool // another run may have had a part in it
}

func (d difference) hasFile() bool { return d.before.isFile() || d.after.isFile() }

// compare lists, sorted by path, the differences at paths that both snapshots know.
func compare(from, to snapshot) []difference {
	var found []difference
	add := func(path string, before, after entry) {
		if !before.same(after) && !before.is(excluded|cassette) && !after.is(excluded|cassette) {
			found = append(found, difference{path: path, before: before, after: after})
		}
	}
	inBoth := 0
	for path, after := range to {
		before, known := from[path]
		if known {
			inBoth++
		} else {
			_, known = from.lookup(path)
		}
		if known {
			add(path, before, after)
		}
	}
	if inBoth < len(from) {
		for path, before := range from {
			if _, both := to[path]; both {
				continue
			}
			if _, known := to.lookup(path); known {
				add(path, before, entry{})
			}
		}
	}
	slices.SortFunc(found, func(a, b difference) int { return strings.Compare(a.path, b.path) })
	return found
}
