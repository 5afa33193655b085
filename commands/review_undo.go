package commands

import (
	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core/change"
)

func reviewUndoCommand() *command {
	return &command{
		name:     "undo",
		operands: "[CHANGE]",
		summary:  "Take back a change, or some of its files or hunks",
		description: `CHANGE is an id, a session (all its turns), or by default the newest change here. An undo is
			itself a change, so undoing it is redo.

			Every file is checked first. If one has changed since, or a run is working there, nothing is touched.`,
		examples: []string{
			`dshkit review undo`,
			`dshkit review undo c6d57391 --file src/a.go --hunk 5be1a09c3f`,
		},
		flags: append(selectionFlags(), &cli.BoolFlag{Name: "force", Usage: "also undo files that may hold the work of a parallel run"}),
		run:   undoChange,
	}
}

// undoReport is the change that the undo made.
type undoReport struct {
	change.Change
	Undoes []string `json:"undoes"`
}

func undoChange(in *invocation) (report, error) {
	name, err := changeOperand(in)
	if err != nil {
		return nil, err
	}
	store, err := storeOf(in)
	if err != nil {
		return nil, err
	}
	changes, err := findChanges(in, store, name)
	if err != nil {
		return nil, err
	}
	selection := selectionOf(in, changes[0].Summary().Dir)
	selection.Force = in.flags.Bool("force")
	made, err := store.Undo(in.ctx, changes, selection)
	if err != nil {
		return nil, err
	}
	found := undoReport{Change: *made}
	if stored, err := store.Find(made.ID); err == nil {
		found.Undoes = stored.Summary().Undoes
	}
	for _, note := range made.Notes {
		in.warn("%s", note)
	}
	return found, nil
}

func (u undoReport) writeText(out *stream) {
	writeStatuses(out, u.Files)
	out.printf("%s %s; `dshkit review undo %s` brings it back\n", paint("undone:", color.Bold), describeFiles(u.Files), u.ID)
}
