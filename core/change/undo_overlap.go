package change

import (
	"cmp"
	"path/filepath"
	"slices"

	"dshkit/core"
)

// checkOverlaps lets a path that may be another run's work be undone only by its own name, or by force.
func (u *undoer) checkOverlaps(overlaps []overlap, taken parts, selection Selection) error {
	var shared, doubtful []rawPath
	for _, o := range overlaps {
		if len(taken[o.path]) == 0 {
			continue
		}
		shared = append(shared, o.path)
		if !o.ours && !selection.Force && taken[o.path][0] == whole && !slices.ContainsFunc(selection.Files, o.isNamed) {
			doubtful = append(doubtful, o.path)
		}
	}
	if len(doubtful) > 0 {
		return core.Errorf(core.Stale, "another run was working at the same time, and these may be its work: %s", named(slices.Compact(doubtful))).
			WithHint("nothing was changed; see `dshkit review list`, then name each file to undo with --file, or undo these too with --force")
	}
	if len(shared) > 0 {
		u.notes = append(u.notes, "also part of a change made at the same time: "+named(slices.Compact(shared)))
	}
	return nil
}

// overlap is a file that is also in the change of a run that was working at the same time.
type overlap struct {
	path   rawPath
	ours   bool // this run's file tools alone made its edit
	undone bool // it is the same edit in both, and the other's is undone
}

func (o overlap) isNamed(path string) bool { return path == string(o.path) }

// overlaps are sorted by path. A file that is marked as shared counts even if the other change has been pruned.
func (s *Stored) overlaps(all []*Stored) (found []overlap) {
	r := s.record
	for _, pair := range r.Paths {
		if pair.Shared {
			found = append(found, overlap{path: pair.Path, ours: pair.Own})
		}
	}
	for _, other := range all {
		o := other.record
		if !r.ranBeside(o) {
			continue
		}
		theirs := map[string]pathPair{}
		for _, pair := range o.Paths {
			theirs[filepath.Join(string(o.Dir), string(pair.Path))] = pair
		}
		for _, pair := range r.Paths {
			twin, ok := theirs[filepath.Join(string(r.Dir), string(pair.Path))]
			if !ok || !pair.hasFile() {
				continue
			}
			same := pair.Before.same(twin.Before) && pair.After.same(twin.After)
			undone := same && o.Undone.hasWhole(string(twin.Path))
			inTurn := !same && !pair.Shared && (pair.Before.same(twin.After) || pair.After.same(twin.Before))
			if undone || !r.sharesCapture(o) && !inTurn {
				found = append(found, overlap{path: pair.Path, ours: pair.Own, undone: undone})
			}
		}
	}
	slices.SortFunc(found, func(a, b overlap) int { return cmp.Compare(a.path, b.path) })
	return found
}

func (r record) ranBeside(o record) bool {
	return r.Change.ID != o.Change.ID && (o.Change.State == Applied || o.Change.State == Undone) &&
		r.Started.Before(o.Ended) && o.Started.Before(r.Ended) && nested(string(r.Dir), string(o.Dir))
}

// sharesCapture reports whether one of the two is a capture of the program that made the other.
func (r record) sharesCapture(o record) bool {
	return slices.Contains(r.Within, o.Change.ID) || slices.Contains(o.Within, r.Change.ID)
}
