package change

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"dshkit/core"
	"dshkit/core/tree"
)

// PrivateCopy is a copy of a project that one run works in. It lies in
// HOME/copies/KEY, beside a lock that its run holds.
type PrivateCopy struct {
	Original string // the project's root
	Root     string // what that has become
	Dir      string // what the workspace has become

	store  *Store
	folder string
	opts   CopyOptions
	lock   *flock.Flock
}

func (s *Store) copies() string { return filepath.Join(tree.Resolve(s.home), "copies") }

// NewCopy copies the project that dir lies in. The copies made for one session
// take the same place, so that paths in its earlier turns still lead there.
func (s *Store) NewCopy(ctx context.Context, dir, session string, opts CopyOptions) (*PrivateCopy, error) {
	key := newID()
	if session != "" {
		key = shortHash(session)[:len(key)]
	}
	c := s.privateCopy(key)
	c.Original, c.opts = tree.ProjectRoot(tree.Resolve(dir)), opts
	c.Root = filepath.Join(c.folder, "copy", filepath.Base(c.Original)) // tools such as npm print the name

	// Under the store's lock, or a sweep could take the new folder for an abandoned one.
	err := s.locked(ctx, s.copies(), func() error {
		if err := errors.Join(os.MkdirAll(s.copies(), core.PrivateDir), os.Mkdir(c.folder, core.PrivateDir)); err != nil {
			return err
		}
		return c.lock.Lock()
	})
	if err != nil {
		return nil, storeError(err)
	}
	if c.Dir, err = Copy(ctx, dir, c.Root, opts); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

func (s *Store) privateCopy(key string) *PrivateCopy {
	folder := filepath.Join(s.copies(), key)
	return &PrivateCopy{store: s, folder: folder, lock: flock.New(filepath.Join(folder, lockFile))}
}

// Redirect gives the place in the copy of an absolute path in the original, and any other path as it is.
func (c *PrivateCopy) Redirect(path string) string {
	return Redirect(path, c.Original, c.Root, c.opts.Home)
}

// Redirect is PrivateCopy.Redirect for any likeness, at root in dshkit's home, of the project at original.
func Redirect(path, original, root, home string) string {
	home = tree.Resolve(home)
	_, homeInside := within(original, home) // and with it the copy itself
	for _, spelling := range []string{path, tree.Resolve(path)} {
		_, inHome := within(home, spelling)
		if rel, inside := within(original, spelling); inside && (!homeInside || !inHome) {
			return filepath.Join(root, rel)
		}
	}
	return path
}

// Scratch returns a store that goes with the copy, for changes that are not the user's.
func (c *PrivateCopy) Scratch() *Store { return NewStore(filepath.Join(c.folder, "state")) }

// Remove deletes the copy, unless it holds work that is not stored yet. That is left for SweepCopies.
func (c *PrivateCopy) Remove() error {
	defer c.lock.Close()
	if c.unfinished() {
		return nil
	}
	if c.Dir != "" {
		c.store.forgetSnapshot(shortHash(c.Dir))
	}
	// The lock goes last: without it, a sweep would join in.
	return errors.Join(RemoveCopy(filepath.Join(c.folder, "copy")), RemoveCopy(c.folder))
}

// unfinished reports whether an open run follows the copy.
func (c *PrivateCopy) unfinished() bool {
	return slices.ContainsFunc(c.store.list(openDir), func(id string) bool {
		header, _ := readHeader(c.store.path(openDir, id, logFile))
		_, inside := within(c.folder, string(header.Dir))
		return inside && exists(string(header.Dir))
	})
}

// SweepCopies holds the work of killed runs, and removes their copies. What fails stays for the next attempt.
func (s *Store) SweepCopies(ctx context.Context) {
	entries, _ := os.ReadDir(s.copies())
	for _, entry := range entries {
		c, abandoned := s.privateCopy(entry.Name()), false
		_ = s.locked(ctx, s.copies(), func() (err error) {
			abandoned, err = c.lock.TryLock()
			return err
		})
		if abandoned {
			s.mend(ctx, c.folder, time.Now)
			_ = c.Remove()
		}
	}
}
