package change

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/tree"
)

// record is a change as it is stored. With the pack beside it, it holds all
// that undoing or redoing the change takes.
type record struct {
	Change     Change     `json:"change"`
	Origin     Origin     `json:"origin"`
	Dir        rawPath    `json:"dir"`
	Started    time.Time  `json:"started"`
	Ended      time.Time  `json:"ended"`
	HeadBefore tree.Head  `json:"headBefore"`
	HeadAfter  tree.Head  `json:"headAfter"`
	Paths      []pathPair `json:"paths"`

	Within []string  `json:"within,omitempty"` // the captures that the run was part of
	Undoes []undoing `json:"undoes,omitempty"`
	Undone parts     `json:"undone,omitempty"`
}

// pathPair is one file, link or folder at both ends. Nil is "nothing there".
type pathPair struct {
	Path    rawPath  `json:"path"`
	Before  *image   `json:"before"`
	After   *image   `json:"after"`
	Omitted Omission `json:"omitted,omitempty"` // the content is not to be shown, even if it is saved
	Own     bool     `json:"own,omitzero"`      // by the run's file tools alone
	Shared  bool     `json:"shared,omitzero"`   // as in File
	Split   bool     `json:"split,omitzero"`    // held, and some of its hunks have been accepted
	Line    *File    `json:"line,omitempty"`    // of a folder that the change lists

	// Files beside the pack, for versions that it cannot hold.
	Aside       string `json:"aside,omitempty"`
	AsideBefore string `json:"asideBefore,omitempty"`
}

type image struct {
	Mode   fs.FileMode `json:"mode"`
	Size   int64       `json:"size"`
	SHA256 string      `json:"sha256,omitempty"` // set if the content is in the pack
	Offset int64       `json:"offset"`
	Gap    Omission    `json:"gap,omitempty"`
	Time   int64       `json:"time,omitzero"` // when a file that is too large was modified
}

// maxGaps keeps a run's result short. The record lists them all.
const maxGaps = 50

// record completes r with the difference between the start and now, and stores it.
func (t *Tracker) record(ctx context.Context, r record) (*Change, error) {
	began := time.Now()
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, err
	}
	header, differences := t.run.header, t.ownDifferences(ctx, now, since(began))
	if header.HeldFor != "" {
		if differences, err = t.forWorkspace(differences); err != nil {
			return nil, err
		}
	}
	r.Change.ID, r.Change.State, r.Change.Files = cmp.Or(r.Change.ID, t.run.id), Applied, t.summarize(differences, now)
	if t.run.shared != nil {
		r.Change.NotCovered = gaps(t.start, now)
		r.Change.Notes = lostRepositories(t.start, now)
	}
	if t.unclear != nil && len(differences) > 0 && !t.deciding {
		r.Change.Notes = append(r.Change.Notes, t.unclear.Error()+"; so every untracked file counts as ignored")
	}
	r.Change.markShared(differences)
	if len(r.Change.Files)+len(r.Change.Notes) == 0 && r.isWhole() && !t.deciding {
		return nil, nil
	}
	r.Dir, r.Within = header.Dir, header.Within
	r.Started, r.Ended, r.HeadBefore, r.HeadAfter = header.Started, t.opts.Now(), header.Head, headOf(t.scope.dir)
	if header.HeldFor != "" { // a commit in the copy is no part of the change
		r.Dir, r.Change.State, r.HeadAfter = header.HeldFor, Held, header.Head
	}
	if err = t.write(differences, r); err != nil {
		return nil, err
	}
	change := r.Change
	if more := len(change.NotCovered) - maxGaps; more > 0 {
		change.NotCovered, change.NotCoveredMore = change.NotCovered[:maxGaps], more
	}
	return &change, nil
}

// write stores the images and then the record, which is what makes the change exist.
func (t *Tracker) write(differences []difference, r record) error {
	if err := os.MkdirAll(t.store.path(recordsDir, r.Change.ID), core.PrivateDir); err != nil {
		return err
	}
	images, err := openPack(t.store.path(recordsDir, r.Change.ID, packFile))
	if err != nil {
		return err
	}
	defer images.close()
	files := map[string]*File{}
	for i, file := range r.Change.Files {
		files[file.Path] = &r.Change.Files[i]
	}
	for _, d := range differences {
		before, errBefore := t.keep(images, d.before)
		after, errAfter := t.keep(images, d.after)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		pair := pathPair{Path: rawPath(d.path), Before: before, After: after, Omitted: t.omission(d), Own: t.author.byToolsAlone(d), Shared: d.shared}
		if err := t.setAside(r, &pair); err != nil {
			return err
		}
		if file := files[d.path]; file != nil && file.Folder {
			pair.Line = file
		} else if file != nil && pair.Aside+pair.AsideBefore != "" {
			file.Restorable = pair.obstacle() == ""
		}
		r.Paths = append(r.Paths, pair)
	}
	if err := images.sync(); err != nil {
		return err
	}
	return t.store.save(r)
}

func (s *Store) save(r record) error {
	data, err := json.Marshal(r, core.LenientJSON())
	if err != nil {
		return err
	}
	return core.WriteFile(s.path(recordsDir, r.Change.ID, recordFile), core.PrivateFile, data)
}

func (t *Tracker) keep(images *pack, e entry) (*image, error) {
	if !e.is(present) {
		return nil, nil
	}
	kept := &image{Mode: e.mode, Size: e.size, Gap: t.gap(e)}
	if kept.tooLarge() {
		kept.Time = e.stamp.mtime
	}
	if !e.is(saved) {
		return kept, nil
	}
	data, err := t.run.content(e)
	if errors.Is(err, errDamaged) {
		kept.Gap = Unreadable
		return kept, nil
	}
	if err == nil {
		kept.SHA256 = hex.EncodeToString(e.hash[:])
		kept.Offset, err = images.put(e.hash, data)
	}
	return kept, err
}
