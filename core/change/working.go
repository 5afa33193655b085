package change

import (
	"context"
	"os"

	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/tree"
)

// Begin says that a run is working in the tracker's folder until Close, so that
// nothing is undone or accepted under it. It waits for an undo or accept that is
// under way. A store that cannot be written is no reason to stop a run that may
// only read, so that is left for its first write to find.
func (t *Tracker) Begin(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.working != nil || os.MkdirAll(t.store.path(workingDir), core.PrivateDir) != nil {
		return
	}
	gate := flock.New(t.store.path(gateFile))
	if _, err := gate.TryRLockContext(ctx, lockRetry); err != nil {
		return
	}
	defer gate.Close()
	sign := flock.New(t.store.path(workingDir, newID()))
	if os.WriteFile(sign.Path(), []byte(tree.Resolve(t.dir)), core.PrivateFile) == nil && sign.RLock() == nil {
		t.working = sign
	}
}

func (t *Tracker) leave() {
	if t.working != nil {
		_ = t.working.Close()
		_ = os.Remove(t.working.Path()) // or else the next to look finds it unlocked
		t.working = nil
	}
}

// deciding runs work while no other change is undone, accepted or rejected, and no run begins.
func (s *Store) deciding(ctx context.Context, work func() error) error {
	gate := flock.New(s.path(gateFile))
	if _, err := gate.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer gate.Close()
	return work()
}

// WhileIdle runs work while no run begins. It is core.Locked if one is working in dir.
func (s *Store) WhileIdle(ctx context.Context, dir string, work func() error) error {
	if err := os.MkdirAll(s.path(workingDir), core.PrivateDir); err != nil {
		return storeError(err)
	}
	return s.deciding(ctx, func() error {
		if err := s.checkIdle(dir); err != nil {
			return err
		}
		return work()
	})
}

// busyFolders lists where runs are working, and clears away the signs of killed
// ones. The caller holds the gate.
func (s *Store) busyFolders() (folders []string) {
	for _, name := range s.list(workingDir) {
		sign := flock.New(s.path(workingDir, name), flock.SetFlag(os.O_RDWR))
		if dead, _ := sign.TryLock(); dead {
			_ = sign.Close()
			_ = os.Remove(sign.Path())
		} else if folder, err := os.ReadFile(sign.Path()); err == nil {
			folders = append(folders, string(folder))
		}
	}
	return folders
}

func (s *Store) checkIdle(dir string) error {
	for _, folder := range s.busyFolders() {
		if nested(dir, folder) {
			return core.Errorf(core.Locked, "a run is working in %s", folder).WithHint("nothing was changed; try again when it has ended")
		}
	}
	return nil
}

// nested reports whether two folders are the same, or one holds the other.
func nested(a, b string) bool {
	_, below := within(a, b)
	_, above := within(b, a)
	return below || above
}
