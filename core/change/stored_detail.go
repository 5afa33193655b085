package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dshkit/core/tree"
)

// Summary is a change without its content.
type Summary struct {
	Detail
	Files []File `json:"files"`
}

// Summary reads nothing more from the disk.
func (s *Stored) Summary() Summary {
	r := s.record
	d := Detail{
		ID: r.Change.ID, State: r.Change.State, Dir: string(r.Dir), Time: r.Ended, Command: r.Origin.Command, Verify: r.Origin.Verify,
		NotCovered: r.Change.NotCovered, Notes: slices.Concat(r.Change.Notes, s.asideNotes()),
	}
	if r.Origin.SessionID != "" {
		d.SessionID, d.Turn = &r.Origin.SessionID, &r.Origin.Turn
	}
	if r.Origin.RunStatus != "" {
		d.RunStatus = &r.Origin.RunStatus
	}
	for _, undone := range r.Undoes {
		d.Undoes = append(d.Undoes, undone.ID)
	}
	if r.Origin.RunStatus == killed {
		d.Notes = append(d.Notes, "its run was killed, so this is all that changed until dshkit next looked, whoever changed it")
	}
	if r.HeadBefore != r.HeadAfter {
		d.Notes = append(d.Notes, headMoved("during", r.HeadBefore, r.HeadAfter))
	}
	if len(r.Undone) > 0 && d.State == Applied {
		d.Notes = append(d.Notes, fmt.Sprintf("undone since, wholly or in part: %s", named(slices.Sorted(maps.Keys(r.Undone)))))
	}
	return Summary{Detail: d, Files: r.Change.Files}
}

func headMoved(when string, from, to tree.Head) string {
	name := func(head tree.Head) string {
		return cmp.Or(strings.TrimSpace(strings.TrimPrefix(head.Ref, "refs/heads/")+" "+head.Commit[:min(len(head.Commit), 8)]), "none")
	}
	return fmt.Sprintf("HEAD has moved %s the change, from %s to %s; review moves files, never commits or the index", when, name(from), name(to))
}

// headNotes says so if HEAD is not where the change left it.
func (s *Stored) headNotes() []string {
	if now := headOf(string(s.record.Dir)); now != s.record.HeadAfter && exists(string(s.record.Dir)) {
		return []string{headMoved("since", s.record.HeadAfter, now)}
	}
	return nil
}

// Detail reads the change's content.
func (s *Stored) Detail() (Detail, error) {
	edits, err := s.Edits()
	if err != nil {
		return Detail{}, err
	}
	d := s.Summary().Detail
	d.Files, d.Notes = describe(edits, s.record.Paths), append(d.Notes, s.headNotes()...)
	return d, nil
}

// describe adds what only records know: folders, and what can be restored though it is not shown.
func describe(edits []Edit, pairs []pathPair) []FileDetail {
	files, blocked, shared := Describe(edits), map[string]bool{}, map[string]bool{}
	for _, pair := range pairs {
		blocked[string(pair.Path)], shared[string(pair.Path)] = pair.obstacle() != "", pair.Shared
		if pair.Line != nil {
			folder := FileDetail{File: *pair.Line}
			folder.Path = string(pair.Path)
			files = append(files, folder)
		}
	}
	for i, file := range files {
		files[i].Restorable, files[i].Shared = !blocked[file.Path], shared[file.Path] || shared[file.OldPath]
	}
	slices.SortStableFunc(files, func(a, b FileDetail) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// Combine gives changes, of which there is at least one, as a single change under the
// newest one's name. Those that were rejected or undone count only if all were.
func Combine(stored ...*Stored) (Detail, error) {
	dropped := func(s *Stored) bool { return s.record.Change.State == Rejected || s.record.Change.State == Undone }
	standing := slices.DeleteFunc(slices.SortedStableFunc(slices.Values(stored), heldFirst), dropped)
	if len(standing) == 0 {
		standing = slices.SortedStableFunc(slices.Values(stored), newestFirst)
	}
	if len(standing) == 1 {
		return standing[0].Detail()
	}
	d := standing[0].Summary().Detail
	d.Turn, d.Notes, d.NotCovered = nil, standing[0].headNotes(), nil
	if d.State == Held && standing[len(standing)-1].record.Change.State == Applied {
		d.Notes = append(d.Notes, "some of this is applied already; `dshkit review "+d.ID+"` shows what is held")
	}
	c := combination{edits: map[string]Edit{}, pairs: map[rawPath]pathPair{}}
	for _, s := range slices.Backward(standing) {
		if err := c.add(s); err != nil {
			return Detail{}, err
		}
		summary := s.Summary()
		d.Notes, d.NotCovered = append(d.Notes, summary.Notes...), append(d.NotCovered, summary.NotCovered...)
	}
	if len(c.broken) > 0 {
		d.Notes = append(d.Notes, "also changed between the turns, and shown with that: "+named(c.broken))
	}
	d.Files, d.NotCovered = c.files(), sortedGaps(d.NotCovered)
	return d, nil
}

// heldFirst is newestFirst, but that what is held goes on from the parts that were accepted since.
func heldFirst(a, b *Stored) int {
	switch heldA, heldB := a.record.Change.State == Held, b.record.Change.State == Held; {
	case heldA == heldB:
		return newestFirst(a, b)
	case heldA:
		return -1
	}
	return 1
}

// combination holds each path's first Before and last After.
type combination struct {
	edits  map[string]Edit
	pairs  map[rawPath]pathPair
	broken []rawPath
}

func (c *combination) add(s *Stored) error {
	edits, err := s.Edits()
	for _, edit := range edits {
		if first, ok := c.edits[edit.Path]; ok {
			edit.Before, edit.Omitted = first.Before, cmp.Or(first.Omitted, edit.Omitted)
		}
		c.edits[edit.Path] = edit
	}
	for _, pair := range s.record.Paths {
		if first, ok := c.pairs[pair.Path]; ok {
			if !first.After.same(pair.Before) {
				c.broken = append(c.broken, pair.Path)
			}
			pair.Before, pair.AsideBefore, pair.Shared = first.Before, first.AsideBefore, pair.Shared || first.Shared
		}
		c.pairs[pair.Path] = pair
	}
	return err
}

func (c *combination) files() []FileDetail {
	var edits []Edit
	var pairs []pathPair
	for _, path := range slices.Sorted(maps.Keys(c.pairs)) {
		pair := c.pairs[path]
		if pair.Before.same(pair.After) && pair.After.gap() == "" {
			continue
		}
		if pairs = append(pairs, pair); !pair.hasFile() {
			continue
		}
		edit := c.edits[string(path)]
		for _, v := range []*Version{edit.Before, edit.After} {
			if v != nil && edit.Omitted != "" {
				v.Data = nil
			}
		}
		edits = append(edits, edit)
	}
	return describe(edits, pairs)
}
