package change

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/tree"
)

// Apply moves files from each edit's Before to its After, or touches nothing. An
// unsafe path is core.Rejected, and a file that differs from Before in content or
// type is core.Stale. An edit that leaves the mode alone keeps the mode on disk.
func (t *Tracker) Apply(ctx context.Context, edits []Edit) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(edits) == 0 {
		return nil
	}
	c, err := t.checkerFor(edits)
	if err == nil {
		err = t.open(ctx)
	}
	if err != nil {
		return err
	}
	return t.apply(ctx, c, edits, func() error { return nil })
}

func (t *Tracker) checkerFor(edits []Edit) (*checker, error) {
	return newChecker(tree.Resolve(t.dir), tree.Resolve(t.store.home), edits)
}

// apply calls commit when the files have moved, and moves them back if that fails.
func (t *Tracker) apply(ctx context.Context, c *checker, edits []Edit, commit func() error) error {
	if err := t.store.rollBack(ctx, t.run); err != nil { // of an earlier apply that could not be rolled back then
		return err
	}
	return t.store.locked(ctx, c.dir, func() error {
		if err := c.inspect(edits); err != nil {
			return err
		}
		paths := slices.Collect(maps.Keys(c.edits))
		for folder := range c.journal.finalModes() {
			paths = append(paths, string(folder))
		}
		return t.writing(ctx, paths, func() error { return c.journal.carryOut(ctx, t.store, t.run, commit) })
	})
}

// checker checks edits, and turns them into a journal.
type checker struct {
	dir       string
	offLimits []string
	edits     map[string]Edit
	folders   map[rawPath]folderMove
	journal   journal
}

// newChecker makes the checks that do not depend on the files.
func newChecker(dir, home string, edits []Edit) (*checker, error) {
	c := &checker{dir: dir, edits: make(map[string]Edit, len(edits)), journal: journal{Folders: map[rawPath]fs.FileMode{}}}
	c.offLimits = []string{home}
	if repo, ok := tree.RepoAt(tree.ProjectRoot(dir)); ok {
		c.offLimits = append(c.offLimits, repo.GitDir, repo.CommonDir) // which need not be called .git
	}
	for _, edit := range edits {
		if err := checkEdit(edit, dir, c.offLimits); err != nil {
			return nil, err
		}
		if _, twice := c.edits[edit.Path]; twice {
			return nil, core.Errorf(core.Rejected, "%s is edited twice", edit.Path)
		}
		c.edits[edit.Path] = edit
	}
	for _, edit := range edits {
		for parent := range parents(edit.Path) {
			if above := c.edits[parent].After; above != nil && edit.After != nil {
				if above.isLink() {
					return nil, throughLink(edit.Path, parent)
				}
				return nil, core.Errorf(core.Rejected, "%s would be both a file and the folder of %s", parent, edit.Path)
			}
		}
	}
	return c, nil
}

func checkEdit(edit Edit, dir string, offLimits []string) error {
	if err := CheckPath(edit.Path); err != nil {
		return err
	}
	if edit.Omitted != "" {
		return core.Errorf(core.Rejected, "the content of %s is not known (%s)", edit.Path, edit.Omitted)
	}
	if after := edit.After; after != nil && after.Mode&^(modeBits|fs.ModeSymlink) != 0 {
		return core.Errorf(core.Rejected, "%s would be neither a regular file nor a link", edit.Path)
	}
	for _, folder := range offLimits {
		rel, inWorkspace := within(dir, folder)
		if inWorkspace && (rel == "." || strings.HasPrefix(strings.ToLower(edit.Path)+"/", strings.ToLower(rel)+"/")) {
			return core.Errorf(core.Rejected, "%s is inside %s, which edits may not change", edit.Path, folder)
		}
	}
	return nil
}

// inspect compares every edit with the disk, and notes what undoing it takes.
func (c *checker) inspect(edits []Edit) error {
	stale, err := c.inspectFolders()
	if err != nil {
		return err
	}
	exact := c.journal.Exact
	if exact {
		c.noteFolders(".")
	}
	for _, edit := range edits {
		current, fits, err := c.current(edit)
		// An exact edit was recorded here, so what cannot be read as a file now has changed since.
		if err != nil && (!exact || core.HasCode(err, core.IO)) {
			return err
		}
		if err != nil || !fits || !current.sameContent(edit.Before) || exact && !identical(current, edit.Before) {
			stale = append(stale, edit.Path)
			continue
		}
		after := edit.After
		if after != nil && current != nil && after.Mode == edit.Before.Mode {
			after = &Version{Mode: current.Mode, Data: after.Data, Large: after.Large}
		}
		if !identical(current, after) {
			c.journal.Moves = append(c.journal.Moves, move{Path: rawPath(edit.Path), From: current, To: after})
		}
	}
	return staleError(stale, exact)
}

func staleError(paths []string, recorded bool) error {
	switch {
	case len(paths) == 0:
		return nil
	case recorded:
		return core.Errorf(core.Stale, "changed since: %s", named(paths)).
			WithHint("nothing was changed; name other files with --file, or parts of these with --hunk")
	}
	return core.Errorf(core.Stale, "files are not as the edits expect them: %s", named(paths)).
		WithHint("nothing was changed; put these files back as they were, then try again")
}

// named lists the first of many names.
func named[S ~string](names []S) string {
	const maxNamed = 20
	var first []string
	for _, name := range names[:min(len(names), maxNamed)] {
		first = append(first, string(name))
	}
	if more := len(names) - maxNamed; more > 0 {
		first = append(first, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(first, ", ")
}

// current reads what is at an edit's path, and reports whether nothing is in the way of its After.
func (c *checker) current(edit Edit) (v *Version, fits bool, err error) {
	for parent := range parents(edit.Path) {
		info, err := lstat(filepath.Join(c.dir, parent))
		switch {
		case info == nil:
			return nil, true, err
		case info.IsDir():
			c.journal.Folders[rawPath(parent)] = info.Mode() & modeBits
		case c.deletes(parent):
			return nil, true, nil
		case info.Mode().Type() == fs.ModeSymlink:
			return nil, false, throughLink(edit.Path, parent)
		default:
			return nil, edit.After == nil, nil
		}
	}
	if info, _ := lstat(filepath.Join(c.dir, edit.Path)); info != nil && info.IsDir() && edit.After != nil {
		fits, err = c.emptied(edit.Path, info)
		return nil, fits, err
	}
	v, err = readLike(c.dir, edit.Path, edit.Before)
	return v, true, err
}

func (c *checker) deletes(path string) bool {
	edit := c.edits[path]
	return edit.Before != nil && edit.After == nil
}

// emptied reports whether the edits leave nothing but folders in a folder.
func (c *checker) emptied(path string, info fs.FileInfo) (bool, error) {
	if !info.IsDir() {
		return c.deletes(path), nil
	}
	c.journal.Folders[rawPath(path)] = info.Mode() & modeBits
	entries, err := os.ReadDir(filepath.Join(c.dir, path))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return false, err
		}
		if ok, err := c.emptied(path+"/"+entry.Name(), info); !ok {
			return false, err
		}
	}
	return err == nil, err
}
