package commands

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/fatih/color"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/billing"
)

type suiteReport struct {
	Passed     int                `json:"passed"`
	Failed     int                `json:"failed"`
	Updated    int                `json:"updated"`
	Skipped    int                `json:"skipped"`
	DurationMs int64              `json:"durationMs"`
	Cost       *core.Money        `json:"cost"`
	Cassettes  []cassette.Outcome `json:"cassettes"`
}

func newSuiteReport(in *invocation, outcomes []cassette.Outcome, took time.Duration) *suiteReport {
	found := &suiteReport{Cassettes: outcomes, DurationMs: took.Milliseconds()}
	counts := map[cassette.Verdict]*int{
		cassette.Passed: &found.Passed, cassette.Failed: &found.Failed, cassette.Updated: &found.Updated, cassette.Skipped: &found.Skipped,
	}
	for i, outcome := range outcomes {
		outcomes[i].Path = pathWithin(in.dir, outcome.Path)
		*counts[outcome.Status]++
	}
	return found
}

// pathWithin makes an absolute path relative to dir, if it lies there.
func pathWithin(dir, path string) string {
	if within, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(within) {
		return filepath.ToSlash(within)
	}
	return path
}

func (r *suiteReport) totals() string {
	totals := fmt.Sprintf("%d passed, %d failed", r.Passed, r.Failed)
	if r.Updated > 0 {
		totals += fmt.Sprintf(", %d updated", r.Updated)
	}
	if r.Skipped > 0 {
		totals += fmt.Sprintf(", %d skipped", r.Skipped)
	}
	return totals
}

func (r *suiteReport) writeText(out *stream) {
	saved := 0
	for _, outcome := range r.Cassettes {
		if outcome.Transcript != nil {
			writeTranscript(out, outcome.Transcript)
		}
		writeOutcome(out, outcome)
		if outcome.TokensSaved != nil {
			saved += int(*outcome.TokensSaved)
		}
	}
	out.printf("\n%s in %s", r.totals(), time.Duration(r.DurationMs)*time.Millisecond)
	if saved > 0 {
		out.printf("; %s saved", counted(saved, "token"))
	}
	if r.Cost != nil && !r.Cost.Amount.IsZero() {
		out.printf("; %s %s spent", billing.Rounded(r.Cost.Amount), r.Cost.Currency)
	}
	out.printf("\n")
}

func writeOutcome(out *stream, outcome cassette.Outcome) {
	const indent = "     "
	facts := counted(outcome.Steps, "step")
	if outcome.LiveCalls > 0 {
		facts += ", " + counted(outcome.LiveCalls, "live call")
	}
	switch faint := paint("("+facts+")", color.Faint); outcome.Status {
	case cassette.Passed:
		out.printf("%s %s %s\n", paint("PASS", color.FgGreen, color.Bold), outcome.Path, faint)
	case cassette.Updated:
		out.printf("%s %s %s\n", paint("UPDATED", color.FgCyan, color.Bold), outcome.Path, faint)
	case cassette.Skipped:
		out.printf("%s %s\n", paint("SKIP", color.FgYellow, color.Bold), outcome.Path)
	case cassette.Failed:
		out.printf("%s %s\n", paint("FAIL", color.FgRed, color.Bold), outcome.Path)
	}
	for _, finding := range findingsOf(outcome) {
		out.printf("%s%s\n", indent, finding.message)
		writeDiff(out, indent, strings.Split(finding.diff, "\n"))
	}
	if len(outcome.DriftedFiles) > 0 {
		out.printf("%schanged since the recording, and set back for the test: %s\n", indent, strings.Join(outcome.DriftedFiles, ", "))
	}
	for _, note := range outcome.Notes {
		out.printf("%s\n", paint(indented(note, indent), color.Faint))
	}
}

// An outcomeFinding is one thing that was wrong with a cassette, or different.
type outcomeFinding struct{ message, diff string }

func findingsOf(outcome cassette.Outcome) []outcomeFinding {
	var findings []outcomeFinding
	diverged := outcome.Divergence
	if diverged != nil {
		findings = append(findings, outcomeFinding{diverged.Error(), diverged.Diff})
	}
	for _, drift := range outcome.Drift {
		if diverged == nil || drift != *diverged {
			findings = append(findings, outcomeFinding{"drift at " + drift.Error(), drift.Diff})
		}
	}
	if failure := outcome.Error; failure != nil && (diverged == nil || failure.Code != core.Diverged) {
		findings = append(findings, outcomeFinding{message: failure.Message})
	}
	return findings
}

// findingsText is for the reports that other programs show.
func findingsText(outcome cassette.Outcome) string {
	var text []string
	for _, finding := range findingsOf(outcome) {
		text = append(text, strings.TrimSuffix(finding.message+"\n"+finding.diff, "\n"))
	}
	return strings.Join(text, "\n")
}
