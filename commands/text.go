package commands

import (
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/change"
)

func counted(n int, noun string) string { return core.Counted(n, noun) }

// clip shortens a line to fit in so many columns of a terminal.
func clip(line string, columns int) string {
	for at, r := range line {
		if columns -= core.Columns(string(r)); columns < 1 {
			return line[:at] + "…"
		}
	}
	return line
}

// wrap fills lines from column indent to column width; the first is indented already.
// Words stay whole, so that paths can be copied.
func wrap(text string, indent, width int) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && indent+core.Columns(lines[last])+1+core.Columns(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", indent))
}

func describeFiles(files []change.File) string {
	added, removed := 0, 0
	for _, file := range files {
		added, removed = added+file.Added, removed+file.Removed
	}
	return fmt.Sprintf("%s changed (+%d -%d)", counted(len(files), "file"), added, removed)
}

func writeDiff(out *stream, indent string, lines []string) {
	styles := map[byte][]color.Attribute{'+': {color.FgGreen}, '-': {color.FgRed}, '@': {color.FgCyan}}
	for _, line := range lines {
		if line != "" {
			out.printf("%s%s\n", indent, paint(line, styles[line[0]]...))
		}
	}
}

func indented(text, indent string) string {
	return indent + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+indent)
}
