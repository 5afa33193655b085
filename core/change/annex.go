package change

import (
	"context"
	"crypto/sha256"
	"os"

	"dshkit/core"
)

// Annex returns the id that the tracker's change will have, and a folder for the caller's
// own files about it. Those count towards the store's bounds, and are pruned with the change.
func (t *Tracker) Annex(ctx context.Context) (id, folder string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.open(ctx); err != nil {
		return "", "", err
	}
	folder = t.store.path(recordsDir, t.run.id)
	return t.run.id, folder, storeError(os.MkdirAll(folder, core.PrivateDir))
}

// FindAnnex returns the annex that holds a file of that name. The id is empty if none does.
func (s *Store) FindAnnex(name string) (id, folder string) {
	for _, id := range s.list(recordsDir) {
		if exists(s.path(recordsDir, id, name)) {
			return id, s.path(recordsDir, id)
		}
	}
	return "", ""
}

// Preserve saves workspace-relative paths that may change until the tracker is finished. It follows
// no link, and a folder stands for itself alone. It also saves the cassettes that the tracker has seen.
func (t *Tracker) Preserve(ctx context.Context, paths []string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.open(ctx); err != nil {
		return err
	}
	if _, err := t.touch(ctx, paths); err != nil {
		return storeError(err)
	}
	t.beginWriting()
	cassettes, err := t.saveCassettes(t.start)
	if err != nil {
		return storeError(err)
	}
	t.last.overlay(cassettes)
	return storeError(t.run.log(cassettes))
}

// saveCassettes makes ordinary files of those in a snapshot, and returns them.
func (t *Tracker) saveCassettes(in snapshot) (snapshot, error) {
	found := snapshot{}
	for path, e := range in {
		if !e.is(cassette) {
			continue
		}
		e.flags &^= cassette
		if file, _ := Read(t.scope.dir, path); file != nil { // or else it is a gap
			var err error
			if e, err = t.run.own.hold(e, file.Data); err != nil {
				return nil, err
			}
		}
		in[path], found[path] = e, e
	}
	return found, nil
}

// FinishRestorable is Finish for a change that is only kept to be undone as a whole.
// It takes in cassettes, and leaves out the paths that cannot be put back, which it returns.
func (t *Tracker) FinishRestorable(ctx context.Context) (files []File, leftOut []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { _ = t.end(err != nil) }() // what is left behind is cleared by the next run here
	now, err := t.rescan(ctx)
	if err == nil {
		_, err = t.saveCassettes(now)
	}
	if err != nil {
		return nil, nil, storeError(err)
	}
	var kept []difference
	for _, d := range compare(t.start, now) {
		if d.before.mode.IsDir() && t.touched[d.path] {
			d.before.flags &^= unlisted // what matters in it was preserved by name
		}
		if t.gap(d.before) != "" || d.after.isFile() && d.after.gap() != "" || d.path != "." && CheckPath(d.path) != nil {
			leftOut = append(leftOut, d.path)
		} else {
			kept = append(kept, d)
		}
	}
	files = t.summarize(kept, now)
	r := record{Change: Change{ID: t.run.id, State: Applied, Files: files}, Dir: t.run.header.Dir, Started: t.run.header.Started, Ended: t.opts.Now()}
	return files, leftOut, storeError(t.write(kept, r))
}

// hold puts data in the pack as the content of e.
func (p *pack) hold(e entry, data []byte) (_ entry, err error) {
	e.flags, e.size, e.hash = e.flags|saved, int64(len(data)), sha256.Sum256(data)
	e.offset, err = p.put(e.hash, data)
	return e, err
}
