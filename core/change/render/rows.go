// Package render shows a change: as a tree and a diff for a terminal, as a patch, and as HTML.
package render

import (
	"iter"
	"slices"
	"strings"

	"dshkit/core/change"
	"dshkit/core/redact"
)

// A row is one line of a diff.
type row struct {
	sign          byte // ' ', '-' or '+'
	before, after int  // line numbers; 0 on the side that lacks the line
	text          string
	marks         []mark // one for each byte of text, or nil
	cr            bool   // a carriage return follows text
	unended       bool   // no newline follows
}

// spans gives the runs of a row's text that are shown alike.
func (r *row) spans() iter.Seq2[string, mark] {
	return func(yield func(string, mark) bool) {
		if r.marks == nil {
			yield(r.text, plain)
			return
		}
		marks := r.marks[:len(r.text)]
		for from, to := 0, 0; from < len(marks); from = to {
			m := marks[from]
			for to < len(marks) && marks[to] == m {
				to++
			}
			if !yield(r.text[from:to], m) {
				return
			}
		}
	}
}

// layout says what is done to lines on their way into rows.
type layout struct {
	marked  bool
	secrets *redact.Redactor // may be nil; needs marked
}

// hunks gives each hunk of a file with its rows, which last until the next hunk.
func (l layout) hunks(file change.FileDetail) iter.Seq2[change.NamedHunk, []row] {
	return func(yield func(change.NamedHunk, []row) bool) {
		var before, after *side
		if l.marked && len(file.Hunks) > 0 {
			before, after = l.sideOf(file, file.Before, '-'), l.sideOf(file, file.After, '+')
		}
		var rows []row
		for _, hunk := range file.Hunks {
			rows = appendRows(slices.Grow(rows[:0], len(hunk.Lines)), hunk.Hunk, before, after)
			if l.marked {
				emphasize(rows)
			}
			if !yield(hunk, rows) {
				return
			}
		}
	}
}

func appendRows(rows []row, hunk change.Hunk, before, after *side) []row {
	oldLine, newLine := hunk.OldStart, hunk.NewStart
	for _, line := range hunk.Lines {
		if line[0] == '\\' {
			rows[len(rows)-1].unended = true
			continue
		}
		r := row{sign: line[0], text: line[1:]}
		shown := before
		if r.sign != '+' {
			r.before, oldLine = oldLine, oldLine+1
			before.seek(r.before)
		}
		if r.sign != '-' {
			r.after, newLine, shown = newLine, newLine+1, after
			after.seek(r.after)
		}
		shown.fill(&r)
		if !hunk.Numbered() {
			r.before, r.after = 0, 0
		}
		r.text, r.cr = strings.CutSuffix(r.text, "\r")
		rows = append(rows, r)
	}
	return rows
}

// A side is one version of a file. It is coloured and redacted whole, because a
// string, a comment or a key may open above the lines that a hunk shows.
type side struct {
	text   string
	marks  []mark
	syntax *highlighter // may be nil
	whole  bool         // else text is just the hunks' lines, one after another

	line           int // the present one
	from, to, next int // its bytes, and the first of the line after it
}

func (l layout) sideOf(file change.FileDetail, version *change.Version, sign byte) *side {
	s := &side{whole: version != nil && version.Data != nil}
	if s.whole {
		s.text = string(version.Data)
	} else {
		s.text = linesOnSide(file.Hunks, sign)
	}
	if l.secrets != nil {
		s.text = l.secrets.Lines(s.text)
	}
	s.marks = make([]mark, len(s.text))
	if h := highlighterFor(file.Path, s.text); h != nil && !isLink(version) {
		s.syntax = h
		h.markRegions(s.text, s.marks)
	}
	return s
}

func linesOnSide(hunks []change.NamedHunk, sign byte) string {
	var text strings.Builder
	for _, hunk := range hunks {
		for _, line := range hunk.Lines {
			if line[0] == ' ' || line[0] == sign {
				text.WriteString(line[1:] + "\n")
			}
		}
	}
	return text.String()
}

// seek moves forward to a line.
func (s *side) seek(line int) {
	if s == nil {
		return
	} else if !s.whole {
		line = s.line + 1
	}
	for ; s.line < line; s.line++ {
		s.from, s.to, s.next = s.next, len(s.text), len(s.text)
		if n := strings.IndexByte(s.text[s.from:], '\n'); n >= 0 {
			s.to, s.next = s.from+n, s.from+n+1
		}
	}
}

// fill gives a row the text and marks of the present line.
func (s *side) fill(r *row) {
	if s == nil {
		return
	}
	if r.text, r.marks = s.text[s.from:s.to], s.marks[s.from:s.to]; s.syntax != nil {
		s.syntax.markWords(r.text, r.marks)
	}
}

// blocks cuts rows into runs of context, and runs of removed lines with the added ones that follow.
func blocks(rows []row) iter.Seq2[[]row, []row] {
	return func(yield func(left, right []row) bool) {
		take := func(sign byte) []row {
			n := 0
			for n < len(rows) && rows[n].sign == sign {
				n++
			}
			taken := rows[:n]
			rows = rows[n:]
			return taken
		}
		for len(rows) > 0 {
			left := take(' ')
			right := left
			if len(left) == 0 {
				left, right = take('-'), take('+')
			}
			if !yield(left, right) {
				return
			}
		}
	}
}
