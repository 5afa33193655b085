package commands

import (
	"io"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/tree"
)

// claimOutputs checks the files that the run will write, and sets them apart from its work.
func (p *runPlan) claimOutputs(in *invocation) error {
	var claimed []string
	for _, flag := range []string{"output", "record", "replay"} {
		if !in.flags.IsSet(flag) {
			continue
		}
		path := tree.Resolve(in.path(in.flags.String(flag)))
		if slices.Contains(claimed, path) {
			return in.command.usageError("--output and --%s name the same file", flag)
		}
		// Replacing that file would lose what is printed. A device such as /dev/stderr is written in place.
		if slices.Contains(p.task.Outputs, path) && !strings.HasPrefix(in.flags.String(flag), "/dev/") {
			return in.command.usageError("--%s names the file that stdout or stderr goes to", flag)
		}
		if claimed = append(claimed, path); flag != "replay" {
			if _, err := in.outputPath(in.flags.String(flag)); err != nil {
				return err
			}
		}
	}
	p.task.Outputs = append(p.task.Outputs, claimed...)
	return nil
}

// saveAnswer leaves the file alone if the model was not asked.
func (p *runPlan) saveAnswer(result agent.Result) error {
	text := answerText(result)
	if p.output == "" || text == "" {
		return nil
	}
	return core.WriteOutput(p.output, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// answerText is what a run that succeeded prints and saves.
func answerText(result agent.Result) string {
	switch {
	case result.Output != nil:
		return string(result.Output) + "\n"
	case result.Verify != nil && result.Steps == 0:
		return ""
	}
	return withFinalNewline(*result.Answer)
}
