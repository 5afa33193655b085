package change

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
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

func splitLines(data []byte) []string { return linesOf(string(data)) }

func linesOf(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

func newHunk(old, updated []string, group []replacement) Hunk {
	first, last := group[0], group[len(group)-1]
	lead, trail := min(contextLines, first.oldFrom), min(contextLines, len(old)-last.oldTo)
	var h Hunk
	h.OldLines, h.NewLines = last.oldTo-first.oldFrom+lead+trail, last.newTo-first.newFrom+lead+trail
	eachRun := func(visit func(sign byte, lines []string)) {
		at := first.oldFrom - lead
		for _, r := range group {
			visit(' ', old[at:r.oldFrom])
			visit('-', old[r.oldFrom:r.oldTo])
			visit('+', updated[r.newFrom:r.newTo])
			at = r.oldTo
		}
		visit(' ', old[at:at+trail])
	}
	// All lines share one allocation, which is measured first.
	count, size := 0, 0
	eachRun(func(_ byte, lines []string) {
		for _, line := range lines {
			count, size = count+1, size+1+len(line)
		}
	})
	var text strings.Builder
	text.Grow(size)
	h.Lines = make([]string, 0, count)
	eachRun(func(sign byte, lines []string) { h.add(&text, sign, lines) })
	h.place(first.oldFrom-lead, first.newFrom-lead)
	return h
}

// place numbers the hunk, given how many lines come before it on each side.
func (h *Hunk) place(oldBefore, newBefore int) {
	h.OldStart, h.NewStart = oldBefore+min(h.OldLines, 1), newBefore+min(h.NewLines, 1)
	h.Header = fmt.Sprintf("@@ -%s +%s @@", lineRange(h.OldStart, h.OldLines), lineRange(h.NewStart, h.NewLines))
}

func (h *Hunk) add(text *strings.Builder, sign byte, lines []string) {
	for _, line := range lines {
		line, ended := strings.CutSuffix(line, "\n")
		from := text.Len()
		text.WriteByte(sign)
		text.WriteString(line)
		if h.Lines = append(h.Lines, text.String()[from:]); !ended {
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
