package change

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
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
	Aside   string   `json:"aside,omitempty"`   // held and not restorable: the file beside the pack that is its After
	Line    *File    `json:"line,omitempty"`    // of a folder that the change lists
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

// record completes r with the difference between the start and now, and stores it.
func (t *Tracker) record(ctx context.Context, r record) (*Change, error) {
	began := time.Now()
	now, err := t.rescan(ctx)
	if err != nil {
		return nil, err
	}
	header, differences := t.run.header, t.ownDifferences(ctx, now, began)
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

func (c *Change) markShared(differences []difference) {
	shared := map[string]bool{}
	for _, d := range differences {
		if d.shared {
			shared[d.path] = true
		}
	}
	for i, file := range c.Files {
		c.Files[i].Shared = shared[file.Path] || shared[file.OldPath]
	}
	if len(shared) > 0 {
		c.Notes = append(c.Notes, "another run was working here at the same time, and these may hold its work: "+named(slices.Sorted(maps.Keys(shared))))
	}
}

// lostRepositories names each .git or the like that has gone, since none is ever saved.
func lostRepositories(start, now snapshot) []string {
	var lost []string
	for path, e := range start {
		if !e.is(excluded) || !tree.IsVCS(filepath.Base(path)) {
			continue
		}
		if after, known := now.lookup(path); known && !after.is(present) {
			lost = append(lost, path)
		}
	}
	if slices.Sort(lost); len(lost) == 0 {
		return nil
	}
	return []string{"deleted or moved, which review cannot follow or take back: " + named(lost)}
}

func (r record) isWhole() bool {
	return !slices.ContainsFunc(r.Change.NotCovered, func(gap Gap) bool { return gap.Reason == TooMany })
}

// gap is that of the entry, but that without a shell a folder only ever goes when it is empty.
func (t *Tracker) gap(e entry) Omission {
	if e.mode.IsDir() && t.run.shared == nil {
		return ""
	}
	return e.gap()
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
			s.add(edit, err == nil && t.gap(d.before) == "" && (!d.after.isFile() || d.after.gap() == "") && !isOutside(d.path))
			continue
		}
		if before == nil {
			before, after = t.start.occupied(), now.occupied()
		}
		// A folder is worth a line of its own only if what is in it does not imply it.
		folder := folderLine(d)
		switch folder.Status {
		case Added:
			if after[d.path] || t.gap(d.after) != "" {
				continue
			}
		case Deleted:
			if folder.Omitted = t.gap(d.before); before[d.path] && folder.Omitted == "" {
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
	return sortedGaps(found)
}

func sortedGaps(found []Gap) []Gap {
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
	lines := map[string]*File{}
	for _, file := range r.Change.Files {
		if file.Folder {
			lines[file.Path] = &file
		}
	}
	for _, d := range differences {
		before, errBefore := t.keep(images, d.before)
		after, errAfter := t.keep(images, d.after)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		pair := pathPair{Path: rawPath(d.path), Before: before, After: after, Omitted: t.omission(d), Own: t.author.byToolsAlone(d), Shared: d.shared, Line: lines[d.path]}
		if r.Change.State == Held && after.isFile() && pair.obstacle() != "" {
			if pair.Aside, err = t.setAside(r.Change.ID, d.path); err != nil {
				return err
			}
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
