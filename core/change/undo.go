package change

import (
	"context"
	"maps"
	"slices"

	"dshkit/core"
)

// undoing is what an undo took back of one change.
type undoing struct {
	ID    string `json:"id"`
	Parts parts  `json:"parts"`
}

// Undo takes back the selected part of some changes of one workspace, or touches
// nothing. It returns the change that this makes, which can be undone in turn.
func (s *Store) Undo(ctx context.Context, changes []*Stored, selection Selection) (made *Change, err error) {
	err = s.deciding(ctx, func() error {
		u := undoer{store: s, plan: newPlan(changes[0].record.Dir, true), updates: map[string]*Stored{}}
		if err := s.prepare(ctx, u.dir); err != nil {
			return err
		}
		if err := u.gather(changes, selection); err != nil {
			return err
		}
		var updates []record
		for _, stored := range u.updates {
			updates = append(updates, stored.record)
		}
		made, err = s.carryOut(ctx, u.plan, record{Undoes: u.undoes}, updates)
		return err
	})
	return made, err
}

// prepare makes sure that nobody works in dir, and that nothing is left half done there.
func (s *Store) prepare(ctx context.Context, dir string) error {
	if !exists(dir) {
		return core.Errorf(core.Stale, "the workspace %s is gone", dir).WithHint("put the folder back, or take the files from `dshkit review --patch`")
	}
	if err := s.checkIdle(dir); err != nil {
		return err
	}
	s.Recover(ctx)
	return nil
}

type undoer struct {
	*plan
	store   *Store
	undoes  []undoing
	updates map[string]*Stored
}

func (u *undoer) gather(changes []*Stored, selection Selection) error {
	all, err := u.store.List("") // afresh, now that no other undo can be under way
	if err != nil {
		return err
	}
	var offered []FileDetail
	for _, stored := range all {
		id := stored.record.Change.ID
		if stored.record.Change.State != Applied || !slices.ContainsFunc(changes, func(s *Stored) bool { return s.record.Change.ID == id }) {
			continue
		}
		if string(stored.record.Dir) != u.dir {
			return core.Errorf(core.Usage, "the changes were made in several folders").WithHint("undo them one by one, by id")
		}
		files, err := u.add(stored, selection, all)
		if err != nil {
			return err
		}
		offered = append(offered, files...)
	}
	if len(offered) == 0 && len(changes) == 1 {
		if _, err := u.store.inState(changes[0], Applied); err != nil {
			return err
		}
	}
	if err := selection.check(offered); err != nil {
		return err
	}
	if len(u.undoes) == 0 {
		return core.Errorf(core.Stale, "there is nothing left of that to undo").WithHint("`dshkit review list` shows where each change stands")
	}
	for _, undone := range u.undoes {
		u.mark(undone.ID, undone.Parts, true)
	}
	return nil
}

func (u *undoer) add(stored *Stored, selection Selection, all []*Stored) ([]FileDetail, error) {
	detail, err := stored.Detail()
	if err != nil {
		return nil, err
	}
	done := parts{}
	maps.Copy(done, stored.record.Undone)
	overlaps := stored.overlaps(all)
	gone := parts{} // another run's work, which the undo of that run has taken back
	for _, o := range overlaps {
		if o.undone {
			done[o.path], gone[o.path] = []string{whole}, []string{whole}
		}
	}
	taken, err := u.take(stored, detail.Files, selection, done)
	if err != nil || len(taken) == 0 {
		return detail.Files, err
	}
	if len(u.undoes) == 0 {
		u.notes = append(u.notes, stored.headNotes()...)
	}
	if len(stored.record.Undoes) == 0 {
		u.notes = append(u.notes, stored.record.Change.Notes...)
	}
	if r := stored.record; r.HeadBefore != r.HeadAfter {
		u.notes = append(u.notes, headMoved("during", r.HeadBefore, r.HeadAfter))
	}
	err = u.checkOverlaps(overlaps, taken, selection)
	maps.Copy(taken, gone)
	u.undoes = append(u.undoes, undoing{ID: stored.record.Change.ID, Parts: taken})
	return detail.Files, err
}

// mark notes that parts of a change are undone, or back again. If that change
// is an undo, the opposite holds for what it took back.
func (u *undoer) mark(id string, marked parts, undone bool) {
	stored, ok := u.updates[id]
	if !ok {
		var err error
		if stored, err = u.store.load(id); err != nil {
			return // pruned
		}
		u.updates[id] = stored
	}
	r := &stored.record
	if r.Undone == nil {
		r.Undone = parts{}
	}
	for path, ids := range marked {
		now := slices.DeleteFunc(slices.Clone(r.Undone[path]), func(id string) bool { return slices.Contains(ids, id) || !undone && id == whole })
		if undone {
			now = append(now, ids...)
		}
		if r.Undone[path] = now; len(now) == 0 {
			delete(r.Undone, path)
		}
	}
	r.Change.State = Undone
	if slices.ContainsFunc(r.Paths, func(p pathPair) bool { return (p.hasFile() || p.Line != nil) && !r.Undone.hasWhole(string(p.Path)) }) {
		r.Change.State = Applied
	}
	for _, earlier := range r.Undoes {
		affected := maps.Clone(earlier.Parts)
		if !undone || r.Change.State != Undone {
			maps.DeleteFunc(affected, func(path rawPath, _ []string) bool { return !marked.hasWhole(string(path)) })
		}
		u.mark(earlier.ID, affected, !undone)
	}
}
