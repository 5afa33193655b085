package commands

import (
	"slices"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git/proposal"
	"dshkit/git/rewind"
)

func gitUndoCommand() *command {
	return &command{
		name:     "undo",
		operands: "[ID]",
		summary:  "Put refs, stashes, the index and files back as they were before an execution",
		description: `ID is a proposal that was executed, by default the newest here that is not undone.

			If anything that the undo would overwrite has changed since, nothing is touched. Other later
			work stays. A push cannot be taken back.`,
		examples: []string{`dshkit git undo`, `dshkit git undo g-k3vq7xw2m4ab --json`},
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Usage: "if the execution was killed, take back everything since it started"},
		},
		run: undoExecution,
	}
}

type gitUndoReport struct{ rewind.Undone }

func undoExecution(in *invocation) (report, error) {
	operands := slices.Concat(in.operands, in.rest)
	if len(operands) > 1 {
		return nil, in.command.usageError("name one execution at most")
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	repo, err := repoOf(in)
	if err != nil {
		return nil, err
	}
	store := proposal.Store{Home: settings.Home}
	unlock, err := store.Lock(in.ctx, repo)
	if err != nil {
		return nil, err
	}
	defer unlock()
	id, err := executionToUndo(store, repo, operands)
	if err != nil {
		return nil, err
	}
	var undone rewind.Undone
	err = change.NewStore(settings.Home).WhileIdle(in.ctx, repo.Root, func() (err error) {
		if in.flags.Bool("force") {
			err = rewind.SealKilled(in.ctx, repo, settings.Home, id)
		}
		if err == nil {
			undone, err = rewind.Undo(in.ctx, repo, settings.Home, id)
		}
		return err
	})
	if core.HasCode(err, core.AlreadyRun) {
		_ = store.MarkUndone(id) // in case the undo was killed just before this
	}
	if err != nil {
		return nil, err
	}
	return gitUndoReport{undone}, store.MarkUndone(id)
}

func executionToUndo(store proposal.Store, repo *gitexec.Repo, operands []string) (string, error) {
	find := func() (*proposal.Proposal, error) { return store.LastExecuted(repo) }
	if len(operands) == 1 {
		find = func() (*proposal.Proposal, error) { return store.Find(operands[0]) }
	}
	p, err := find()
	if err != nil {
		return "", err
	}
	if p.ExecutedAt == nil {
		return "", core.Errorf(core.Usage, "%s has not been executed", p.ID).WithHint("a proposal changes nothing until `dshkit git execute` runs it")
	}
	return p.ID, nil
}

func (u gitUndoReport) writeText(out *stream) {
	out.printf("%s %s\n", paint("Undone:", color.Bold), u.ID)
	writeRefMoves(out, u.Refs, u.Stashes)
	writeEffects(out, "setting", u.Settings, "")
	if u.Operation {
		writeEffect(out, "state", "the merge, rebase or the like is as it was before")
	}
	if len(u.Index) > 0 {
		writeEffect(out, "index", counted(len(u.Index), "path"))
	}
	writeFileEffects(out, u.Files)
	if len(u.NotUndone) > 0 {
		out.printf("%s\n", paint("Not undone:", color.Bold, color.FgYellow))
	}
	for _, note := range u.NotUndone {
		out.printf("  %s\n", core.OneLine(note))
	}
}
