package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// Retention bounds a store. A zero field sets no bound.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
	Warn     func(string) // is told what is removed from HOME/set-aside; without it, nothing there is
}

func (r Retention) cutoff() time.Time { return time.Now().Add(-cmp.Or(r.MaxAge, math.MaxInt64)) }

// prune removes what is older than MaxAge. While the store is over MaxBytes it then
// removes snapshots, which can be taken again, and after them changes, oldest first.
// That spares the newest change. Held changes and what running trackers use always stay.
func (s *Store) prune(ctx context.Context, keep Retention) error {
	s.pruneSetAside(keep)
	cutoff := keep.cutoff()
	err := s.pruneOpen(ctx, cutoff)
	s.sweepSnapshots(cutoff)
	snapshots, records := s.measure(snapshotsDir), s.measure(recordsDir)
	excess := -cmp.Or(keep.MaxBytes, math.MaxInt64)
	for _, item := range slices.Concat(snapshots, records, s.measure(openDir)) {
		excess += item.size
	}
	records = slices.DeleteFunc(records, func(item diskUse) bool { return exists(s.path(openDir, item.name)) })
	removeRecord := func() {
		if !s.mayBeHeld(records[0].name) {
			err = errors.Join(err, s.removeRecord(records[0].name))
			excess -= records[0].size
		}
		records = records[1:]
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

// mayBeHeld is also true of a record that cannot be read just now, and of a damaged one that says so.
func (s *Store) mayBeHeld(id string) bool {
	data, err := os.ReadFile(s.path(recordsDir, id, recordFile))
	return err != nil && !isAbsent(err) || gjson.GetBytes(data, "change.state").Str == string(Held)
}

func (s *Store) removeRecord(id string) error {
	_ = os.Remove(s.path(recordsDir, id, recordFile)) // first, so that no change is ever seen without its content
	return os.RemoveAll(s.path(recordsDir, id))
}

// lastPrune is what decides when the next one is due.
type lastPrune struct {
	Time  time.Time `json:"time"`
	Keep  string    `json:"keep"`
	Grown int64     `json:"grown"` // bytes stored since
}

// PruneIfDue prunes once an hour, when the bounds have changed, and when the store has
// grown by 1% of its cap. Nothing fails because of it: the next call tries again.
func (s *Store) PruneIfDue(ctx context.Context, keep Retention, grown int64) {
	marker := s.path("pruned")
	bounds := fmt.Sprint(keep.MaxAge, keep.MaxBytes)
	var last lastPrune
	data, _ := os.ReadFile(marker)
	_ = json.Unmarshal(data, &last) // if that fails, pruning is due
	last.Grown += grown
	due := last.Keep != bounds || time.Since(last.Time).Abs() >= min(time.Hour, keep.MaxAge) || last.Grown >= keep.MaxBytes/100
	if due {
		last = lastPrune{Time: time.Now(), Keep: bounds}
	} else if grown == 0 {
		return
	}
	data, _ = json.Marshal(last)
	if os.WriteFile(marker, data, core.PrivateFile) != nil || !due {
		return
	}
	// An undo or accept must find the records that it has read. Rather than wait for one, leave the work to the next call.
	gate := flock.New(s.path(gateFile))
	defer gate.Close()
	if free, _ := gate.TryLock(); free {
		s.busyFolders()
		_ = gate.Unlock()
	}
	if free, _ := gate.TryRLock(); !free || s.prune(ctx, keep) != nil {
		_ = os.Remove(marker)
	}
}

// pruneOpen rolls back the applies of killed runs, and removes those runs once they are old.
func (s *Store) pruneOpen(ctx context.Context, cutoff time.Time) (err error) {
	for _, item := range s.measure(openDir) {
		old := item.used.Before(cutoff)
		dead := s.takeOver(item.name)
		switch {
		case dead != nil:
			if errRollBack := s.rollBack(ctx, dead); errRollBack == nil && old && (dead.header.HeldFor == "" || !exists(string(dead.header.Dir))) {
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

// diskUse is the size and age of one folder.
type diskUse struct {
	name string
	size int64
	used time.Time
}

func oldestFirst(a, b diskUse) int { return a.used.Compare(b.used) }

// measure lists what is in one part of the store, least lately used first.
func (s *Store) measure(part string) []diskUse {
	var items []diskUse
	for _, name := range s.list(part) {
		items = append(items, s.measureOne(part, name))
	}
	slices.SortFunc(items, oldestFirst)
	return items
}

func (s *Store) measureOne(part, name string) diskUse {
	item := diskUse{name: name, used: time.Now()}
	if info, err := os.Stat(s.path(part, name)); err == nil {
		item.used = info.ModTime()
	}
	files, _ := readFolder(s.path(part, name), math.MaxInt16)
	for _, info := range files {
		item.size += info.Size()
	}
	return item
}
