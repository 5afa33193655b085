// Package rewind rehearses git commands away from a repository, and takes them back.
// Start with Rehearse, Save and Undo.
//
// An execution is kept as a change of the working files, in a change store of its own
// under HOME/git/undo/v1. The change's annex holds what happened inside the git directory.
package rewind

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// The files of an annex.
const (
	recordSuffix = ".execution" // after the execution's id
	indexBefore  = "index.before"
	indexAfter   = "index.after"
	packPrefix   = "objects"
)

// A record is stored with gob, since names and messages in git are any bytes.
type record struct {
	GitDir        string
	Before, After state
	Scope         scope
	Roots         []string // objects that Before needs, and that the repository may drop
	Unsaved       []string // paths that cannot be put back
	Beyond        []string // what else cannot be taken back
	SameIndex     bool     // so that no copy of it is kept
	Killed        bool
	Phase         phase
}

type phase int

const (
	started phase = iota
	sealed
	undoing
	undone
)

// Point is what an execution can be taken back to. Call Save, Start, the steps, Seal, and then Prune.
type Point struct {
	Unsaved []string // paths that are at risk and cannot be saved

	repo     *gitexec.Repo
	home     string
	store    *change.Store
	tracker  *change.Tracker // until Seal
	changeID string
	dir      string // the annex
	record   record
}

func storeIn(home string) *change.Store {
	return change.NewStore(filepath.Join(home, "git", "undo", "v1"))
}

// Save keeps what the steps can harm. The caller holds the repository's lock until Seal.
func Save(ctx context.Context, repo *gitexec.Repo, home string, steps []policy.Verdict) (*Point, error) {
	risk, err := assess(ctx, repo, home, steps)
	if err != nil {
		return nil, err
	}
	return saveExposed(ctx, repo, home, steps, risk)
}

func saveExposed(ctx context.Context, repo *gitexec.Repo, home string, steps []policy.Verdict, risk exposure) (*Point, error) {
	p := &Point{home: home, Unsaved: risk.unsaved, repo: repo, store: storeIn(home).With(repo.Vars())}
	p.record = record{GitDir: repo.GitDir, Scope: scopeOf(steps), Unsaved: risk.unsaved, Beyond: beyondUndo(steps)}
	p.tracker = p.store.Track(repo.Root, change.TrackOptions{Vars: repo.Vars(), Exclude: []string{home, repo.CommonDir}})
	if err := p.save(ctx, risk); err != nil {
		return nil, errors.Join(err, p.tracker.Close(), os.RemoveAll(p.dir))
	}
	return p, nil
}

func (p *Point) save(ctx context.Context, risk exposure) (err error) {
	if p.changeID, p.dir, err = p.tracker.Annex(ctx); err != nil {
		return err
	}
	if risk.anyFile {
		if err := p.tracker.Cover(ctx); err != nil {
			return err
		}
	}
	if err := p.tracker.Preserve(ctx, risk.paths); err != nil {
		return err
	}
	if p.record.Before, err = readState(ctx, p.repo, p.record.Scope); err != nil {
		return err
	}
	return p.copyIndex(ctx, indexBefore)
}

// Start files the point under the execution's id before its first step, so that a killed one can be undone too.
func (p *Point) Start(id string) error { return p.enter(started, id) }

// Widen saves what the next step would remove or overwrite, which Save cannot know where earlier
// steps fetch commits or change the ignore rules. It returns what is newly at risk and cannot be saved.
func (p *Point) Widen(ctx context.Context, next policy.Verdict) (unsaved []string, err error) {
	names, err := untrackedAtRisk(ctx, p.repo, next)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	known := func(name string) bool { return slices.Contains(p.Unsaved, name) }
	paths, unsaved := survey(p.repo.Root, p.home, slices.DeleteFunc(names, known))
	return slices.DeleteFunc(unsaved, known), p.tracker.Preserve(ctx, paths)
}

// Seal notes what the execution did, however it ended. It works even if ctx has ended.
func (p *Point) Seal(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if _, err := p.finishFiles(ctx); err != nil {
		return err
	}
	return p.seal(ctx, id)
}

func (p *Point) finishFiles(ctx context.Context) ([]change.File, error) {
	files, leftOut, err := p.tracker.FinishRestorable(ctx)
	p.record.Unsaved = sortedSet(slices.Concat(p.record.Unsaved, leftOut))
	return files, err
}

func (p *Point) seal(ctx context.Context, id string) (err error) {
	if p.record.After, err = readState(ctx, p.repo, p.record.Scope); err != nil {
		return err
	}
	if err := p.copyIndex(ctx, indexAfter); err != nil {
		return err
	}
	p.record.SameIndex = sameContent(p.path(indexBefore), p.path(indexAfter))
	if err := p.keepObjects(ctx); err != nil {
		return err
	}
	if err := p.enter(sealed, id); err != nil || !p.record.SameIndex {
		return err
	}
	return errors.Join(os.Remove(p.path(indexBefore)), os.Remove(p.path(indexAfter)))
}

// Prune keeps the stored points within bounds. Nothing fails because of it.
func Prune(ctx context.Context, home string, keep change.Retention) {
	storeIn(home).PruneIfDue(ctx, keep, keep.MaxBytes) // the store does not see an annex grow, so it is always due
}

func (p *Point) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Point) enter(next phase, id string) error {
	p.record.Phase = next
	return core.ReplaceFile(p.path(id+recordSuffix), core.PrivateFile, func(w io.Writer) error {
		return gob.NewEncoder(w).Encode(p.record)
	})
}

func load(repo *gitexec.Repo, home, id string) (*Point, error) {
	p := &Point{repo: repo, store: storeIn(home).With(repo.Vars())}
	if p.changeID, p.dir = p.store.FindAnnex(id + recordSuffix); p.changeID == "" || id != filepath.Base(id) {
		return nil, core.Errorf(core.NotFound, "nothing is saved that would undo %s", id).
			WithHint("it changed nothing, or was pruned; `git reflog` may still have its commits")
	}
	file, err := os.Open(p.path(id + recordSuffix))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := gob.NewDecoder(file).Decode(&p.record); err != nil {
		return nil, core.Errorf(core.IO, "%s is damaged: %w", file.Name(), err).WithHint("`git reflog` may still have the commits")
	}
	if p.record.GitDir != repo.GitDir {
		return nil, core.Errorf(core.Usage, "%s ran in another checkout, that of %s", id, p.record.GitDir).WithHint("name it with -C DIR")
	}
	return p, nil
}
