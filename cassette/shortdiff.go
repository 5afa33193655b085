package cassette

import (
	"fmt"
	"slices"
	"strings"

	"dshkit/core/change"
)

// ShortDiff gives the lines in which two stored texts differ, cut to what fits in a report.
func ShortDiff(a, b string) string {
	if strings.HasSuffix(a, "\n") == strings.HasSuffix(b, "\n") || a == "" || b == "" {
		a, b = endLine(a), endLine(b)
	}
	lines := change.Unified(change.Diff([]byte(a), []byte(b)))
	return shorten(fromFirstDifference(slices.DeleteFunc(lines, func(line string) bool { return line[0] == ' ' || line[0] == '@' })))
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// fromFirstDifference drops the common start of one long line and its replacement, which would be all that is shown.
func fromFirstDifference(lines []string) []string {
	const lead = 40
	if len(lines) != 2 {
		return lines
	}
	common := 1
	for common < min(len(lines[0]), len(lines[1])) && lines[0][common] == lines[1][common] {
		common++
	}
	if common > maxDiffWidth-lead {
		for i, line := range lines {
			lines[i] = line[:1] + "…" + strings.ToValidUTF8(line[common-lead:], "")
		}
	}
	return lines
}

const (
	maxDiffLines = 12
	maxDiffWidth = 200
)

// shorten keeps a diff to what fits in a test report.
func shorten(lines []string) string {
	if len(lines) > maxDiffLines {
		lines = append(lines[:maxDiffLines:maxDiffLines], fmt.Sprintf("… and %d more lines", len(lines)-maxDiffLines))
	}
	for i, line := range lines {
		if len(line) > maxDiffWidth {
			lines[i] = strings.ToValidUTF8(line[:maxDiffWidth], "") + "…"
		}
	}
	return strings.Join(lines, "\n")
}
