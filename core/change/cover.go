package change

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"dshkit/core"
)

// Cover saves the whole workspace, because a program is about to run that may
// change anything until the tracker is finished.
func (t *Tracker) Cover(ctx context.Context) error {
	_, err := t.BeginCommand(ctx)
	return err
}

func (t *Tracker) coverOnce(ctx context.Context) error {
	if err := t.open(ctx); err != nil || t.run.shared != nil {
		return err
	}
	key := shortHash(t.scope.dir)
	if !exists(t.store.path(snapshotsDir, key)) {
		t.store.sweepSnapshots(time.Time{}) // or each short-lived copy of a project would leave one
	}
	return storeError(t.store.locked(ctx, t.scope.dir, func() error { return t.cover(ctx, key) }))
}

func (t *Tracker) cover(ctx context.Context, key string) error {
	header, cached, content, err := t.store.openSnapshot(key)
	if err != nil {
		return err
	}
	began, sizeBefore := time.Now(), content.size
	walked, err := t.firstWalk(ctx, cached, content)
	t.run.grown = content.size - sizeBefore
	header.Dir, header.PackSize = rawPath(t.scope.dir), content.size
	if err == nil {
		err = writeManifest(t.run.path(manifestFile), header, walked)
	}
	if err != nil {
		return errors.Join(err, content.close())
	}
	t.store.cacheManifest(key, t.run.path(manifestFile), header, walked)
	last := maps.Clone(walked)
	last.overlay(t.last)
	walked.overlay(t.start)
	t.run.shared, t.start, t.last = content, walked, last
	if !t.author.unscanned {
		t.author.scannedIn = since(began)
	}
	return nil
}

func (t *Tracker) firstWalk(ctx context.Context, cached snapshot, content *pack) (snapshot, error) {
	scan := t.scanner(cached)
	// Later walks go on in spite of such rules, or the run's change would be lost.
	if err := cmp.Or(scan.walk(ctx), scan.rules.Err()); err != nil {
		return nil, err
	}
	const few = 100 // files that are cheaper to store twice than to look for
	if len(scan.unread) > few {
		for _, e := range cached {
			if e.is(saved) {
				content.offsets[e.hash] = e.offset
			}
		}
	}
	err := scan.save(ctx, content, shared, t.store.limits.walk-scan.reused)
	content.offsets = nil // nothing more is put
	return scan.found, errors.Join(err, content.sync())
}

// openSnapshot returns the last walk of a workspace and its pack. It starts
// afresh if there is none, it is damaged, or most of the pack is out of date.
func (s *Store) openSnapshot(key string) (manifestHeader, snapshot, *pack, error) {
	header, cached, err := readManifest(s.path(snapshotsDir, key, manifestFile))
	live := int64(1 << 20) // a small pack is not worth replacing
	for _, e := range cached {
		if e.is(saved) {
			live += e.size
		}
	}
	info, errPack := os.Stat(s.path(snapshotsDir, key, header.Pack))
	if err != nil || errPack != nil || !info.Mode().IsRegular() || info.Size() < header.PackSize || info.Size() > 2*live {
		header, cached = manifestHeader{Pack: newID() + ".pack"}, nil
		s.dropSnapshot(key, "")
	}
	if err := os.MkdirAll(s.path(snapshotsDir, key), core.PrivateDir); err != nil {
		return header, nil, nil, err
	}
	content, err := openPack(s.path(snapshotsDir, key, header.Pack))
	return header, cached, content, err
}

// cacheManifest offers a run's walk to the next run. Failing only costs that run time.
func (s *Store) cacheManifest(key, written string, header manifestHeader, walked snapshot) {
	cache := s.path(snapshotsDir, key, manifestFile)
	_ = os.Remove(cache)
	if os.Link(written, cache) != nil {
		_ = writeManifest(cache, header, walked)
	}
}
