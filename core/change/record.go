package change

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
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
}

// pathPair is one file, link or folder at both ends. Nil is "nothing there".
type pathPair struct {
	Path    rawPath  `json:"path"`
	Before  *image   `json:"before"`
	After   *image   `json:"after"`
	Omitted Omission `json:"omitted,omitempty"` // the content is not to be shown, even if it is saved
}

type image struct {
	Mode   fs.FileMode `json:"mode"`
	Size   int64       `json:"size"`
	SHA256 string      `json:"sha256,omitempty"` // set if the content is in the pack
	Offset int64       `json:"offset"`
	Gap    Omission    `json:"gap,omitempty"`
}

// maxGaps keeps a run's result short. The record lists them all.
const maxGaps = 50

func (t *Tracker) record(ctx context.Context, origin Origin) (*Change, error) {
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, err
	}
	differences := compare(t.start, now)
	change := Change{ID: t.run.id, State: Applied, Files: t.summarize(differences, now)}
	if t.run.shared != nil {
		change.NotCovered = gaps(t.start, now)
	}
	if len(change.Files) == 0 && !slices.ContainsFunc(change.NotCovered, func(gap Gap) bool { return gap.Reason == TooMany }) {
		return nil, nil
	}
	err = t.write(differences, record{
		Change: change, Origin: origin, Dir: t.run.header.Dir,
		Started: t.run.header.Started, Ended: t.opts.Now(), HeadBefore: t.run.header.Head, HeadAfter: headOf(t.scope.dir),
	})
	if err != nil {
		return nil, err
	}
	if more := len(change.NotCovered) - maxGaps; more > 0 {
		change.NotCovered, change.NotCoveredMore = change.NotCovered[:maxGaps], more
	}
	return &change, nil
}

func (t *Tracker) summarize(differences []difference, now snapshot) []File {
	var s summary
	var before, after map[string]bool
	for _, d := range differences {
		if d.hasFile() {
			edit, err := t.edit(d)
			if err != nil {
				edit.Omitted = Unreadable
				t.store.forgetSnapshot(workspaceKey(t.scope.dir))
			}
			s.add(edit, err == nil && d.before.gap() == "" && d.after.gap() == "")
			continue
		}
		if before == nil {
			before, after = t.start.occupied(), now.occupied()
		}
		// A folder is worth a line of its own only if what is in it does not imply it.
		folder := File{Path: d.path, Status: Modified, Folder: true, Restorable: true}
		switch {
		case !d.before.is(present):
			if folder.Status = Added; after[d.path] || d.after.gap() != "" {
				continue
			}
		case !d.after.is(present):
			if folder.Status, folder.Omitted = Deleted, d.before.gap(); before[d.path] {
				continue
			}
			folder.Restorable = folder.Omitted == ""
		}
		s.all = append(s.all, folder)
	}
	return s.files()
}

// occupied is the set of folders that hold something.
func (s snapshot) occupied() map[string]bool {
	folders := map[string]bool{}
	for path, e := range s {
		if e.is(present) {
			folders[parentOf(path)] = true
		}
	}
	return folders
}

// gaps lists what either snapshot missed, with the expected, ignored things last.
func gaps(snapshots ...snapshot) []Gap {
	var found []Gap
	for _, s := range snapshots {
		for path, e := range s {
			if reason := e.gap(); reason != "" {
				found = append(found, Gap{Path: path, Reason: reason})
			}
		}
	}
	rank := func(gap Gap) int { return slices.Index([]Omission{TooMany, Unreadable, TooLarge, Ignored}, gap.Reason) }
	slices.SortFunc(found, func(a, b Gap) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Path, b.Path)) })
	return slices.Compact(found)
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
	for _, d := range differences {
		before, errBefore := t.keep(images, d.before)
		after, errAfter := t.keep(images, d.after)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		r.Paths = append(r.Paths, pathPair{Path: rawPath(d.path), Before: before, After: after, Omitted: t.omission(d)})
	}
	data, err := json.Marshal(r, core.LenientJSON())
	if err = errors.Join(err, images.sync()); err != nil {
		return err
	}
	return core.WriteFile(t.store.path(recordsDir, r.Change.ID, recordFile), core.PrivateFile, data)
}

func (t *Tracker) keep(images *pack, e entry) (*image, error) {
	if !e.is(present) {
		return nil, nil
	}
	kept := &image{Mode: e.mode, Size: e.size, Gap: e.gap()}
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
