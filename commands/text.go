package commands

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fatih/color"
	"golang.org/x/text/width"

	"dshkit/core/change"
)

// counted gives "1 step" or "12,345 steps".
func counted(n int, noun string) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	if n != 1 {
		noun += "s"
	}
	return digits + " " + noun
}

// clip shortens a line to fit in so many columns of a terminal.
func clip(line string, columns int) string {
	for at, r := range line {
		if columns--; width.LookupRune(r).Kind() == width.EastAsianWide || width.LookupRune(r).Kind() == width.EastAsianFullwidth {
			columns--
		}
		if columns < 1 {
			return line[:at] + "…"
		}
	}
	return line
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
