package change

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"dshkit/core"
)

// largeContent stands for the content of a file that is too large to be held in
// memory. Only an accept, and the undo of one, move such files.
type largeContent struct {
	File   rawPath `json:"file"`   // where it can be read
	SHA256 string  `json:"sha256"` // empty if it was never read, and so is known by its size and time
	Size   int64   `json:"size"`
	Time   int64   `json:"time"` // of its last modification; 0 if that does not matter
}

func (c *largeContent) same(other *largeContent) bool {
	switch {
	case c == nil || other == nil:
		return c == other
	case c.SHA256 == "" || other.SHA256 == "":
		return c.Size == other.Size && c.Time == other.Time
	}
	return c.SHA256 == other.SHA256
}

func (c *largeContent) writeTo(w io.Writer) error {
	file, err := os.OpenFile(string(c.File), readFlags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	n, err := io.Copy(w, file)
	if err == nil && n != c.Size {
		err = fmt.Errorf("%s has %d bytes, not %d", c.File, n, c.Size)
	}
	return err
}

func hashLarge(name string, size, modified int64) (*largeContent, error) {
	c, hash := &largeContent{File: rawPath(name), Size: size, Time: modified}, sha256.New()
	err := c.writeTo(hash)
	c.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return c, err
}

// readLike is Read, in the form in which the file can be compared with expected.
func readLike(dir, path string, expected *Version) (*Version, error) {
	if expected != nil && expected.Large != nil {
		if info, blocker, _ := lstatBelow(dir, path); info != nil && blocker == "" && info.Mode().IsRegular() {
			large, err := hashLarge(filepath.Join(dir, path), info.Size(), info.ModTime().UnixNano())
			return &Version{Mode: info.Mode() & modeBits, Large: large}, err
		}
	}
	return Read(dir, path)
}

// keepLarge copies the large files that the moves replace to the run's folder, so that they can be put back.
func (j journal) keepLarge(r *run) error {
	for _, m := range j.Moves {
		if m.From != nil && m.From.Large != nil {
			kept := r.path(beforePrefix + shortHash(string(m.Path)))
			if err := core.ReplaceFile(kept, core.PrivateFile, m.From.Large.writeTo); err != nil {
				return err
			}
			m.From.Large.File = rawPath(kept)
		}
	}
	return nil
}

// The names of the files beside a record's pack start with these.
const (
	beforePrefix = "before-"
	afterPrefix  = "file-"
)

// setAside puts beside a record's pack the files that it cannot hold, if they would otherwise be lost.
func (t *Tracker) setAside(r record, pair *pathPair) (err error) {
	keep := func(prefix, source string) string {
		name := prefix + shortHash(string(pair.Path))
		// A link leaves the source whole, should this be killed.
		if to := t.store.path(recordsDir, r.Change.ID, name); os.Link(source, to) != nil && !exists(to) {
			err = errors.Join(err, copyPrivately(source, to))
		}
		return name
	}
	if r.Change.State == Held && pair.After.isFile() && (pair.After.Gap != "" || pair.acceptObstacle() != "") {
		pair.Aside = keep(afterPrefix, t.scope.abs(string(pair.Path)))
	}
	m := t.moved[pair.Path]
	moved := func(prefix string, v *Version, i *image) string {
		if v == nil || v.Large == nil || !i.isFile() || i.Gap == "" {
			return ""
		}
		i.Gap = TooLarge // even if it is ignored by now
		return keep(prefix, string(v.Large.File))
	}
	pair.AsideBefore = moved(beforePrefix, m.From, pair.Before)
	pair.Aside = cmp.Or(moved(afterPrefix, m.To, pair.After), pair.Aside)
	return err
}

// copyPrivately moves what it may not read.
func copyPrivately(from, to string) error {
	file, err := os.OpenFile(from, readFlags, 0)
	if err != nil {
		return os.Rename(from, to)
	}
	defer file.Close()
	return core.ReplaceFile(to, core.PrivateFile, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (i *image) tooLarge() bool { return i != nil && i.Mode.IsRegular() && i.Gap == TooLarge }

// obstacle says why a path cannot be moved both ways between its two versions, if it cannot.
func (p pathPair) obstacle() Omission {
	return p.obstacleGiven(p.Before.tooLarge() && p.AsideBefore != "")
}

// acceptObstacle is obstacle for the way from Before to After, on which Before need only be recognized.
func (p pathPair) acceptObstacle() Omission {
	return p.obstacleGiven(p.Before.tooLarge() && p.Before.Time != 0)
}

func (p pathPair) obstacleGiven(beforeWillDo bool) Omission {
	switch {
	case isOutside(string(p.Path)):
		return Outside
	case p.Before.isFolder() && p.After.isFolder():
		return ""
	case p.Before != nil && p.Before.Gap != "" && !beforeWillDo:
		return p.Before.Gap
	case p.After.tooLarge() && p.Aside != "":
		return ""
	}
	return p.After.gap()
}

// versions gives both ends of a pair that has no obstacle.
func (p pathPair) versions(images *pack) (before, after *Version, err error) {
	version := func(i *image, aside string) (*Version, error) {
		switch {
		case !i.tooLarge():
			return i.version(images, "")
		case aside == "":
			return &Version{Mode: i.Mode, Large: &largeContent{Size: i.Size, Time: i.Time}}, nil
		}
		large, err := hashLarge(filepath.Join(filepath.Dir(images.file.Name()), aside), i.Size, 0)
		return &Version{Mode: i.Mode, Large: large}, err
	}
	before, errBefore := version(p.Before, p.AsideBefore)
	after, errAfter := version(p.After, p.Aside)
	return before, after, errors.Join(errBefore, errAfter)
}

// asideNotes says where the held files are that cannot be accepted.
func (s *Stored) asideNotes() (notes []string) {
	for _, pair := range s.record.Paths {
		if obstacle := pair.acceptObstacle(); pair.Aside != "" && obstacle != "" {
			notes = append(notes, fmt.Sprintf("%s cannot be accepted (%s); copy it from %s", pair.Path, obstacle, filepath.Join(filepath.Dir(s.pack), pair.Aside)))
		}
	}
	return notes
}
