package change

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

// parts names some of a change: for each path the ids of hunks, and whole for all that is left of it.
type parts map[rawPath][]string

const whole = "*"

func (p parts) hasWhole(path string) bool { return slices.Contains(p[rawPath(path)], whole) }

// plan gathers what an undo or an accept has to do to a workspace.
type plan struct {
	dir     string
	reverse bool // from After to Before
	edits   map[string]Edit
	folders map[rawPath]folderMove
	private map[string]bool // ignored when they were recorded
	notes   []string

	stale, blocked []string
}

func newPlan(dir rawPath, reverse bool) *plan {
	return &plan{dir: string(dir), reverse: reverse, edits: map[string]Edit{}, folders: map[rawPath]folderMove{}, private: map[string]bool{}}
}

// take adds the selected files of a change, less the parts that are done, and returns the parts that it took.
func (p *plan) take(s *Stored, files []FileDetail, selection Selection, done parts) (parts, error) {
	taken, split := parts{}, map[string]bool{}
	for _, pair := range s.record.Paths {
		split[string(pair.Path)] = pair.Split
	}
	for _, file := range files {
		already := done[rawPath(file.Path)]
		ids := slices.DeleteFunc(idsOf(hunksNamed(file.Hunks, selection.Hunks)), func(id string) bool { return slices.Contains(already, id) })
		switch {
		case done.hasWhole(file.Path):
		case selection.takesWhole(file.File) && split[file.Path]: // the hunks accepted earlier may have been undone
			taken[rawPath(file.Path)] = p.takeHunks(file, idsOf(file.Hunks), nil)
		case selection.takesWhole(file.File), len(ids) > 0 && !file.isText():
			for _, path := range file.paths() {
				taken[rawPath(path)] = []string{whole}
			}
		case len(ids) > 0:
			taken[rawPath(file.Path)] = p.takeHunks(file, ids, already)
		}
	}
	images, err := readPack(s.pack)
	if err != nil {
		return nil, err
	}
	defer images.close()
	p.takeFolders(s.record.Paths, selection, taken, done)
	for _, pair := range s.record.Paths {
		if slices.Equal(taken[pair.Path], []string{whole}) {
			p.takeWhole(pair, images, done[pair.Path])
		}
	}
	return taken, nil
}

func idsOf(hunks []NamedHunk) []string {
	ids := make([]string, len(hunks))
	for i, hunk := range hunks {
		ids[i] = hunk.ID
	}
	return ids
}

// isText reports whether the file's hunks can be taken one by one.
func (f FileDetail) isText() bool {
	return f.Before != nil && f.After != nil && !f.Before.isLink() && !f.After.isLink()
}

func (f File) paths() []string {
	if f.OldPath != "" {
		return []string{f.OldPath, f.Path}
	}
	return []string{f.Path}
}

func ends[T any](before, after T, reverse bool) (from, to T) {
	if reverse {
		return after, before
	}
	return before, after
}

func (p *plan) takeWhole(pair pathPair, images *pack, doneHunks []string) {
	path, obstacle := string(pair.Path), pair.obstacle()
	if !p.reverse {
		obstacle = pair.acceptObstacle()
	}
	var edit Edit
	if obstacle == "" {
		var err error
		if edit.Before, edit.After, err = pair.versions(images); err != nil {
			obstacle = Unreadable
		}
	}
	if obstacle != "" {
		p.blocked = append(p.blocked, fmt.Sprintf("%s (%s)", path, obstacle))
		return
	}
	if p.addFolder(pair); !pair.hasFile() {
		return
	}
	from, to := ends(edit.Before, edit.After, p.reverse)
	if len(doneHunks) > 0 {
		hunks := hunksNamed(NameHunks(path, Diff(edit.Before.Data, edit.After.Data)), doneHunks)
		from = &Version{Mode: from.Mode, Data: splice(from.Data, stretches(hunks, p.reverse))}
	}
	p.private[path] = p.private[path] || pair.Omitted == Ignored
	p.move(path, from, to)
}

// move follows on from any move of the same path that is already planned.
func (p *plan) move(path string, from, to *Version) {
	if planned, ok := p.edits[path]; ok {
		if !identical(planned.After, from) {
			p.stale = append(p.stale, path)
		}
		from = planned.Before
	}
	p.edits[path] = Edit{Path: path, Before: from, After: to}
}

// takeHunks plans the hunks on the file as it is now. The last of a file's hunks takes its mode along.
func (p *plan) takeHunks(file FileDetail, ids, already []string) []string {
	from, to := ends(file.Before, file.After, p.reverse)
	with := func(ids []string) []stretch { return stretches(hunksNamed(file.Hunks, ids), p.reverse) }
	current, _ := Read(p.dir, file.Path) // nil if it cannot be
	if planned, ok := p.edits[file.Path]; ok {
		current = planned.After
	}
	if current == nil || current.isLink() {
		p.stale = append(p.stale, file.Path)
		return ids
	}
	next := &Version{Mode: current.Mode}
	if slices.Equal(current.Data, splice(from.Data, with(already))) {
		next.Data = splice(from.Data, with(slices.Concat(already, ids)))
	} else if moved, sure := relocate(with(ids), from.Data, current.Data); sure {
		next.Data = splice(current.Data, moved)
	} else {
		p.stale = append(p.stale, fmt.Sprintf("%s (at hunk %s)", file.Path, named(ids)))
	}
	if len(ids)+len(already) == len(file.Hunks) {
		if ids = append(ids, whole); current.Mode == from.Mode {
			next.Mode = to.Mode
		}
	}
	p.move(file.Path, current, next)
	return ids
}

// takeFolders adds the folders that came or went with the files that are taken.
func (p *plan) takeFolders(pairs []pathPair, selection Selection, taken, done parts) {
	above := map[string]bool{}
	for path := range taken {
		for parent := range parents(string(path)) {
			above[parent] = true
		}
	}
	for _, pair := range pairs {
		path := string(pair.Path)
		if pair.hasFile() || pair.Before.isFolder() && pair.After.isFolder() || done.hasWhole(path) || isOutside(path) {
			continue
		}
		// A folder that was never looked into is not made anew, since it would be empty.
		if _, to := ends(pair.Before, pair.After, p.reverse); above[path] || selection.takesWhole(File{Path: path}) && (to == nil || to.Gap == "") {
			p.addFolder(pair)
		}
	}
}

func (p *plan) addFolder(pair pathPair) {
	mode := func(i *image) fs.FileMode {
		if i.isFolder() {
			return i.Mode
		}
		return 0
	}
	var m folderMove
	if m.from, m.to = ends(mode(pair.Before), mode(pair.After), p.reverse); m.from == m.to {
		return
	}
	if planned, ok := p.folders[pair.Path]; ok {
		m.from = planned.from
	}
	p.folders[pair.Path] = m
}

// check refuses what is already known not to work.
func (p *plan) check() error {
	if len(p.blocked) > 0 {
		return core.Errorf(core.Rejected, "not restorable: %s", named(p.blocked)).
			WithHint("nothing was changed; name the other files with --file")
	}
	return staleError(p.stale, true)
}

// carryOut moves the files and stores that as a change, after base. It also
// replaces the records in updates. All of that happens, or none of it.
func (s *Store) carryOut(ctx context.Context, p *plan, base record, updates []record) (*Change, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	t := s.Track(p.dir, TrackOptions{Vars: s.vars})
	t.deciding, t.private, t.moved = true, p.private, map[rawPath]move{}
	defer t.Close()
	checked, edits, err := t.prepareApply(ctx, p)
	if err != nil {
		return nil, err
	}
	if base.Change.ID == "" {
		base.Change.ID = t.run.id
	}
	if checked.journal.Records, err = s.rawRecords(append(updates, base)); err != nil {
		return nil, err
	}
	var made *Change
	err = t.apply(ctx, checked, edits, func() (err error) {
		for _, m := range checked.journal.Moves {
			t.moved[m.Path] = m
		}
		base.Change.Notes = slices.Concat(p.notes, p.keptFolders())
		made, err = t.record(context.WithoutCancel(ctx), base)
		for i := 0; err == nil && i < len(updates); i++ {
			err = s.save(updates[i])
		}
		return storeError(err)
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

// prepareApply makes the checks that do not depend on the files, and then opens the tracker.
func (t *Tracker) prepareApply(ctx context.Context, p *plan) (*checker, []Edit, error) {
	edits := slices.SortedFunc(maps.Values(p.edits), func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	checked, err := t.checkerFor(edits)
	if err == nil {
		err = checked.exactly(p.folders)
	}
	if err == nil {
		err = t.open(ctx)
	}
	return checked, edits, err
}

func (p *plan) keptFolders() []string {
	var kept []rawPath
	for _, path := range slices.Sorted(maps.Keys(p.folders)) {
		if info, _ := lstat(filepath.Join(p.dir, string(path))); p.folders[path].to == 0 && info != nil && info.IsDir() {
			kept = append(kept, path)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return []string{"folders kept because they hold other files: " + named(kept)}
}
