package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/doctor"
)

type doctorReport struct{ doctor.Report }

const (
	findingIndent = 23 // past a check's status and id
	findingsShown = 5  // of one check, unless they are dangers
)

func (r doctorReport) writeText(out *stream) {
	for _, result := range r.Results() {
		writeResult(out, result)
	}
	out.printf("%s", paintVerdict(r.Verdict))
	writeWrapped(out, len(r.Verdict), ": "+r.summary())
	if fix, ok := r.onlySkipped(); ok {
		writeWrapped(out, 0, "No fault was found, but some checks could not be made: "+fix+".")
	}
}

// onlySkipped reports whether skipped checks alone keep the verdict from ok, and gives the fix of the first.
func (r doctorReport) onlySkipped() (fix string, ok bool) {
	for _, result := range r.Results() {
		for _, check := range result.Checks {
			if check.Status == doctor.Skip {
				fix = cmp.Or(fix, check.Fix)
			} else if check.Status != doctor.OK && !check.Advice() {
				return "", false
			}
		}
	}
	return fix, fix != ""
}

func (r doctorReport) summary() string {
	var counts []string
	for _, verdict := range []doctor.Status{doctor.Danger, doctor.Warn, doctor.OK} {
		others := slices.DeleteFunc(slices.Clone(r.Plugins), func(p doctor.Result) bool { return p.Verdict != verdict })
		if len(others) > 0 && len(r.Plugins) > 1 {
			counts = append(counts, fmt.Sprintf("%d %s", len(others), verdict))
		}
	}
	text := counted(len(r.Plugins), "plugin")
	if len(counts) > 0 {
		text += " (" + strings.Join(counts, ", ") + ")"
	}
	if r.Host.Version == nil {
		return text + " checked with no dsh version"
	}
	return text + " checked for dsh " + *r.Host.Version
}

// writeResult takes one line for a plugin with nothing to say.
func writeResult(out *stream, result doctor.Result) {
	title := strings.TrimSpace(cmp.Or(result.Name, result.Target) + " " + result.Version)
	if result.Name != "" && !strings.HasPrefix(result.Target, result.Name) {
		title += "  (" + result.Target + ")"
	}
	out.printf("%-6s %s\n", paintVerdict(result.Verdict), paint(clip(core.OneLine(title), out.width()-7), color.Bold))
	for _, status := range []doctor.Status{doctor.Danger, doctor.Warn, doctor.Skip} {
		for _, check := range result.Checks {
			if check.Status == status && !check.Advice() {
				writeCheck(out, check)
			}
		}
	}
	for _, check := range result.Checks {
		if check.Advice() {
			writeCheck(out, check)
		}
	}
	if slices.ContainsFunc(result.Checks, func(check doctor.Check) bool { return check.Status != doctor.OK }) {
		out.printf("\n")
	}
}

func writeCheck(out *stream, check doctor.Check) {
	shown := check.Findings
	for len(shown) > findingsShown && shown[len(shown)-1].Status != doctor.Danger {
		shown = shown[:len(shown)-1]
	}
	for i, finding := range shown {
		label := paintVerdict(finding.Status)
		if check.Advice() {
			label = paint("advice", color.Faint)
		}
		out.printf("  %-6s %-13s ", label, check.ID)
		writeWrapped(out, findingIndent, placeOf(finding)+finding.Message)
		if i+1 == len(shown) || shown[i+1].Fix != finding.Fix {
			writeFix(out, findingIndent, finding.Fix)
		}
	}
	if hidden := len(check.Findings) - len(shown); hidden > 0 {
		out.printf("%*sand %d more, which --json lists\n", findingIndent, "", hidden)
	}
}

func writeFix(out *stream, indent int, fix string) {
	const label = "fix: "
	if fix != "" {
		out.printf("%*s%s", indent, "", paint(label, color.FgCyan))
		writeWrapped(out, indent+len(label), fix)
	}
}

func placeOf(finding doctor.Finding) string {
	switch {
	case finding.Line > 0:
		return fmt.Sprintf("%s:%d: ", finding.File, finding.Line)
	case finding.File != "":
		return finding.File + ": "
	}
	return ""
}

func paintVerdict(status doctor.Status) painted {
	colors := map[doctor.Status]color.Attribute{
		doctor.OK: color.FgGreen, doctor.Skip: color.Faint, doctor.Warn: color.FgYellow, doctor.Danger: color.FgRed,
	}
	return paint(status, colors[status])
}

// writeWrapped ends a line that has reached column indent.
func writeWrapped(out *stream, indent int, text string) {
	out.printf("%s\n", wrap(core.Printable(text), indent, out.width()))
}
