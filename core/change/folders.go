package change

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

// folderMove takes a folder from one mode, with fs.ModeDir, to another. Zero is "no folder".
type folderMove struct{ from, to fs.FileMode }

// exactly makes the checker compare modes too, and make and remove no folders but these.
func (c *checker) exactly(folders map[rawPath]folderMove) error {
	c.folders, c.journal.Exact, c.journal.Wanted = folders, true, map[rawPath]fs.FileMode{}
	for path := range folders {
		if path != "." {
			if err := checkEdit(Edit{Path: string(path)}, c.dir, c.offLimits); err != nil {
				return err
			}
		}
	}
	return nil
}

// inspectFolders returns those that are in the way, or have had their mode changed since.
func (c *checker) inspectFolders() (stale []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.folders)) {
		path, m := string(name), c.folders[name]
		info, blocker, err := lstatBelow(c.dir, path)
		if err != nil {
			return nil, err
		}
		c.noteFolders(path)
		switch isFolder := blocker == "" && info != nil && info.IsDir(); {
		case isFolder && m.to == 0, isFolder && m.from != 0 && info.Mode()&modeBits == m.from&modeBits:
			c.journal.Wanted[name] = m.to
		case m.to == 0, isFolder && (m.from == 0 || info.Mode()&modeBits == m.to&modeBits):
		case m.from == 0 && (info == nil || c.deletes(path) || c.deletes(blocker)):
			c.journal.Wanted[name] = m.to
		default:
			stale = append(stale, path)
		}
	}
	return stale, nil
}

// noteFolders keeps the modes of the folders on the way to path, and of path if it is one.
func (c *checker) noteFolders(path string) {
	for _, name := range slices.Concat([]string{"."}, slices.Collect(parents(path)), []string{path}) {
		info, _ := lstat(filepath.Join(c.dir, name))
		if info == nil || !info.IsDir() {
			return
		}
		c.journal.Folders[rawPath(name)] = info.Mode() & modeBits
	}
}

const ownerAll = fs.FileMode(0o700)

// unlock lets the owner write in read-only folders, until setModes.
func (w writer) unlock(folders map[rawPath]fs.FileMode) {
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		if mode, ok := w.folderMode(string(name)); ok && mode&ownerAll != ownerAll {
			_ = w.root.Chmod(string(name), mode|ownerAll) // or else the write says what is wrong
		}
	}
}

// setModes goes innermost first, since a mode may forbid going further in.
func (w writer) setModes(folders map[rawPath]fs.FileMode) (err error) {
	for _, name := range innermostFirst(folders) {
		if mode, ok := w.folderMode(string(name)); ok && mode != folders[name]&modeBits {
			err = errors.Join(err, w.root.Chmod(string(name), folders[name]&modeBits))
		}
	}
	return err
}

func (w writer) folderMode(name string) (fs.FileMode, bool) {
	info, blocker, _ := lstatBelow(w.root.Name(), name)
	if info == nil || blocker != "" || !info.IsDir() {
		return 0, false
	}
	return info.Mode() & modeBits, true
}

func innermostFirst(folders map[rawPath]fs.FileMode) []rawPath {
	length := func(name rawPath) int { return len(strings.TrimPrefix("/"+string(name)+"/", "/./")) } // the root comes last
	return slices.SortedFunc(maps.Keys(folders), func(a, b rawPath) int { return length(b) - length(a) })
}

// arrange removes the unwanted folders that are empty, and makes the wanted ones.
func (j journal) arrange(w writer) error {
	for _, name := range innermostFirst(j.Wanted) {
		if _, isFolder := w.folderMode(string(name)); j.Wanted[name] == 0 && isFolder {
			_ = w.root.Remove(string(name)) // what was not recorded keeps it
		} else if j.Wanted[name] != 0 && !isFolder {
			if err := w.root.MkdirAll(string(name), fs.ModePerm); err != nil {
				return core.Errorf(core.IO, "make the folder %s: %w", name, err)
			}
		}
	}
	return nil
}

// finalModes is the mode that each folder ends with, if it is still there.
func (j journal) finalModes() map[rawPath]fs.FileMode {
	modes := maps.Clone(j.Folders)
	for name, mode := range j.Wanted {
		if mode != 0 {
			modes[name] = mode
		}
	}
	return modes
}
