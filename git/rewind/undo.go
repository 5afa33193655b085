package rewind

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// Undone is what an undo put back.
type Undone struct {
	ID        string        `json:"id"`
	Refs      []RefMove     `json:"refs"`
	Stashes   StashMoves    `json:"stashes"`
	Settings  []string      `json:"settings"`  // keys of git's configuration
	Index     []string      `json:"index"`     // paths
	Operation bool          `json:"operation"` // a merge, rebase or the like was ended or brought back
	Files     []change.File `json:"files"`
	NotUndone []string      `json:"notUndone"`
}

// Undo puts back what an execution changed, and leaves all else. If any of that has changed
// since, it is core.Stale and changes nothing. One that was cut short is finished by the next.
// The caller holds the repository's lock.
func Undo(ctx context.Context, repo *gitexec.Repo, home, id string) (Undone, error) {
	p, err := load(repo, home, id)
	if err != nil {
		return Undone{}, err
	}
	if p.record.Phase == started {
		return Undone{}, core.Errorf(core.NeedsConfirmation, "%s was killed, so its changes cannot be told from later ones", id).
			WithHint("`dshkit git undo %s --force` takes back everything since it started", id)
	}
	unlock, err := lockIndex(repo, id)
	if err == nil {
		defer unlock()
	}
	if p.record.Phase == undone {
		return Undone{}, core.Errorf(core.AlreadyRun, "%s is already undone", id).WithHint("propose its steps again to redo them")
	} else if err != nil {
		return Undone{}, err
	}
	plan, err := p.plan(ctx)
	if err != nil {
		return Undone{}, err
	}
	return plan.carryOut(ctx, id)
}

// SealKilled takes the present for the end of an execution that was killed. It leaves any other as it is.
func SealKilled(ctx context.Context, repo *gitexec.Repo, home, id string) error {
	p, err := load(repo, home, id)
	if err != nil || p.record.Phase != started {
		return err
	}
	p.store.Recover(ctx)
	p.record.Killed = true
	return p.seal(ctx, id)
}

// plan is what is left to do to get from now to the state before the execution.
type plan struct {
	*Point
	now                              state
	indexNow, indexBefore            entries
	refs, settings, operation, paths []string
	stashes                          []Stash
	stale, notUndone                 []string
}

func (p *Point) plan(ctx context.Context) (_ *plan, err error) {
	r := p.record
	pl := &plan{Point: p, notUndone: append([]string{}, r.Beyond...)}
	for _, path := range r.Unsaved {
		pl.notUndone = append(pl.notUndone, path+" could not be saved")
	}
	if pl.now, err = readState(ctx, p.repo, r.Scope); err != nil {
		return nil, err
	}
	pl.planRefs()
	pl.planStashes()
	pl.settings = pl.pending("the setting ", differing(r.Before.Settings, r.After.Settings), r.Before.Settings, r.After.Settings, pl.now.Settings)
	pl.planOperation()
	if err := pl.planIndex(ctx); err != nil {
		return nil, err
	}
	if stale := slices.Compact(pl.stale); len(stale) > 0 {
		const maxNamed = 20
		if len(stale) > maxNamed {
			stale = append(stale[:maxNamed], fmt.Sprintf("and %d more", len(stale)-maxNamed))
		}
		refusal := core.Errorf(core.Stale, "changed since: %s", strings.Join(stale, ", "))
		if len(r.Before.Operation) == 0 && len(r.After.Operation) > 0 && len(pl.now.Operation) > 0 {
			return nil, refusal.WithHint("nothing was changed; to give up the operation under way, and what is resolved in it, propose its --abort")
		}
		return nil, refusal.WithHint(staleHint)
	}
	return pl, p.checkObjects(ctx, slices.Concat(r.Roots, pl.indexBefore.blobs(pl.paths)))
}

const staleHint = "nothing was changed; undo later executions first, or put these back as the execution left them"

// pending lists the keys that are still as the execution left them, and notes those that are neither that nor back already.
func (pl *plan) pending(kind string, keys []string, before, after, now map[string]string) []string {
	todo := []string{}
	for _, key := range keys {
		// A setting gets its values one by one.
		halfDone := pl.record.Phase == undoing && strings.HasSuffix(now[key], "\x00") && strings.HasPrefix(before[key], now[key])
		switch {
		case sameAt(now, before, key):
		case sameAt(now, after, key), halfDone:
			todo = append(todo, key)
		default:
			pl.stale = append(pl.stale, kind+key)
		}
	}
	return todo
}

func (pl *plan) planRefs() {
	before, after, now := pl.record.Before, pl.record.After, pl.now
	moved := slices.DeleteFunc(pl.record.movedRefs(), func(name string) bool {
		return isTracking(name) && !sameAt(now.Refs, after.Refs, name) // a later fetch knows better
	})
	pl.refs = pl.pending("", moved, before.Refs, after.Refs, now.Refs)
	result := state{Refs: maps.Clone(now.Refs)}
	for _, name := range pl.refs {
		result.Refs[name] = before.Refs[name]
	}
	for _, name := range pl.refs {
		if name == head {
			name = before.branch()
		}
		if slices.Contains(now.Elsewhere, name) {
			pl.stale = append(pl.stale, name+" (checked out in another worktree)")
		}
		if before.Refs[name] != "" && now.Refs[name] == "" {
			pl.stale = append(pl.stale, inTheWayOf(name, result.Refs)...)
		}
	}
	// The index and the files only make sense on the commit that they were saved with.
	switch {
	case len(pl.stale) > 0:
	case before.standsWith(after):
		if result.commit() != now.commit() {
			pl.stale = append(pl.stale, head)
		}
	case !now.standsWith(after) && !now.standsWith(before) && pl.record.Phase != undoing:
		pl.stale = append(pl.stale, head)
	case !result.standsWith(before):
		pl.stale = append(pl.stale, result.branch())
	}
}

// inTheWayOf lists the refs that would make name both a ref and a folder of refs.
func inTheWayOf(name string, refs map[string]string) (others []string) {
	for other, value := range refs {
		if value != "" && (strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")) {
			others = append(others, other)
		}
	}
	return sortedSet(others)
}

func (pl *plan) planStashes() {
	before, after := pl.record.Before.Stashes, pl.record.After.Stashes
	if made := without(after, before); len(made) > 0 && len(pl.record.Unsaved) > 0 {
		after = without(after, made)
		pl.notUndone = append(pl.notUndone, "the new stash stays, since it may hold what could not be saved")
	}
	if pl.stashes = pl.now.Stashes; !slices.Equal(before, after) {
		pl.stashes = stashesUndone(before, after, pl.now.Stashes)
	}
}

// planOperation also refuses to pull HEAD from under an operation that was begun since.
func (pl *plan) planOperation() {
	before, after, now := pl.record.Before.Operation, pl.record.After.Operation, pl.now.Operation
	names := differing(before, after)
	if len(names) > 0 || !pl.record.Before.standsWith(pl.record.After) {
		names = sortedSet(slices.Concat(names, differing(after, now)))
	}
	known := len(pl.stale)
	if pl.operation = pl.pending("", names, before, after, now); len(pl.stale) > known {
		pl.stale = append(pl.stale[:known], "the operation under way")
	}
}

func (pl *plan) planIndex(ctx context.Context) (err error) {
	if pl.record.SameIndex {
		return nil
	}
	if pl.indexBefore, err = readEntries(ctx, pl.repo, pl.path(indexBefore)); err != nil {
		return err
	}
	after, err := readEntries(ctx, pl.repo, pl.path(indexAfter))
	if err != nil {
		return err
	}
	if pl.indexNow = after; !sameContent(pl.path(indexAfter), indexOf(pl.repo)) {
		if pl.indexNow, err = readEntries(ctx, pl.repo, indexOf(pl.repo)); err != nil {
			return err
		}
	}
	pl.paths = pl.pending("the staged ", differing(pl.indexBefore, after), pl.indexBefore, after, pl.indexNow)
	return nil
}

// carryOut starts with the files, which may yet refuse. All that follows can be repeated.
func (pl *plan) carryOut(ctx context.Context, id string) (Undone, error) {
	files, err := pl.undoFiles(ctx)
	if err != nil {
		return Undone{}, err
	}
	ctx = context.WithoutCancel(ctx)
	for _, step := range []func() error{
		func() error { return pl.enter(undoing, id) },
		func() error { return pl.copyPacks(filepath.Join(pl.repo.CommonDir, "objects", "pack")) },
		func() error { return pl.restoreIndex(ctx) },
		func() error { return pl.restoreRefs(ctx, id) },
		func() error { return pl.restoreStashes(ctx) },
		func() error { return pl.restoreSettings(ctx) },
		pl.restoreOperation,
		func() error { return pl.enter(undone, id) },
	} {
		if err := step(); err != nil {
			return Undone{}, core.AsError(err).WithHint("the undo is half done and nothing is lost; `dshkit git undo %s` finishes it", id)
		}
	}
	return Undone{
		ID: id, Refs: refMoves(pl.refs, pl.now, pl.record.Before), Stashes: stashMoves(pl.now.Stashes, pl.stashes),
		Settings: pl.settings, Index: pl.paths, Operation: len(pl.operation) > 0, Files: files, NotUndone: pl.notUndone,
	}, nil
}

func (pl *plan) undoFiles(ctx context.Context) ([]change.File, error) {
	pl.store.Recover(ctx)
	stored, err := pl.store.Find(pl.changeID)
	if core.HasCode(err, core.NotFound) && pl.record.Killed { // it had changed no file
		return []change.File{}, nil
	} else if err != nil {
		return nil, err
	}
	if summary := stored.Summary(); summary.State == change.Undone || len(summary.Files) == 0 {
		return []change.File{}, nil
	}
	made, err := pl.store.Undo(ctx, []*change.Stored{stored}, change.Selection{})
	switch {
	case core.HasCode(err, core.Stale):
		return nil, core.AsError(err).WithHint(staleHint)
	case core.HasCode(err, core.Rejected):
		return nil, core.AsError(err).WithHint("nothing was changed; `git reflog` may still have the commits")
	case err != nil:
		return nil, err
	}
	return made.Files, nil
}
