package commands

import (
	"math"
	"slices"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/billing/usage"
)

const shortestBar, longestBar = 10, 40

type usageReport struct{ usage.Report }

func (r usageReport) writeText(out *stream) {
	if len(r.Rows) == 0 {
		out.printf("No requests from %s to %s.\n", r.Since, r.Until)
		return
	}
	lines := [][]string{append([]string{strings.ToUpper(string(r.By[:1])) + string(r.By[1:])}, usage.Headings(r.Savings.Cache.Currency)...)}
	for _, row := range r.Rows {
		lines = append(lines, append([]string{r.Label(row)}, row.Cells()...))
	}
	lines = append(lines, append([]string{"Total"}, r.Total.Cells()...))
	widths, barWidth := usageColumns(lines, out.width())

	out.printf("%s to %s\n\n", r.Since, r.Until)
	out.printf("%s\n", paint(r.align(lines[0], widths), color.Faint))
	for i, share := range r.Shares() {
		out.printf("%s%s\n", r.align(lines[i+1], widths), paint(costBar(share, barWidth), color.FgCyan))
	}
	out.printf("%s\n", paint(r.align(lines[len(lines)-1], widths), color.Bold))
	if len(r.Savings.Sentences())+len(r.Omissions()) > 0 {
		out.printf("\n")
	}
	for _, sentence := range r.Savings.Sentences() {
		out.printf("%s\n", sentence)
	}
	for _, omission := range r.Omissions() {
		out.printf("%s\n", paint(omission, color.FgYellow))
	}
}

// usageColumns gives the figures all the room they need. Names and bars share the rest.
func usageColumns(lines [][]string, room int) (widths []int, bar int) {
	widths = make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], core.Columns(cell))
		}
	}
	for _, width := range widths[1:] {
		room -= width + 2
	}
	widths[0] = min(widths[0], max(room-shortestBar-1, len("2006-01-02")))
	return widths, min(room-widths[0]-1, longestBar)
}

func (r usageReport) align(cells []string, widths []int) string {
	name := cells[0]
	if core.Columns(name) > widths[0] && r.By == usage.ByProject {
		name = backwards(clip(backwards(name), widths[0])) // a path's end says most
	} else if core.Columns(name) > widths[0] {
		name = clip(name, widths[0])
	}
	var line strings.Builder
	line.WriteString(name + strings.Repeat(" ", widths[0]-core.Columns(name)))
	for i, cell := range cells[1:] {
		line.WriteString(strings.Repeat(" ", widths[i+1]+2-len(cell)) + cell)
	}
	return line.String()
}

func backwards(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

// costBar draws to an eighth of a column, after a space. Any cost at all shows.
func costBar(share float64, columns int) string {
	eighths := int(math.Ceil(share * float64(columns) * 8))
	if eighths <= 0 {
		return ""
	}
	return " " + strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
