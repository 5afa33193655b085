package change

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

// journal is an apply under way. While it is on disk, the apply has not happened.
type journal struct {
	Moves   []move                  `json:"moves"`
	Folders map[rawPath]fs.FileMode `json:"folders"` // those there at the start that may be removed

	// Of an undo or accept.
	Exact   bool                    `json:"exact,omitzero"`    // a folder goes because it is unwanted, not because it is left empty
	Wanted  map[rawPath]fs.FileMode `json:"wanted,omitempty"`  // folders' new modes, with fs.ModeDir; zero for unwanted
	Records map[string][]byte       `json:"records,omitempty"` // as they were, by id; empty for one that was not there
}

type move struct {
	Path rawPath  `json:"path"`
	From *Version `json:"from"`
	To   *Version `json:"to"`
}

func identical(a, b *Version) bool {
	return a.sameContent(b) && (a == nil || a.isLink() || a.Mode == b.Mode)
}

func (j journal) carryOut(ctx context.Context, s *Store, r *run, commit func() error) error {
	w, err := newWriter(r)
	if err != nil {
		return err
	}
	defer w.root.Close()
	if err = j.keepLarge(r); err == nil {
		err = core.ReplaceFile(r.path(journalFile), core.PrivateFile, func(w io.Writer) error { return json.MarshalWrite(w, j) })
	}
	if err != nil {
		return storeError(err)
	}
	if err = j.forward(ctx, w); err == nil {
		err = commit()
	}
	if err != nil {
		if errBack := errors.Join(j.backward(w), s.restoreRecords(j.Records)); errBack != nil {
			return fmt.Errorf("%w; and putting the files back failed, which the next run tries again: %w", err, errBack)
		}
	}
	return errors.Join(err, os.Remove(r.path(journalFile)))
}

// forward deletes first, since a file may be in the way of a folder and a folder of a file.
func (j journal) forward(ctx context.Context, w writer) error {
	if j.Exact {
		w.unlock(j.Folders)
	}
	err := j.putAll(ctx, w, true)
	if err == nil {
		err = j.arrange(w)
	}
	if err == nil {
		err = j.putAll(ctx, w, false)
	}
	if err != nil {
		return err
	}
	if j.Exact {
		return w.setModes(j.finalModes())
	}
	for _, m := range j.Moves {
		if m.To == nil {
			w.removeEmptyParents(string(m.Path), nil)
		}
	}
	return nil
}

func (j journal) putAll(ctx context.Context, w writer, deletions bool) error {
	for _, m := range j.Moves {
		if (m.To == nil) != deletions {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.put(string(m.Path), m.To); err != nil {
			return err
		}
	}
	return nil
}

// backward undoes the moves that were made. A path that holds anything else
// than their outcome was either not reached or has been changed since, and stays.
func (j journal) backward(w writer) (err error) {
	if j.Exact {
		w.unlock(j.finalModes())
		defer func() { err = errors.Join(err, w.setModes(j.Folders)) }()
	}
	for _, m := range j.Moves {
		name := string(m.Path)
		_ = w.root.Remove(w.tempBeside(name))
		if m.From == nil {
			if w.holds(name, m.To) {
				err = errors.Join(err, w.put(name, nil))
			}
			w.removeEmptyParents(name, j.Folders)
		}
	}
	for _, folder := range innermostFirst(j.Wanted) {
		if _, isFolder := w.folderMode(string(folder)); isFolder {
			w.removeEmptyParents(string(folder)+"/", j.Folders)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(j.Folders)) {
		if name := string(folder); w.holds(name, nil) && w.root.Mkdir(name, core.PrivateDir) == nil && !j.Exact {
			err = errors.Join(err, w.root.Chmod(name, j.Folders[folder]))
		}
	}
	for _, m := range j.Moves {
		if m.From != nil && w.holds(string(m.Path), m.To) {
			if errPut := w.put(string(m.Path), m.From); !errors.Is(errPut, fs.ErrExist) { // newer files are in the way
				err = errors.Join(err, errPut)
			}
		}
	}
	return err
}

// rollBack undoes the apply that a run left half done, if there is one.
func (s *Store) rollBack(ctx context.Context, r *run) error {
	data, err := os.ReadFile(r.path(journalFile))
	if isAbsent(err) {
		return nil
	}
	var j journal
	if err = errors.Join(err, json.Unmarshal(data, &j)); err != nil {
		return err
	}
	return s.locked(ctx, string(r.header.Dir), func() error {
		w, err := newWriter(r)
		if err == nil {
			defer w.root.Close()
			err = j.backward(w)
		} else if isAbsent(err) {
			err = nil
		}
		if err = errors.Join(err, s.restoreRecords(j.Records)); err != nil {
			return err
		}
		return os.Remove(r.path(journalFile))
	})
}

// rawRecords reads what is stored under the ids of records that are about to be written.
func (s *Store) rawRecords(records []record) (map[string][]byte, error) {
	raw := map[string][]byte{}
	for _, r := range records {
		data, err := os.ReadFile(s.path(recordsDir, r.Change.ID, recordFile))
		if err != nil && !isAbsent(err) {
			return nil, storeError(err)
		}
		raw[r.Change.ID] = data
	}
	return raw, nil
}

func (s *Store) restoreRecords(raw map[string][]byte) (err error) {
	for id, data := range raw {
		if len(data) == 0 {
			err = errors.Join(err, s.removeRecord(id))
		} else if exists(s.path(recordsDir, id)) {
			err = errors.Join(err, core.WriteFile(s.path(recordsDir, id, recordFile), core.PrivateFile, data))
		}
	}
	return err
}
