package change

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// setAsideGrace lets the user act on a run's word of where a file was kept, however tight the bounds.
const setAsideGrace = 24 * time.Hour

// pruneSetAside bounds HOME/set-aside, where the sandbox keeps the files that it has
// displaced, as prune bounds the changes. They may be a user's, so each removal is told.
func (s *Store) pruneSetAside(keep Retention) {
	if keep.Warn == nil {
		return
	}
	root := filepath.Join(s.home, "set-aside")
	entries, _ := os.ReadDir(root)
	var folders []diskUse
	excess := -cmp.Or(keep.MaxBytes, math.MaxInt64)
	for _, entry := range entries {
		folder := measureTree(filepath.Join(root, entry.Name()))
		folders, excess = append(folders, folder), excess+folder.size
	}
	slices.SortFunc(folders, oldestFirst)
	for i, folder := range folders {
		if time.Since(folder.used) < setAsideGrace {
			return
		}
		limit := "changes-max-age"
		if !folder.used.Before(keep.cutoff()) {
			if limit = "changes-max-size"; excess <= 0 || i == len(folders)-1 {
				return
			}
		}
		names := namesIn(folder.name)
		if excess -= folder.size; RemoveCopy(folder.name) == nil && len(names) > 0 {
			keep.Warn(fmt.Sprintf("removed what the sandbox set aside in %s on %s, which is past %s: %s",
				folder.name, folder.used.Format(time.DateOnly), limit, named(names)))
		}
	}
}

func measureTree(root string) diskUse {
	folder := diskUse{name: root, used: time.Now()}
	_ = filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err == nil && name == root {
			folder.used = info.ModTime()
		} else if err == nil {
			folder.size += info.Size()
		}
		return nil
	})
	return folder
}
