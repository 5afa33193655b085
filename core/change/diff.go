package change

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// Hunk is a run of changed lines with their context.
type Hunk struct {
	Header string   `json:"header"`
	Lines  []string `json:"lines"` // each starts with ' ', '-', '+' or '\' and lacks its "\n"

	// The numbers of the header. An empty range starts at the line before it.
	OldStart int `json:"-"`
	OldLines int `json:"-"`
	NewStart int `json:"-"`
	NewLines int `json:"-"`
}

// Numbered is false for a hunk from a log that does not say where it lies.
func (h Hunk) Numbered() bool { return h.OldStart+h.NewStart > 0 }

// Count adds the hunk's lines to a file's totals.
func (h Hunk) Count(into *File) {
	for _, line := range h.Lines {
		switch line[0] {
		case '+':
			into.Added++
		case '-':
			into.Removed++
		}
	}
}

const (
	contextLines = 3
	noNewline    = `\ No newline at end of file`
)

// IsBinary reports whether data is not text, by git's rule: a NUL in its first 8,000 bytes.
func IsBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0
}

// Diff compares two contents line by line. Every byte counts, so lines keep a
// final "\r" and need not be valid UTF-8.
func Diff(before, after []byte) []Hunk {
	old, updated := splitLines(before), splitLines(after)
	return hunksOf(old, updated, replacements(old, updated))
}

func hunksOf(old, updated []string, rest []replacement) []Hunk {
	var hunks []Hunk
	for len(rest) > 0 {
		n := 1
		for n < len(rest) && rest[n].oldFrom-rest[n-1].oldTo <= 2*contextLines {
			n++
		}
		hunks, rest = append(hunks, newHunk(old, updated, rest[:n])), rest[n:]
	}
	return hunks
}

// Unified lists the hunks' headers and lines, as Patch takes them.
func Unified(hunks []Hunk) []string {
	var lines []string
	for _, hunk := range hunks {
		lines = append(append(lines, hunk.Header), hunk.Lines...)
	}
	return lines
}

func splitLines(data []byte) []string {
	lines := make([]string, 0, bytes.Count(data, []byte("\n"))+1)
	return slices.AppendSeq(lines, strings.Lines(string(data)))
}

func newHunk(old, updated []string, group []replacement) Hunk {
	first, last := group[0], group[len(group)-1]
	lead, trail := min(contextLines, first.oldFrom), min(contextLines, len(old)-last.oldTo)
	var h Hunk
	h.OldLines, h.NewLines = last.oldTo-first.oldFrom+lead+trail, last.newTo-first.newFrom+lead+trail
	h.Lines = make([]string, 0, h.OldLines+h.NewLines)
	at := first.oldFrom - lead
	for _, r := range group {
		h.add(" ", old[at:r.oldFrom])
		h.add("-", old[r.oldFrom:r.oldTo])
		h.add("+", updated[r.newFrom:r.newTo])
		at = r.oldTo
	}
	h.add(" ", old[at:at+trail])
	h.place(first.oldFrom-lead, first.newFrom-lead)
	return h
}

// place numbers the hunk, given how many lines come before it on each side.
func (h *Hunk) place(oldBefore, newBefore int) {
	h.OldStart, h.NewStart = oldBefore+min(h.OldLines, 1), newBefore+min(h.NewLines, 1)
	h.Header = fmt.Sprintf("@@ -%s +%s @@", lineRange(h.OldStart, h.OldLines), lineRange(h.NewStart, h.NewLines))
}

func (h *Hunk) add(prefix string, lines []string) {
	for _, line := range lines {
		text, ended := strings.CutSuffix(line, "\n")
		if h.Lines = append(h.Lines, prefix+text); !ended {
			h.Lines = append(h.Lines, noNewline)
		}
	}
}

func lineRange(start, count int) string {
	if count == 1 {
		return fmt.Sprint(start)
	}
	return fmt.Sprintf("%d,%d", start, count)
}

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

// commonLines visits, in order, the pairs of lines that a short diff keeps.
func commonLines(old, updated []string, keep func(i, j int)) {
	a, b, repeats := numberShared(old, updated)
	if len(a.runes) == 0 || float64(repeats)*float64(max(len(a.runes), len(b.runes))) > maxDiffWork {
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
				keep(a.lines[i], b.lines[j])
			}
		}
	}
}

// numbered is one side of a diff as a rune for each line, with that line's position.
type numbered struct {
	runes []rune
	lines []int
}

// numberShared leaves out the lines found on one side only, which can never
// match and would slow the search. It also counts the most frequent line.
func numberShared(old, updated []string) (a, b numbered, repeats int) {
	const firstRune = 0x10000 // clear of the surrogates
	ids := make(map[string]int, len(old))
	oldIDs := make([]int, len(old))
	for i, line := range old {
		id, seen := ids[line]
		if !seen {
			id = len(ids)
			ids[line] = id
		}
		oldIDs[i] = id
	}
	counts := make([]int, len(ids))
	for j, line := range updated {
		if id, shared := ids[line]; shared && id <= unicode.MaxRune-firstRune {
			counts[id]++
			b.runes, b.lines = append(b.runes, rune(firstRune+id)), append(b.lines, j)
		}
	}
	for i, id := range oldIDs {
		if counts[id] > 0 {
			repeats = max(repeats, counts[id])
			a.runes, a.lines = append(a.runes, rune(firstRune+id)), append(a.lines, i)
		}
	}
	return a, b, repeats
}
