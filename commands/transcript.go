package commands

import (
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/cassette"
)

func writeTranscript(out *stream, told *cassette.Transcript) {
	const indent = "    "
	columns := out.width() - len(indent)
	if told.Note != "" {
		out.printf("%s\n", paint(told.Note, color.Faint))
	}
	out.printf("%s %s\n\n", paint("Task:", color.Bold), strings.TrimSpace(told.Task))
	for _, step := range told.Steps {
		margin := laneMargin(step.Lane)
		if len(step.Calls) == 0 {
			out.printf("%s%3d %s\n", margin, paint(step.Step, color.Faint), strings.TrimSpace(indented(step.Text, margin+indent)))
		}
		for _, call := range step.Calls {
			out.printf("%s%3d %s\n", margin, paint(step.Step, color.Faint), paint(clip(call.Call, columns-len(margin)), color.FgCyan))
			for _, line := range gist(call) {
				out.printf("%s%s\n", margin+indent, paint(clip(line, columns-len(margin)), color.Faint))
			}
		}
	}
	if told.Error != nil {
		out.printf("%s%s\n", indent, paint("stopped: "+told.Error.Message, color.FgYellow))
	}
	if told.EffectsUnknown() {
		out.printf("\n%s\n", paint("What this run did to files is unknown.", color.Faint))
	}
	for _, file := range told.Files {
		out.printf("\n%s (%s, %s)\n", paint(file.Path, color.Bold), file.Status, extent(file))
		writeDiff(out, "", file.Diff)
	}
	out.printf("\n")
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
	const most = 4
	lines := strings.Split(strings.TrimSpace(call.Result), "\n")
	switch {
	case call.NotRun:
		return []string{"(not run)"}
	case call.IsError:
		return lines[:1]
	case strings.HasPrefix(call.Call, "bash"):
		return lines[max(0, len(lines)-most):]
	}
	return nil
}
