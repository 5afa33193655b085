package change

import (
	"slices"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// replacement puts the new lines [newFrom, newTo) in place of the old lines [oldFrom, oldTo).
type replacement struct{ oldFrom, oldTo, newFrom, newTo int }

func replacements(old, updated []string) []replacement {
	head, oldEnd, newEnd := 0, len(old), len(updated)
	for head < min(oldEnd, newEnd) && old[head] == updated[head] {
		head++
	}
	for head < min(oldEnd, newEnd) && old[oldEnd-1] == updated[newEnd-1] {
		oldEnd, newEnd = oldEnd-1, newEnd-1
	}
	var found []replacement
	next := replacement{oldFrom: head, newFrom: head}
	keep := func(i, j int) {
		if next.oldTo, next.newTo = head+i, head+j; next.oldTo > next.oldFrom || next.newTo > next.newFrom {
			found = append(found, next)
		}
		next = replacement{oldFrom: head + i + 1, newFrom: head + j + 1}
	}
	commonLines(old[head:oldEnd], updated[head:newEnd], keep)
	keep(oldEnd-head, newEnd-head)
	return found
}

// Past these bounds a diff is still exact, but longer than it need be.
const (
	diffTimeout = time.Second
	// The library's search for a long common run ignores its timeout, and takes
	// up to the number of lines times the count of the most frequent one.
	maxDiffWork = 2e10
)

// A search over this many lines takes milliseconds, whatever their order.
const shortSearch = 1000

// commonLines visits, in order, the pairs of lines that a short diff keeps. A long text is first
// cut at its anchors: a sorted file would otherwise run into the timeout, and its hunks would depend on the load.
func commonLines(old, updated []string, keep func(i, j int)) {
	a, b := numberShared(old, updated)
	if len(a.runes)+len(b.runes) <= shortSearch || slices.Equal(a.runes, b.runes) {
		search(a, b, keep)
		return
	}
	var from anchor
	for _, to := range append(anchorsOf(a, b), anchor{len(old), len(updated)}) {
		if from.old < to.old && from.updated < to.updated {
			a, b := numberShared(old[from.old:to.old], updated[from.updated:to.updated])
			search(a, b, func(i, j int) { keep(from.old+i, from.updated+j) })
		}
		if to.old < len(old) {
			keep(to.old, to.updated)
		}
		from = anchor{to.old + 1, to.updated + 1}
	}
}

func search(a, b numbered, keep func(i, j int)) {
	if len(a.runes) == 0 || float64(b.repeats)*float64(max(len(a.runes), len(b.runes))) > maxDiffWork {
		return
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = diffTimeout
	i, j := 0, 0
	for _, part := range differ.DiffMainRunes(a.runes, b.runes, false) {
		switch n := utf8.RuneCountInString(part.Text); part.Type {
		case diffmatchpatch.DiffDelete:
			i += n
		case diffmatchpatch.DiffInsert:
			j += n
		case diffmatchpatch.DiffEqual:
			for end := i + n; i < end; i, j = i+1, j+1 {
				keep(int(a.lines[i]), int(b.lines[j]))
			}
		}
	}
}

// numbered is one side of a diff as a rune for each line, with that line's position.
type numbered struct {
	runes []rune
	lines []int32
	// repeats is the count of the most frequent line. Only the new side has it.
	repeats int
}

const firstRune = 0x10000 // clear of the surrogates

// numberShared leaves out the lines found on one side only, which can never
// match and would slow the search.
func numberShared(old, updated []string) (a, b numbered) {
	type sighting struct{ id, first int32 }
	seen := make(map[string]sighting, len(old))
	oldIDs := make([]rune, len(old))
	for i, line := range old {
		s, ok := seen[line]
		if !ok {
			s = sighting{int32(len(seen)), int32(i)}
			seen[line] = s
		}
		oldIDs[i] = s.id
	}
	counts := make([]int32, len(seen))
	a = numbered{runes: make([]rune, 0, len(old)), lines: make([]int32, 0, len(old))}
	b = numbered{runes: make([]rune, 0, len(updated)), lines: make([]int32, 0, len(updated))}
	next := 0 // the old line that most likely comes now, which spares a look-up
	for j, line := range updated {
		id := rune(-1)
		if next < len(old) && old[next] == line {
			id = oldIDs[next]
		} else if s, ok := seen[line]; ok {
			id, next = s.id, int(s.first)
		}
		if next++; 0 <= id && id <= unicode.MaxRune-firstRune {
			counts[id]++
			b.runes, b.lines = append(b.runes, firstRune+id), append(b.lines, int32(j))
		}
	}
	for i, id := range oldIDs {
		if counts[id] > 0 {
			b.repeats = max(b.repeats, int(counts[id]))
			a.runes, a.lines = append(a.runes, firstRune+id), append(a.lines, int32(i))
		}
	}
	return a, b
}
