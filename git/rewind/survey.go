package rewind

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/change"
)

// How much of what the steps are known to put at risk is saved.
const (
	maxSavedBytes = 512 << 20
	maxSavedFiles = 250_000
)

// holding is a path with all that lies below it.
type holding struct {
	name           string
	paths, unsaved []string
	size           int64
}

// survey opens up folders, and sorts out what cannot be saved. The smallest get the room first.
func survey(root, home string, names []string) (paths, unsaved []string) {
	var holdings []holding
	for _, name := range names {
		holdings = append(holdings, measure(root, home, name))
	}
	slices.SortStableFunc(holdings, func(a, b holding) int { return cmp.Compare(a.size, b.size) })
	var size int64
	for _, h := range holdings {
		if size+h.size > maxSavedBytes || len(paths)+len(h.paths) > maxSavedFiles {
			unsaved = append(unsaved, h.name)
			continue
		}
		size, paths, unsaved = size+h.size, append(paths, h.paths...), append(unsaved, h.unsaved...)
	}
	return paths, sortedSet(unsaved)
}

func measure(root, home, name string) holding {
	h := holding{name: name}
	_ = filepath.WalkDir(filepath.Join(root, name), func(abs string, entry fs.DirEntry, err error) error {
		rel := filepath.ToSlash(strings.TrimPrefix(abs, root+string(filepath.Separator)))
		var size int64
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size = info.Size()
			}
		}
		switch {
		case h.size > maxSavedBytes || len(h.paths) > maxSavedFiles:
			return fs.SkipAll
		case size > change.MaxFileSize, os.IsPermission(err), change.CheckPath(rel) != nil, abs == home:
			if h.unsaved = append(h.unsaved, rel); entry != nil && entry.IsDir() {
				return fs.SkipDir
			}
		default:
			h.size, h.paths = h.size+size, append(h.paths, rel)
		}
		return nil
	})
	return h
}
