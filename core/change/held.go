package change

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"dshkit/core"
)

// Accept applies the selected part of a held change, or touches nothing. A part
// becomes an applied change of its own, and the rest stays held. When nothing
// is left to hold, the held change itself becomes the applied one.
func (s *Store) Accept(ctx context.Context, held *Stored, selection Selection) (made *Change, err error) {
	err = s.deciding(ctx, func() error {
		if err := s.prepare(ctx, string(held.record.Dir)); err != nil {
			return err
		}
		made, err = s.accept(ctx, held, selection)
		return err
	})
	return made, err
}

func (s *Store) accept(ctx context.Context, held *Stored, selection Selection) (*Change, error) {
	held, err := s.inState(held, Held)
	if err != nil {
		return nil, err
	}
	detail, err := held.Detail()
	if err == nil {
		err = selection.check(detail.Files)
	}
	if err != nil {
		return nil, err
	}
	p := newPlan(held.record.Dir, false)
	p.notes = slices.Concat(held.record.Change.Notes, held.headNotes())
	taken, err := p.take(held, detail.Files, selection, nil)
	if err == nil {
		err = p.check()
	}
	if err != nil {
		return nil, err
	}
	base := record{Origin: held.record.Origin, Change: Change{NotCovered: held.record.Change.NotCovered}}
	if !slices.ContainsFunc(detail.Files, func(file FileDetail) bool { return !taken.hasWhole(file.Path) }) {
		base.Change.ID = held.record.Change.ID
		return s.carryOut(ctx, p, base, nil)
	}
	rest, err := held.without(taken, detail.Files)
	if err != nil {
		return nil, storeError(err)
	}
	return s.carryOut(ctx, p, base, []record{rest})
}

// without gives the record of what is left when parts are accepted. It adds to the pack, which no record minds.
func (s *Stored) without(taken parts, files []FileDetail) (record, error) {
	images, err := openPack(s.pack)
	if err != nil {
		return record{}, err
	}
	defer images.close()
	rest := Stored{record: s.record, pack: s.pack}
	rest.record.Paths = slices.DeleteFunc(slices.Clone(s.record.Paths), func(pair pathPair) bool { return taken.hasWhole(string(pair.Path)) })
	for i, pair := range rest.record.Paths {
		if ids := taken[pair.Path]; len(ids) > 0 {
			file := files[slices.IndexFunc(files, func(file FileDetail) bool { return file.Path == string(pair.Path) })]
			data := splice(file.Before.Data, stretches(hunksNamed(file.Hunks, ids), false))
			hash := sha256.Sum256(data)
			offset, err := images.put(hash, data)
			if err != nil {
				return record{}, err
			}
			rest.record.Paths[i].Split = true
			rest.record.Paths[i].Before = &image{Mode: pair.Before.Mode, Size: int64(len(data)), SHA256: hex.EncodeToString(hash[:]), Offset: offset}
		}
	}
	if err := images.sync(); err != nil {
		return record{}, err
	}
	detail, err := rest.Detail()
	rest.record.Change.Files = nil
	for _, file := range detail.Files {
		rest.record.Change.Files = append(rest.record.Change.Files, file.File)
	}
	return rest.record, err
}

// Reject drops a held change. It can still be looked at until it is pruned.
func (s *Store) Reject(ctx context.Context, held *Stored) error {
	return s.deciding(ctx, func() error {
		s.Recover(ctx)
		current, err := s.inState(held, Held)
		if err != nil {
			return err
		}
		current.record.Change.State = Rejected
		if err = s.save(current.record); err == nil {
			*held = *current
		}
		return storeError(err)
	})
}

// inState reads a change afresh, and refuses it unless it stands as wanted.
func (s *Store) inState(stored *Stored, want State) (*Stored, error) {
	current, err := s.load(stored.record.Change.ID)
	if err != nil || current.record.Change.State == want {
		return current, err
	}
	hint := "`dshkit review list` shows where each change stands"
	if current.record.Change.State == Held {
		hint = "it is not in the workspace; `dshkit review reject` drops it"
	}
	return nil, core.Errorf(core.Stale, "change %s is %s, not %s", current.record.Change.ID, current.record.Change.State, want).WithHint("%s", hint)
}
