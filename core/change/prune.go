package change

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"dshkit/core"
)

// Retention bounds a store. A zero field stands for its default.
type Retention struct {
	MaxAge   time.Duration // 30 days
	MaxBytes int64         // 4 GiB
}

// Prune removes what is older than MaxAge. While the store is over MaxBytes it
// then removes snapshots, which can be taken again, and after them changes,
// oldest first. It spares the newest change and all that running trackers use.
func (s *Store) Prune(ctx context.Context, keep Retention) error {
	cutoff := time.Now().Add(-cmp.Or(keep.MaxAge, 30*24*time.Hour))
	err := s.pruneOpen(ctx, cutoff)
	s.sweepSnapshots(cutoff)
	snapshots, records := s.measure(snapshotsDir), s.measure(recordsDir)
	excess := -cmp.Or(keep.MaxBytes, 4<<30)
	for _, item := range slices.Concat(snapshots, records, s.measure(openDir)) {
		excess += item.size
	}
	records = slices.DeleteFunc(records, func(item stored) bool { return exists(s.path(openDir, item.name)) })
	removeRecord := func() {
		// The record goes first, so that no change is ever seen without its content.
		_ = os.Remove(s.path(recordsDir, records[0].name, recordFile))
		err = errors.Join(err, os.RemoveAll(s.path(recordsDir, records[0].name)))
		excess, records = excess-records[0].size, records[1:]
	}
	for len(records) > 0 && records[0].used.Before(cutoff) && ctx.Err() == nil {
		removeRecord()
	}
	for _, item := range snapshots {
		if excess > 0 {
			s.forgetSnapshot(item.name)
			excess -= item.size - s.measureOne(snapshotsDir, item.name).size
		}
	}
	for len(records) > 1 && excess > 0 && ctx.Err() == nil {
		removeRecord()
	}
	return errors.Join(err, ctx.Err())
}

// pruneIfDue prunes once an hour, and after a run that stored much. A run is
// not failed by that: the next one tries again.
func (s *Store) pruneIfDue(ctx context.Context, grown int64) {
	marker := s.path("pruned")
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()).Abs() < time.Hour && grown < 16<<20 {
		return
	}
	if os.WriteFile(marker, []byte(time.Now().Format(time.RFC3339)), core.PrivateFile) == nil {
		_ = s.Prune(ctx, Retention{})
	}
}

// pruneOpen rolls back the applies of killed runs, and removes those runs once they are old.
func (s *Store) pruneOpen(ctx context.Context, cutoff time.Time) (err error) {
	for _, item := range s.measure(openDir) {
		old := item.used.Before(cutoff)
		dead := s.claim(item.name)
		switch {
		case dead != nil:
			if errRollBack := s.rollBack(ctx, dead); errRollBack == nil && old {
				err = errors.Join(err, dead.remove())
			} else {
				err = errors.Join(err, errRollBack, dead.release())
			}
		case time.Since(item.used) > time.Hour && !exists(s.path(openDir, item.name, logFile)): // killed as it began or ended
			err = errors.Join(err, os.RemoveAll(s.path(openDir, item.name)))
		}
	}
	return err
}

// sweepSnapshots removes those last used before cutoff, those of workspaces that
// are gone, and packs that have been replaced.
func (s *Store) sweepSnapshots(cutoff time.Time) {
	for _, item := range s.measure(snapshotsDir) {
		s.ifIdle(item.name, func() {
			header, err := readHeader(s.path(snapshotsDir, item.name, manifestFile))
			if err != nil || item.used.Before(cutoff) || !exists(string(header.Dir)) {
				header.Pack = ""
			}
			s.dropSnapshot(item.name, header.Pack)
		})
	}
}

func (s *Store) forgetSnapshot(key string) { s.ifIdle(key, func() { s.dropSnapshot(key, "") }) }

func (s *Store) ifIdle(key string, work func()) {
	lock := s.workspaceLock(key)
	if free, _ := lock.TryLock(); free {
		defer lock.Close()
		work()
	}
}

// dropSnapshot empties a workspace's folder but for the packs of open runs and,
// if one is named, the current pack and its manifest. The caller holds the lock.
func (s *Store) dropSnapshot(key, current string) {
	names := s.list(snapshotsDir, key)
	if current != "" {
		if names = slices.DeleteFunc(names, func(name string) bool { return name == current || name == manifestFile }); len(names) == 0 {
			return
		}
	}
	for _, id := range s.list(openDir) {
		header, err := readHeader(s.path(openDir, id, manifestFile))
		if err != nil && !isAbsent(err) {
			return
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == header.Pack })
	}
	for _, name := range names {
		_ = os.Remove(s.path(snapshotsDir, key, name))
	}
	_ = os.Remove(s.path(snapshotsDir, key)) // if that emptied it
}

// stored is one folder of the store.
type stored struct {
	name string
	size int64
	used time.Time
}

// measure lists what is in one part of the store, least lately used first.
func (s *Store) measure(part string) []stored {
	var items []stored
	for _, name := range s.list(part) {
		items = append(items, s.measureOne(part, name))
	}
	slices.SortFunc(items, func(a, b stored) int { return a.used.Compare(b.used) })
	return items
}

func (s *Store) measureOne(part, name string) stored {
	item := stored{name: name, used: time.Now()}
	if info, err := os.Stat(s.path(part, name)); err == nil {
		item.used = info.ModTime()
	}
	files, _ := readFolder(s.path(part, name), math.MaxInt16)
	for _, info := range files {
		item.size += info.Size()
	}
	return item
}
