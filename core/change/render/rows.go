// Package render shows a change: as a tree and a diff for a terminal, as a patch, and as HTML.
package render

import (
	"iter"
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

// hunks gives each hunk of a file with its rows. Those come in batches, each of which lasts until the next.
func (l layout) hunks(file change.FileDetail) iter.Seq2[change.NamedHunk, iter.Seq[[]row]] {
	return func(yield func(change.NamedHunk, iter.Seq[[]row]) bool) {
		var maker rowMaker
		if l.marked && len(file.Hunks) > 0 {
			maker.before, maker.after = l.sideOf(file, file.Before, '-'), l.sideOf(file, file.After, '+')
		}
		for _, hunk := range file.Hunks {
			if !yield(hunk, maker.batches(hunk.Hunk)) {
				return
			}
		}
	}
}

// A rowMaker turns the hunks of one file, in order, into rows.
type rowMaker struct {
	before, after    *side // nil if rows get no marks
	oldLine, newLine int   // of the next row
	rows             []row
	marks            []mark // room for those of the rows
}

// batches are small enough to stay in the processor's cache, and end only before a line of context.
func (m *rowMaker) batches(hunk change.Hunk) iter.Seq[[]row] {
	const enough = 256
	return func(yield func([]row) bool) {
		m.oldLine, m.newLine = hunk.OldStart, hunk.NewStart
		for lines := hunk.Lines; len(lines) > 0; {
			for m.rows, m.marks = m.rows[:0], m.marks[:0]; len(lines) > 0 && (len(m.rows) < enough || lines[0][0] != ' '); lines = lines[1:] {
				m.add(lines[0], hunk.Numbered())
			}
			if m.before != nil {
				emphasize(m.rows)
			}
			if !yield(m.rows) {
				return
			}
		}
	}
}

func (m *rowMaker) add(line string, numbered bool) {
	if line[0] == '\\' {
		m.rows[len(m.rows)-1].unended = true
		return
	}
	m.rows = append(m.rows, row{sign: line[0], text: line[1:]})
	r, shown := &m.rows[len(m.rows)-1], m.before
	if r.sign != '+' {
		r.before, m.oldLine = m.oldLine, m.oldLine+1
		m.before.seek(r.before)
	}
	if r.sign != '-' {
		r.after, m.newLine, shown = m.newLine, m.newLine+1, m.after
		m.after.seek(r.after)
	}
	if shown != nil {
		m.fill(r, shown)
	}
	if !numbered {
		r.before, r.after = 0, 0
	}
	r.text, r.cr = strings.CutSuffix(r.text, "\r")
}

// A side is one version of a file. It is coloured and redacted whole, because a
// string, a comment or a key may open above the lines that a hunk shows.
type side struct {
	text   string
	syntax *regionScanner // may be nil
	whole  bool           // else text is just the hunks' lines, one after another

	line           int // the present one
	from, to, next int // its bytes, and the first of the line after it
}

func (l layout) sideOf(file change.FileDetail, version *change.Version, sign byte) *side {
	s := &side{whole: version != nil && version.Data != nil}
	if s.whole {
		s.text = version.Text()
	} else {
		s.text = linesOnSide(file.Hunks, sign)
	}
	if l.secrets != nil {
		s.text = l.secrets.Lines(s.text)
	}
	if h := highlighterFor(file.Path, s.text); h != nil && !isLink(version) {
		s.syntax = h.scan(s.text)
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

// fill gives a row the text and marks of a side's present line.
func (m *rowMaker) fill(r *row, s *side) {
	r.text = s.text[s.from:s.to]
	used := len(m.marks)
	m.marks = append(m.marks, make([]mark, len(r.text))...)
	if r.marks = m.marks[used:]; s.syntax != nil {
		s.syntax.markLine(s.from, r.marks)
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
