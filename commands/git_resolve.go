package commands

import (
	"strconv"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/git/conflict"
)

func gitResolveCommand() *command {
	return &command{
		name:     "resolve",
		operands: "PATH",
		summary:  "Settle a conflict, or one block of it, and stage the file when none is left",
		description: `--take ours, theirs or both settles each block, and keeps what merged cleanly. With no choice, the
			file is staged as you left it, unless it still has conflict markers. dshkit review undo brings back what
			is overwritten.`,
		examples: []string{
			`dshkit git resolve logo.png --take theirs`,
			`dshkit git resolve src/a.go --block 2 --take both --token 5be1a09c3f77d0c41e28`,
			`dshkit git resolve src/a.go --from merged.go`,
		},
		flags: []cli.Flag{
			oneOf(cli.StringFlag{Name: "take", Usage: "take `SIDE`: ours, theirs, both or delete"}, conflict.Ours, conflict.Theirs, conflict.Both, conflict.Delete),
			&cli.StringFlag{Name: "from", Usage: "take the content of `FILE`, or of stdin for -"},
			&cli.StringFlag{Name: "block", Usage: "replace only block `N`, or with all, each block"},
			&cli.BoolFlag{Name: "whole", Usage: "take all of ours or theirs, and drop what merged cleanly from the other"},
			&cli.StringFlag{Name: "token", Usage: "refuse unless the conflict still has `TOKEN`"},
		},
		run: resolveConflict,
	}
}

type resolveReport struct {
	conflict.Resolution
	Remaining []string `json:"remaining"` // the files that are still in conflict
	underWay
}

func resolveConflict(in *invocation) (report, error) {
	if len(in.operands)+len(in.rest) != 1 {
		return nil, in.command.usageError("name one file to resolve")
	}
	choice, err := choiceOf(in)
	if err != nil {
		return nil, err
	}
	repo, paths, err := repoAndPaths(in)
	if err != nil {
		return nil, err
	}
	store, err := storeOf(in)
	if err != nil {
		return nil, err
	}
	options := change.TrackOptions{Vars: in.env.Vars, Origin: change.Origin{Command: []string{"dshkit", "git", "resolve", paths[0]}}}
	done, err := conflict.Resolve(in.ctx, repo, store, options, paths[0], choice)
	if done == nil {
		return nil, err
	}
	for _, note := range done.Notes {
		in.warn("%s", note)
	}
	if done.Change != nil {
		in.hint("`dshkit review undo %s` brings back the file as it was", done.Change.ID)
	}
	remaining, listErr := conflict.Paths(in.ctx, repo)
	if err == nil {
		err = listErr
	}
	return resolveReport{*done, remaining, underWayIn(repo)}, err
}

func choiceOf(in *invocation) (choice conflict.Choice, err error) {
	choice.Take, choice.Token = conflict.Take(in.flags.String("take")), in.flags.String("token")
	choice.Whole = in.flags.Bool("whole")
	takes, given := in.flags.IsSet("take"), in.flags.IsSet("from")
	if block := in.flags.String("block"); block == "all" {
		choice.Block = conflict.EveryBlock
	} else if choice.Block, _ = strconv.Atoi(block); choice.Block < 1 && in.flags.IsSet("block") {
		return choice, in.command.usageError("--block must be a number from 1, or all")
	}
	switch {
	case takes && given:
		err = in.command.usageError("--take cannot go with --from")
	case choice.Block != 0 && (choice.Take == conflict.Delete || !takes && !given):
		err = in.command.usageError("--block needs --from, or --take ours, theirs or both")
	case choice.Whole && (choice.Block != 0 || choice.Take != conflict.Ours && choice.Take != conflict.Theirs):
		err = in.command.usageError("--whole needs --take ours or theirs, and no --block")
	case given:
		choice.Take = conflict.Given
		choice.Content, err = in.read(in.ctx, "the resolution", in.flags.String("from"), change.MaxFileSize)
	}
	return choice, err
}

func (r resolveReport) writeText(out *stream) {
	switch {
	case r.Staged:
		out.printf("Resolved and staged %s. In conflict: %s.\n", core.OneLine(r.Path), counted(len(r.Remaining), "file"))
	case r.Token != nil:
		out.printf("%s has %s left; token %s\n", core.OneLine(r.Path), counted(len(r.Blocks), "block"), *r.Token)
		writeBlocks(out, r.Blocks)
	}
	if len(r.Remaining) == 0 {
		r.underWay.writeText(out)
	}
}
