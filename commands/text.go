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
	var filled strings.Builder
	column := indent
	for word := range strings.FieldsSeq(text) {
		switch columns := core.Columns(word); {
		case filled.Len() == 0:
			column += columns
		case column+1+columns <= width:
			filled.WriteByte(' ')
			column += 1 + columns
		default:
			filled.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent + columns
		}
		filled.WriteString(word)
	}
	return filled.String()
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
