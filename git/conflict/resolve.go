package conflict

import (
	"context"
	"fmt"
	"slices"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// Take says what settles a conflict.
type Take string

// What can be taken.
const (
	AsItIs Take = "" // the working file
	Ours   Take = "ours"
	Theirs Take = "theirs"
	Both   Take = "both" // ours first; always block by block
	Delete Take = "delete"
	Given  Take = "given" // Choice.Content
)

// EveryBlock is the Choice.Block that keeps what merged cleanly, and settles all the rest.
const EveryBlock = -1

// Choice is how to resolve a file, or a part of it.
type Choice struct {
	Take    Take
	Block   int  // 0 for the file
	Whole   bool // take the side's file as it stands, without what merged cleanly from the other
	Content []byte
	Token   string // if set, what File.Token must still be
}

// Resolution is where a file stands after a choice.
type Resolution struct {
	Path   string         `json:"path"`
	Staged bool           `json:"staged"`
	Blocks []Block        `json:"blocks"` // those that are left
	Token  *string        `json:"token"`  // for the next choice; nil once staged
	Change *change.Change `json:"change"` // nil if the working file was not written
	Notes  []string       `json:"notes"`  // what was dropped beyond the blocks
}

// Resolve applies a choice to the file at path, from the top of the checkout, and
// stages it if no marker is left. What it overwrites is kept in store, as a change.
func Resolve(ctx context.Context, repo *gitexec.Repo, store *change.Store, options change.TrackOptions, path string, choice Choice) (*Resolution, error) {
	file, err := find(ctx, repo, path, choice.Token)
	if err != nil {
		return nil, err
	}
	if choice.Block, err = file.blocksFor(choice); err != nil {
		return nil, err
	}
	after, err := file.outcome(ctx, repo, choice)
	if err != nil {
		return nil, err
	}
	markers := file.leftovers(file.readable(after))
	if len(markers) > 0 && choice.Block == 0 {
		return nil, markersLeft(path, markers)
	}

	done := &Resolution{Path: path, Notes: file.notesOn(choice)}
	if done.Change, err = write(ctx, store.Track(repo.Root, options), options.Origin, change.Edit{Path: path, Before: file.working, After: after}); err != nil {
		return nil, err
	}
	if len(markers) > 0 {
		file.look(repo.Root)
		if done.Blocks, done.Token = file.Blocks, &file.Token; len(file.Blocks) == 0 {
			return done, markersLeft(path, markers)
		}
		return done, nil
	}
	if err := file.stage(ctx, repo, choice); err != nil {
		return done, core.AsError(err).WithHint("the file is resolved but not staged; remove the cause, then `git add` it")
	}
	done.Staged = true
	return done, nil
}

func find(ctx context.Context, repo *gitexec.Repo, path, token string) (*File, error) {
	if err := change.CheckPath(path); err != nil {
		return nil, err
	}
	files, err := Read(ctx, repo, path)
	switch found := len(files) > 0 && files[0].Path == path; {
	case err != nil:
		return nil, err
	case token != "" && (!found || files[0].Token != token):
		return nil, core.Errorf(core.Stale, "%s has changed since that token was given", path).WithHint("nothing was changed; see `dshkit git conflicts` again")
	case !found:
		return nil, core.Errorf(core.NotFound, "%s is not in conflict", path).WithHint("`dshkit git conflicts` lists what is")
	case files[0].unreadable != nil:
		return nil, core.AsError(files[0].unreadable).WithHint("it cannot be saved for undo; resolve it with git itself")
	}
	return &files[0], nil
}

// readable is textOf, but that it also reads a text which git checks out as UTF-16.
func (f *File) readable(version *change.Version) string {
	if version != nil && f.Ours.isText() && f.Theirs.isText() && change.IsBinary(version.Data) {
		return core.DecodeText(version.Data)
	}
	return textOf(version)
}

func markersLeft(path string, lines []int) error {
	return core.Errorf(core.Rejected, "%s is not resolved: there is a conflict marker at line %d", path, lines[0]).
		WithHint("edit the markers out, or choose with --take")
}

// blocksFor gives the Choice.Block that a choice comes to. Unless it asks for
// the whole side, that is taken only where no edit outside the blocks goes with it.
func (f *File) blocksFor(choice Choice) (int, error) {
	side := f.wholeSide(choice)
	switch {
	case choice.Take == Both && choice.Block == 0:
		return EveryBlock, nil
	case side == nil || choice.Whole:
		return choice.Block, nil
	case len(f.Blocks) > 0:
		// The whole side goes through the user's filters, as a pointer of LFS must.
		if !f.dropsEdits(choice) && f.Ours != nil && f.Theirs != nil && (f.Base == nil || f.Ours.Mode == f.Theirs.Mode) {
			return 0, nil
		}
		return EveryBlock, nil
	case !f.Ours.isText() || !f.Theirs.isText() || f.working == nil:
	case len(f.leftovers(f.readable(f.working))) > 0:
		return 0, core.Errorf(core.Rejected, "%s has conflict markers that cannot be read as blocks", f.Path).
			WithHint("edit them out, or add --whole to replace the file")
	case !f.workingEquals(f.Ours) && !f.workingEquals(f.Theirs):
		return 0, core.Errorf(core.Rejected, "%s has no conflict blocks left, and taking %s would drop what is merged in it", f.Path, choice.Take).
			WithHint("leave out --take to stage it as it is, or add --whole to replace it")
	}
	return 0, nil
}

func (f *File) workingEquals(side *Side) bool {
	return plain(f.readable(f.working)) == plain(side.text())
}

// dropsEdits reports whether the whole side lacks something that the working file has outside its blocks.
func (f *File) dropsEdits(choice Choice) bool {
	return len(f.Blocks) > 0 && withLF(f.replace(textOf(f.working), f.Blocks, choice)) != withLF(f.wholeSide(choice).text())
}

// outcome is the working file that a choice leads to.
func (f *File) outcome(ctx context.Context, repo *gitexec.Repo, choice Choice) (*change.Version, error) {
	side := f.wholeSide(choice)
	switch {
	case choice.Block != 0:
		blocks, err := f.chosenBlocks(choice.Block)
		return &change.Version{Mode: permissionsOf(f.working), Data: []byte(f.replace(textOf(f.working), blocks, choice))}, err
	case choice.Take == Given:
		return &change.Version{Mode: permissionsOf(f.working), Data: choice.Content}, nil
	case choice.Take == AsItIs && f.working == nil:
		return nil, core.Errorf(core.Usage, "there is no file at %s to stage", f.Path).WithHint("choose with --take ours, theirs or delete")
	case choice.Take == AsItIs:
		return f.working, nil
	case side == nil, side.Mode == submoduleMode:
		return nil, nil
	default:
		return side.checkOut(ctx, repo, f.Path, f.working)
	}
}

// wholeSide is the side that a choice takes as it stands, if there is one.
func (f *File) wholeSide(choice Choice) *Side {
	switch {
	case choice.Block == 0 && choice.Take == Ours:
		return f.Ours
	case choice.Block == 0 && choice.Take == Theirs:
		return f.Theirs
	}
	return nil
}

func (f *File) chosenBlocks(number int) ([]Block, error) {
	blocks := f.Blocks
	switch {
	case len(blocks) == 0:
		return nil, core.Errorf(core.Usage, "%s has no conflict blocks", f.Path).WithHint("choose for the whole file: --take ours, theirs or delete, or --from FILE")
	case number > len(blocks):
		return nil, core.Errorf(core.NotFound, "%s has %s, and no block %d", f.Path, core.Counted(len(blocks), "block"), number).
			WithHint("those that are left are numbered from 1; see `dshkit git conflicts`")
	case number != EveryBlock:
		blocks = blocks[number-1 : number]
	}
	if i := slices.IndexFunc(blocks, func(b Block) bool { return b.unclear }); i >= 0 {
		return nil, core.Errorf(core.Rejected, "in block %d of %s, several lines could be the marker between the sides", blocks[i].Number, f.Path).
			WithHint("edit it, or take one side's file with --whole")
	}
	return blocks, nil
}

func (f *File) notesOn(choice Choice) []string {
	if f.wholeSide(choice) == nil || !f.dropsEdits(choice) {
		return nil
	}
	return []string{fmt.Sprintf("--whole dropped the edits outside the blocks that %s lacks", choice.Take)}
}

func write(ctx context.Context, tracker *change.Tracker, origin change.Origin, edit change.Edit) (*change.Change, error) {
	defer tracker.Close()
	if edit.Before == edit.After {
		return nil, nil
	}
	if err := tracker.Apply(ctx, []change.Edit{edit}); err != nil {
		return nil, err
	}
	return tracker.Finish(context.WithoutCancel(ctx), origin)
}

// mergesExecutable reports whether the sides' modes come to that of a program.
func (f *File) mergesExecutable() bool {
	if !f.Ours.isText() || !f.Theirs.isText() {
		return false
	}
	if f.Base != nil && f.Base.Mode == f.Ours.Mode {
		return f.Theirs.Mode == executableMode
	}
	return f.Ours.Mode == executableMode
}

// stage uses plumbing, which takes a path as it stands. The user's filters run, as for `git add`.
func (f *File) stage(ctx context.Context, repo *gitexec.Repo, choice Choice) error {
	args := []string{"--add", "--", f.Path}
	side := f.wholeSide(choice)
	switch {
	case side != nil:
		args = []string{"--add", "--cacheinfo", side.Mode + "," + side.ID + "," + f.Path}
	case choice.Block == 0 && choice.Take != Given && choice.Take != AsItIs:
		args = []string{"--force-remove", "--", f.Path}
	case f.mergesExecutable():
		// With core.fileMode off, git keeps the mode of the entry that the file replaces.
		args = append([]string{"--add", "--cacheinfo", executableMode + "," + f.Ours.ID + "," + f.Path}, args...)
	}
	_, err := repo.Output(ctx, gitexec.Call{Args: append([]string{"update-index"}, args...)})
	if err == nil && side != nil {
		// It only saves git from reading the file again. update-index would look at every file for that.
		_, err = repo.Run(ctx, gitexec.Call{Args: []string{"--literal-pathspecs", "add", "--refresh", "--", f.Path}})
	}
	return err
}
