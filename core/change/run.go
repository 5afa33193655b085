package change

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"dshkit/core"
)

// run is a tracker's state on disk, kept so that a kill loses no before-image.
// Its owner holds the lock before the log exists and until the log is gone.
type run struct {
	id, dir string
	header  manifestHeader
	lock    *flock.Flock
	own     *pack // what this run alone has read
	shared  *pack // the workspace's, once it has been walked
	grown   int64 // what that walk added to it
}

func (s *Store) newRun(header manifestHeader) (*run, error) {
	r := &run{id: newID(), header: header}
	r.dir = s.path(openDir, r.id)
	r.lock = flock.New(r.path(lockFile))
	err := os.MkdirAll(r.dir, core.PrivateDir)
	if err == nil {
		err = r.lock.Lock()
	}
	if err == nil {
		r.own, err = openPack(r.path(packFile))
	}
	if err == nil {
		err = errors.Join(os.WriteFile(r.path(inboxFile), nil, core.PrivateFile), os.WriteFile(r.path(busyFile), nil, core.PrivateFile))
	}
	if err == nil {
		err = writeManifest(r.path(logFile), header, nil)
	}
	if err != nil {
		return nil, errors.Join(err, r.remove())
	}
	return r, nil
}

// takeOver locks a run whose process is gone. It returns nil for any other.
func (s *Store) takeOver(id string) *run {
	r := &run{id: id, dir: s.path(openDir, id)}
	if !exists(r.path(logFile)) {
		return nil
	}
	r.lock = flock.New(r.path(lockFile), flock.SetFlag(os.O_RDWR))
	if free, _ := r.lock.TryLock(); !free {
		return nil
	}
	var err error
	if r.header, err = readHeader(r.path(logFile)); err != nil {
		_ = r.release()
		return nil
	}
	return r
}

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }

// log makes the first sightings of touched paths durable.
func (r *run) log(entries snapshot) error {
	if len(entries) == 0 {
		return nil
	}
	if err := r.own.sync(); err != nil {
		return err
	}
	var data []byte
	for path, e := range entries {
		data = appendEntry(data, path, e)
	}
	file, err := os.OpenFile(r.path(logFile), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, file.Truncate(end)) // a torn entry would garble the next
	}
	return file.Sync()
}

func (r *run) content(e entry) ([]byte, error) {
	if e.is(shared) {
		return r.shared.get(e)
	}
	return r.own.get(e)
}

// release lets go of the run and leaves it on disk.
func (r *run) release() error {
	return errors.Join(r.own.close(), r.shared.close(), r.lock.Close())
}

func (r *run) remove() error {
	_ = os.Remove(r.path(logFile)) // or else RemoveAll reports it
	return errors.Join(r.release(), os.RemoveAll(r.dir))
}

// killed is the status of a change that was recorded after its run had died.
const killed = "killed"

// Recover rolls back what killed processes left half done, and records the changes of killed runs.
func (s *Store) Recover(ctx context.Context) { s.mend(ctx, "", time.Now) }

// mend rolls back every half-done apply, and records the change of each killed run
// in, above or below dir, or anywhere for "". What fails stays for the next attempt.
func (s *Store) mend(ctx context.Context, dir string, now func() time.Time) {
	for _, id := range s.list(openDir) {
		header, _ := readHeader(s.path(openDir, id, logFile))
		here := dir == "" || nested(dir, string(header.Dir))
		if !here && !exists(s.path(openDir, id, journalFile)) {
			continue
		}
		if dead := s.takeOver(id); dead != nil {
			// A workspace that is gone may only be unmounted, and a copy that is gone has nothing to hold.
			if s.rollBack(ctx, dead) == nil && here && exists(string(header.Dir)) && s.recordKilled(ctx, dead, now) == nil {
				_ = dead.remove()
			} else {
				_ = dead.release()
			}
		}
	}
}

func (s *Store) recordKilled(ctx context.Context, dead *run, now func() time.Time) error {
	if dead.header.Deciding || exists(s.path(recordsDir, dead.id, recordFile)) {
		return nil
	}
	_, logged, err := readManifest(dead.path(logFile))
	if err != nil {
		return err
	}
	if dead.own, err = openPack(dead.path(packFile)); err != nil {
		return err
	}
	var exclude []string
	for _, name := range dead.header.Exclude {
		exclude = append(exclude, string(name))
	}
	dir := string(dead.header.Dir)
	heir := Tracker{store: s, opts: TrackOptions{Vars: s.vars, Now: now}, scope: newScope(dir, exclude), run: dead, start: logged, touched: map[string]bool{}}
	for path := range logged {
		heir.touched[path] = true
	}
	if header, walked, err := readManifest(dead.path(manifestFile)); err == nil {
		if dead.shared, err = openPack(s.path(snapshotsDir, shortHash(dir), header.Pack)); err != nil {
			return err
		}
		walked.overlay(logged)
		heir.start = walked
	} else if !isAbsent(err) {
		return err
	}
	heir.last, heir.author = heir.start, newAuthorship()
	// When it could write is not known, so only what others' file tools wrote is left out.
	heir.author.scannedIn, heir.author.periods, heir.author.unscanned = period{To: dead.header.Started}, []period{{}}, true
	origin := dead.header.Origin
	origin.RunStatus = killed
	_, err = heir.record(ctx, record{Origin: origin})
	return err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
