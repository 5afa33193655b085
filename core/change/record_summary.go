package change

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/tree"
)

func (c *Change) markShared(differences []difference) {
	shared := map[string]bool{}
	for _, d := range differences {
		if d.shared {
			shared[d.path] = true
		}
	}
	for i, file := range c.Files {
		c.Files[i].Shared = shared[file.Path] || shared[file.OldPath]
	}
	if len(shared) > 0 {
		c.Notes = append(c.Notes, "another run was working here at the same time, and these may hold its work: "+named(slices.Sorted(maps.Keys(shared))))
	}
}

// lostRepositories names each .git or the like that has gone, since none is ever saved.
func lostRepositories(start, now snapshot) []string {
	var lost []string
	for path, e := range start {
		if !e.is(excluded) || !tree.IsVCS(filepath.Base(path)) {
			continue
		}
		if after, known := now.lookup(path); known && !after.is(present) {
			lost = append(lost, path)
		}
	}
	if slices.Sort(lost); len(lost) == 0 {
		return nil
	}
	return []string{"deleted or moved, which review cannot follow or take back: " + named(lost)}
}

func (r record) isWhole() bool {
	return !slices.ContainsFunc(r.Change.NotCovered, func(gap Gap) bool { return gap.Reason == TooMany })
}

// gap is that of the entry, but that without a shell a folder only ever goes when it is empty.
func (t *Tracker) gap(e entry) Omission {
	if e.mode.IsDir() && t.run.shared == nil {
		return ""
	}
	return e.gap()
}

func (t *Tracker) summarize(differences []difference, now snapshot) []File {
	var s summary
	var before, after map[string]bool
	for _, d := range differences {
		if d.hasFile() {
			edit, err := t.edit(d)
			if err != nil {
				edit.Omitted = Unreadable
				t.store.forgetSnapshot(shortHash(t.scope.dir))
			}
			s.add(edit, err == nil && t.gap(d.before) == "" && (!d.after.isFile() || d.after.gap() == "") && !isOutside(d.path))
			continue
		}
		if before == nil {
			before, after = t.start.occupied(), now.occupied()
		}
		// A folder is worth a line of its own only if what is in it does not imply it.
		folder := folderLine(d)
		switch folder.Status {
		case Added:
			if after[d.path] || t.gap(d.after) != "" {
				continue
			}
		case Deleted:
			if folder.Omitted = t.gap(d.before); before[d.path] && folder.Omitted == "" {
				continue
			}
			folder.Restorable = folder.Omitted == ""
		}
		s.all = append(s.all, folder)
	}
	return s.files()
}

// occupied is the set of folders that hold something.
func (s snapshot) occupied() map[string]bool {
	folders := map[string]bool{}
	for path, e := range s {
		if e.is(present) {
			folders[parentOf(path)] = true
		}
	}
	return folders
}

// gaps lists what either snapshot missed, with the expected, ignored things last.
func gaps(snapshots ...snapshot) []Gap {
	var found []Gap
	for _, s := range snapshots {
		for path, e := range s {
			if reason := e.gap(); reason != "" {
				found = append(found, Gap{Path: path, Reason: reason})
			}
		}
	}
	return sortedGaps(found)
}

func sortedGaps(found []Gap) []Gap {
	rank := func(gap Gap) int { return slices.Index([]Omission{TooMany, Unreadable, TooLarge, Ignored}, gap.Reason) }
	slices.SortFunc(found, func(a, b Gap) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Path, b.Path)) })
	return slices.Compact(found)
}
