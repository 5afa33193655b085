package commands

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/session"
	"dshkit/core/tree"
)

// reviewCommand is `review show` unless a subcommand is named.
func reviewCommand() *command {
	show := reviewShowCommand()
	return &command{
		name:     "review",
		summary:  "See, accept or undo what a run changed",
		operands: show.operands, description: show.description, examples: show.examples, flags: show.flags,
		subcommands: []*command{
			show,
			reviewListCommand(),
			reviewUndoCommand(),
			reviewAcceptCommand(),
			reviewRejectCommand(),
			reviewCaptureCommand(),
		},
		run: show.run,
	}
}

// storeOf opens the store, having dealt with what killed processes left in it.
func storeOf(in *invocation) (*change.Store, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	store := change.NewStore(settings.Home).With(in.env.Vars)
	store.Recover(in.ctx)
	store.SweepCopies(in.ctx)
	store.PruneIfDue(in.ctx, in.retention(settings), 0)
	return store, nil
}

func (in *invocation) retention(settings core.Settings) change.Retention {
	warn := func(message string) { in.warn("%s", message) }
	return change.Retention{MaxAge: settings.ChangesMaxAge, MaxBytes: settings.ChangesMaxSize, Warn: warn}
}

// findChanges resolves CHANGE: an id, a session or SESSION@TURN, whose changes come oldest first,
// or "" for the newest here. Finding none is core.NotFound.
func findChanges(in *invocation, store *change.Store, name string) (found []*change.Stored, err error) {
	defer func() {
		if len(found) > 0 && !strings.HasPrefix(in.dir+string(filepath.Separator), found[0].Summary().Dir+string(filepath.Separator)) {
			in.hint("this change was made in %s, not in this folder", found[0].Summary().Dir)
		}
	}()
	if name == "" {
		all, err := store.List("")
		here := change.Nearest(all, in.dir)
		if err == nil && len(here) == 0 {
			err = core.Errorf(core.NotFound, "no change is recorded in %s", in.dir).WithHint("`dshkit review list --all` lists those of every folder")
		}
		return here[:min(len(here), 1)], err
	}
	stored, err := store.Find(name)
	if err == nil {
		return []*change.Stored{stored}, nil
	} else if !core.HasCode(err, core.NotFound) {
		return nil, err
	}
	return changesOfSession(in, store, name)
}

// cutTurn splits SESSION@TURN, unless a file has that name. The turn is 0 if there is none.
func cutTurn(in *invocation, name string) (session string, turn int) {
	at := strings.LastIndexByte(name, '@')
	turn, err := strconv.Atoi(name[at+1:])
	if _, absent := os.Lstat(in.path(name)); at < 1 || err != nil || turn < 1 || absent == nil {
		return name, 0
	}
	return name[:at], turn
}

func changesOfSession(in *invocation, store *change.Store, name string) ([]*change.Stored, error) {
	log, turn := cutTurn(in, name)
	id, err := sessionIDOf(in, log)
	known := err == nil
	if core.HasCode(err, core.NotFound) {
		id = log // its log may have been removed
	} else if err != nil {
		return nil, err
	}
	all, err := store.List("")
	all = slices.DeleteFunc(all, func(stored *change.Stored) bool {
		of := stored.Summary()
		return of.SessionID == nil || *of.SessionID != id || turn > 0 && *of.Turn != turn
	})
	if slices.Reverse(all); err != nil || len(all) > 0 {
		return all, err
	}
	if known {
		return nil, core.Errorf(core.NotFound, "no change is recorded for session %s, and a log holds no copies of files to undo or accept from", id+name[len(log):]).
			WithHint("`dshkit review %s` shows what its log says; to be able to undo dsh's work, run it under `dshkit review capture`", name)
	}
	return nil, core.Errorf(core.NotFound, "there is no change or session %s", name).WithHint("`dshkit review list --all` lists the changes that are kept")
}

func sessionIDOf(in *invocation, name string) (string, error) {
	settings, err := in.settings()
	if err != nil {
		return "", err
	}
	path, err := homesOf(settings).Find(name, in.dir)
	if err != nil {
		return "", err
	}
	log, err := session.Open(path)
	if err != nil {
		return "", err
	}
	defer log.Close()
	return log.Header.ID, nil
}

// changeOperand gives the CHANGE of a command line, or "" if there is none.
func changeOperand(in *invocation) (string, error) {
	switch operands := slices.Concat(in.operands, in.rest); {
	case len(operands) == 0:
		return "", nil
	case len(operands) > 1:
		return "", in.command.usageError("name one change at most; files go after --file")
	case operands[0] == "": // as from an unset variable, which must not mean the newest
		return "", in.command.usageError("the name of the change is empty")
	default:
		return operands[0], nil
	}
}

func selectionFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "file", Usage: "only the file or folder at `PATH`; can be repeated"},
		&cli.StringSliceFlag{Name: "hunk", Usage: "only the hunk with this `ID`; can be repeated"},
	}
}

// selectionOf reads --file and --hunk for a change that was made in workspace. A path starts in
// the present folder, as in git. One that does not lead into the workspace is as the change names it.
func selectionOf(in *invocation, workspace string) change.Selection {
	selection := change.Selection{Hunks: in.flags.StringSlice("hunk")}
	for _, path := range in.flags.StringSlice("file") {
		if path != "" { // which must not become "."
			path = filepath.ToSlash(nameIn(workspace, in.path(path), filepath.Clean(path)))
		}
		selection.Files = append(selection.Files, path)
	}
	return selection
}

// nameIn follows links only to find the workspace, since those inside it may be what changed.
func nameIn(workspace, abs, otherwise string) string {
	for _, spelling := range []string{abs, filepath.Join(tree.Resolve(filepath.Dir(abs)), filepath.Base(abs))} {
		if rel, err := filepath.Rel(workspace, spelling); err == nil && filepath.IsLocal(rel) {
			return rel
		}
	}
	return otherwise
}

func writeStatuses(out *stream, files []change.File) {
	for _, file := range files {
		out.printf("%-8s  %s\n", file.Status, core.OneLine(file.Path))
	}
}
