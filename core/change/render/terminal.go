package render

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
)

// Terminal writes a change as text for a person. Nothing in a file or its name can steer the terminal.
type Terminal struct {
	Color     bool
	TrueColor bool // it has more than 256 colours
	Light     bool // the terminal's background is light
	Width     int
	Stat      bool // leave out the diff
	Untitled  bool // the caller has written a heading of its own
}

// Styles, as parameters of the escape sequence that sets them.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	blue   = "34"
	cyan   = "36"
)

type screen struct {
	Terminal
	*bufio.Writer
	brushes map[byte]*brush // by a row's sign
}

// Write writes the tree of files, the totals, the remarks and the diff.
func (t Terminal) Write(w io.Writer, d change.Detail) error {
	s := &screen{Terminal: t, Writer: bufio.NewWriterSize(w, 64<<10), brushes: brushesFor(t)}
	tree := treeOf(d.Files)
	if !t.Untitled {
		s.line(s.paint(bold, title(d)))
	}
	s.line()
	s.tree(d.Files, tree)
	if files, added, removed := totals(d); len(d.Files) > 0 {
		s.line()
		s.line(strings.TrimSpace(files + "  " + s.counts(added, removed)))
	} else {
		s.line("No files changed.")
	}
	for _, remark := range Remarks(d) {
		s.line(s.paint(yellow, "note:"), " ", remark)
	}
	for _, i := range inOrder(tree) {
		if !t.Stat && len(d.Files[i].Hunks) > 0 {
			s.file(d.Files[i])
		}
	}
	return s.Flush()
}

// put ignores errors, which the buffer keeps for Flush.
func (s *screen) put(parts ...string) {
	for _, part := range parts {
		_, _ = s.WriteString(part)
	}
}

func (s *screen) line(parts ...string) {
	s.put(parts...)
	s.put("\n")
}

func (s *screen) paint(style, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return sequence(style) + text + reset
}

func (s *screen) counts(added, removed int) string {
	var parts []string
	if added > 0 {
		parts = append(parts, s.paint(green, "+"+strconv.Itoa(added)))
	}
	if removed > 0 {
		parts = append(parts, s.paint(red, "-"+strconv.Itoa(removed)))
	}
	return strings.Join(parts, " ")
}

func (s *screen) letter(status change.Status) string {
	styles := map[change.Status]string{change.Added: green, change.Deleted: red, change.Modified: yellow, change.Renamed: cyan}
	return s.paint(styles[status], letterOf(status))
}

// about is what follows a file's name.
func (s *screen) about(file change.FileDetail) string {
	return strings.TrimSpace(s.counts(file.Added, file.Removed) + " " + s.paint(faint, strings.Join(facts(file), ", ")))
}

type branch struct {
	node
	stem string
}

func branches(tree []node, stem string, top bool) []branch {
	var all []branch
	for i, n := range tree {
		fork, below := "├─ ", "│  "
		if top {
			fork, below = "", ""
		} else if i == len(tree)-1 {
			fork, below = "└─ ", "   "
		}
		n.name = core.OneLine(n.name)
		all = append(append(all, branch{n, stem + fork}), branches(n.children, stem+below, false)...)
	}
	return all
}

func (s *screen) tree(files []change.FileDetail, tree []node) {
	all, widest := branches(tree, "", true), 0
	for _, b := range all {
		if columns := core.Columns(b.stem + b.name); b.children == nil && columns < s.Width*2/3 {
			widest = max(widest, columns)
		}
	}
	for _, b := range all {
		if b.children != nil {
			s.line("  ", s.paint(faint, b.stem), s.paint(bold+";"+blue, b.name))
			continue
		}
		gap := strings.Repeat(" ", max(0, widest-core.Columns(b.stem+b.name))+2)
		s.line(s.letter(files[b.index].Status), " ", s.paint(faint, b.stem), b.name, strings.TrimRight(gap+s.about(files[b.index]), " "))
	}
}

func (s *screen) file(file change.FileDetail) {
	s.line()
	s.line(s.letter(file.Status), " ", s.paint(bold, core.OneLine(file.Path)), "  ", s.about(file))
	s.line(s.paint(faint, strings.Repeat("─", s.Width)))
	last := file.Hunks[len(file.Hunks)-1]
	digits := max(3, len(strconv.Itoa(max(last.OldStart+last.OldLines, last.NewStart+last.NewLines)-1)))
	margin, link := strings.Repeat(" ", 2*digits+2), isLink(file.Before) || isLink(file.After)
	for hunk, batches := range (layout{marked: s.Color}).hunks(file) {
		s.line(margin, s.paint(cyan, core.OneLine(hunk.Header)), " ", s.paint(faint, "hunk "+hunk.ID))
		for rows := range batches {
			for i := range rows {
				if s.row(&rows[i], digits); rows[i].unended && !link {
					s.line(margin, s.paint(faint, `│\ no newline at end of file`))
				}
			}
		}
	}
}

func (s *screen) row(r *row, digits int) {
	b := s.brushes[r.sign]
	line := append(s.AvailableBuffer(), b.gutter...)
	line = append(appendNumber(appendNumber(line, r.before, digits), r.after, digits), b.opening...)
	// Tabs become spaces, since a terminal skips over a tab without tinting it.
	column, hasTabs := 0, s.Color && strings.Contains(r.text, "\t")
	last, printable := plain, core.Printable(r.text) == r.text
	for text, m := range r.spans() {
		if text != " " || (m|last)&emphasis != 0 { // a space shows nothing but its background
			line, last = append(line, b.shift(last, m)...), m
		}
		if !printable {
			text = core.Printable(text)
		}
		if hasTabs {
			line, column = appendSpaced(line, text, column)
		} else {
			line = append(line, text...)
		}
	}
	if r.cr {
		line = append(append(line, b.shift(last, comment)...), "^M"...)
	} else if last&emphasis != 0 {
		line = append(line, b.marks[plain]...)
	}
	_, _ = s.Writer.Write(append(line, b.ending...))
}

// appendSpaced appends text that starts at a column, with spaces for tabs, and gives the next column.
func appendSpaced(line []byte, text string, column int) ([]byte, int) {
	for {
		before, after, tab := strings.Cut(text, "\t")
		if line, column = append(line, before...), column+core.Columns(before); !tab {
			return line, column
		}
		line, text, column = append(line, "    "[column%4:]...), after, 0
	}
}

// appendNumber leaves 0 blank.
func appendNumber(line []byte, n, digits int) []byte {
	for range digits + 1 {
		line = append(line, ' ')
	}
	for at := len(line) - 2; n > 0; at, n = at-1, n/10 {
		line[at] = byte('0' + n%10)
	}
	return line
}
