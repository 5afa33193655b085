package commands

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"dshkit/core"
)

const maxTaskBytes = 16 << 20

func (p *runPlan) readInput(ctx context.Context, in *invocation, turn turn) (err error) {
	spec := &p.task.Spec
	if in.flags.IsSet("schema") {
		if spec.Proof.Schema, err = readSchema(ctx, in); err != nil {
			return err
		}
	}
	if spec.Prompt = turn.prompt; spec.Prompt == "" {
		spec.Prompt, err = p.readPrompt(ctx, in, turn)
	}
	if err == nil {
		spec.Attachments, err = readAttachments(ctx, in)
	}
	if err == nil {
		err = p.attachDiff(ctx, in)
	}
	return err
}

// readTask never waits for a stdin that it was not asked to read.
func readTask(ctx context.Context, in *invocation, optional bool) (string, error) {
	words := slices.Concat(in.operands, in.rest)
	task := strings.Join(words, " ")
	switch attached := slices.Contains(in.flags.StringSlice("attach"), "-"); {
	case attached && slices.Contains(in.operands, "-"):
		return "", in.command.usageError("stdin cannot be both the task and an attachment")
	case attached:
	case task == "-" || (len(words) == 0 && !isTerminal(in.env.Stdin)):
		var err error
		if task, err = in.readText(ctx, "the task", "-", maxTaskBytes); err != nil {
			return "", err
		}
	case slices.Contains(in.operands, "-"):
		return "", in.command.usageError("- reads the task from stdin, so it cannot go with other words")
	case len(words) > 0 && isPipe(in.env.Stdin):
		in.hint("stdin was not read, because the task is an operand")
	}
	if strings.TrimSpace(task) != "" {
		return task, nil
	}
	if !optional {
		return "", core.Errorf(core.Usage, "there is no task").WithHint(`give one as in: dshkit run "fix the failing test"`)
	}
	return "", nil // the cassette has one
}

func isPipe(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0)
}
