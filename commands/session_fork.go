package commands

import (
	"slices"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/session"
)

func sessionForkCommand() *command {
	return &command{
		name:     "fork",
		operands: "SESSION",
		summary:  "Start a new session from an earlier turn",
		description: `The new session holds the conversation as it stood after turn N. The original is not touched.

			--restore also undoes what the later turns did to the files. If any of that cannot be undone,
			no file changes and no session is made.`,
		examples: []string{
			`dshkit session fork last --turn 2 --restore`,
			`dshkit run --resume "$(dshkit session fork 4c41 --turn 1 --jq .id)" "try another way"`,
		},
		flags: []cli.Flag{
			&cli.IntFlag{Name: "turn", Usage: "keep the turns up to and including `N`"},
			&cli.BoolFlag{Name: "restore", Usage: "also undo the changes of the later turns"},
		},
		run: forkSession,
	}
}

type forkReport struct {
	session.Forked
	Restored *change.Change `json:"restored"` // the change that the undo made
}

func forkSession(in *invocation) (report, error) {
	turn := in.flags.Int("turn")
	if turn < 1 {
		return nil, in.command.usageError("give --turn the last turn to keep, counted from 1")
	}
	homes, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	var restored *change.Change
	forked, err := homes.Fork(path, turn, in.dir, func(newLog string) (err error) {
		if err = copyGuards(homes.Own, path, newLog); err == nil && in.flags.Bool("restore") {
			restored, err = undoTurnsAfter(in, path, turn)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	in.hint("continue it with `dshkit run --resume %s`", forked.ID)
	return forkReport{*forked, restored}, nil
}

// undoTurnsAfter returns nil if those turns left nothing to undo.
func undoTurnsAfter(in *invocation, path string, turn int) (*change.Change, error) {
	log, err := session.ReadTurns(path)
	if err != nil {
		return nil, err
	}
	store, err := storeOf(in)
	if err != nil {
		return nil, err
	}
	all, err := store.List("")
	if err != nil {
		return nil, err
	}
	var applied []*change.Stored
	firstRecorded := len(log.Turns) + 1
	for _, stored := range all {
		made := stored.Summary()
		if made.SessionID == nil || *made.SessionID != log.Header.ID || made.Turn == nil {
			continue
		}
		if firstRecorded = min(firstRecorded, *made.Turn); *made.Turn > turn && made.State == change.Applied {
			applied = append(applied, stored)
		}
	}
	for _, later := range log.Turns[turn:] {
		// Changes are pruned oldest first, so none is gone after the first that is there.
		if err := checkRestorable(in, log.Header.ID, later, later.Number < firstRecorded); err != nil {
			return nil, err
		}
	}
	if len(applied) == 0 {
		return nil, nil
	}
	made, err := store.Undo(in.ctx, applied, change.Selection{})
	if err != nil {
		cause := core.AsError(err)
		return nil, cause.WithHint("no file was changed and no session was made; fork without --restore, and undo what you want with `dshkit review undo`")
	}
	for _, note := range made.Notes {
		in.warn("%s", note)
	}
	return made, nil
}

// checkRestorable fails for a turn whose changes the store does not have.
func checkRestorable(in *invocation, id string, turn *session.Turn, perhapsPruned bool) error {
	used := func(tools ...string) bool {
		return slices.ContainsFunc(turn.Steps, func(step *session.Step) bool {
			return slices.ContainsFunc(step.Results, func(r *session.Result) bool { return r != nil && !r.IsError && slices.Contains(tools, r.Call.Name) })
		})
	}
	var why string
	switch {
	case len(turn.Steps) == 0:
		return nil
	case !turn.ByDshkit:
		why = "dsh ran it, and dsh saves no earlier versions of files"
	case turn.Inherited:
		why = "it is inherited, and its changes belong to the session that ran it"
	case perhapsPruned && used("write", "edit"):
		why = "it wrote files, and no change of it is kept"
	default:
		if perhapsPruned && !turn.ReadOnly && used("bash") {
			in.warn("turn %d ran commands and has no recorded change: it changed nothing, or its change was pruned", turn.Number)
		}
		return nil
	}
	return core.Errorf(core.Rejected, "cannot restore the files from before turn %d: %s", turn.Number, why).
		WithHint("fork without --restore; `dshkit review %s@%d` shows what the turn changed", id, turn.Number)
}

func (f forkReport) writeText(out *stream) {
	if f.Restored != nil {
		writeStatuses(out, f.Restored.Files)
		out.printf("%s %s; `dshkit review undo %s` brings it back\n", paint("undone:", color.Bold), describeFiles(f.Restored.Files), f.Restored.ID)
	}
	out.printf("%s %s, from %s after turn %d\n", paint("forked:", color.Bold), f.ID, f.From, f.Turn)
}
