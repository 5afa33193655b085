package commands

import (
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/cassette"
	"dshkit/core/agent"
)

func writeTranscript(out *stream, shown *cassette.Transcript) {
	if shown.Note != "" {
		out.printf("%s\n", paint(shown.Note, color.Faint))
	}
	out.printf("%s %s\n", paint("Task:", color.Bold), strings.TrimSpace(shown.Task))
	for _, option := range shown.Options {
		out.printf("      %s\n", paint(clip(strings.Join(strings.Fields(option), " "), out.width()-len("Task: ")), color.Faint))
	}
	out.printf("\n")
	writeChecks(out, shown.Checks)
	for _, step := range shown.Steps {
		writeStep(out, step)
	}
	if shown.Error != nil {
		out.printf("%s%s\n", stepIndent, paint("stopped: "+shown.Error.Message, color.FgYellow))
	}
	if shown.EffectsUnknown() {
		out.printf("\n%s\n", paint("What this run did to files is unknown.", color.Faint))
	}
	for _, file := range shown.Files {
		out.printf("\n%s (%s, %s)\n", paint(file.Path, color.Bold), file.Status, extent(file))
		writeDiff(out, "", file.Diff)
	}
	out.printf("\n")
}

// stepIndent is as wide as a step's number.
const stepIndent = "    "

func writeStep(out *stream, step cassette.TranscriptStep) {
	margin := laneMargin(step.Lane)
	if len(step.Calls) == 0 {
		out.printf("%s%3d %s\n", margin, paint(step.Step, color.Faint), strings.TrimPrefix(indented(strings.TrimSpace(step.Text), margin+stepIndent), margin+stepIndent))
	}
	for _, call := range step.Calls {
		out.printf("%s%3d %s\n", margin, paint(step.Step, color.Faint), paint(clip(call.Call, out.width()-len(margin+stepIndent)), color.FgCyan))
		writeDetails(out, margin, gist(call), color.Faint)
		for _, reason := range call.Denied {
			writeDetails(out, margin, strings.Split("denied: "+strings.TrimSpace(reason), "\n"), color.FgYellow)
		}
	}
	writeChecks(out, step.Checks)
}

func writeChecks(out *stream, checks []cassette.TranscriptCheck) {
	for _, check := range checks {
		if check.Name == string(agent.Protect) && !check.IsError {
			continue
		}
		writeDetails(out, "", []string{check.Check}, color.FgCyan)
		if check.IsError {
			writeDetails(out, "", lastLines(check.Result), color.Faint)
			writeDetails(out, "", []string{check.Outcome()}, color.FgYellow)
		} else {
			writeDetails(out, "", []string{check.Outcome()}, color.FgGreen)
		}
	}
}

func writeDetails(out *stream, margin string, lines []string, style color.Attribute) {
	for _, line := range lines {
		out.printf("%s%s\n", margin+stepIndent, paint(clip(line, out.width()-len(margin+stepIndent)), style))
	}
}

// laneMargin sets off the lines of a subagent.
func laneMargin(lane string) string {
	if lane == "" {
		return ""
	}
	return strings.Repeat("    ", 1+strings.Count(lane, "/")) + "[" + lane + "] "
}

func extent(file cassette.TranscriptFile) string {
	switch {
	case file.Omitted != "":
		return "content left out: " + string(file.Omitted)
	case file.Binary:
		return "binary"
	}
	return fmt.Sprintf("+%d -%d", file.Added, file.Removed)
}

// gist is what is worth showing of a result: an error, or how a command's output ends.
func gist(call cassette.TranscriptCall) []string {
	switch {
	case call.NotRun:
		return []string{"(not run)"}
	case call.IsError && len(call.Denied) > 0: // the reason says it
		return nil
	case call.IsError:
		first, _, _ := strings.Cut(strings.TrimSpace(call.Result), "\n")
		return []string{first}
	case call.Name == "bash":
		return lastLines(call.Result)
	}
	return nil
}

func lastLines(output string) []string {
	const most = 4
	if output = strings.TrimSpace(output); output == "" {
		return nil
	}
	lines := strings.Split(output, "\n")
	return lines[max(0, len(lines)-most):]
}
