package sandbox

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// readable lists all but the secret files, for a backend that cannot take anything back: each folder
// above one is replaced by its other entries. It is nil if nothing is to be hidden, or can be.
func (l *layout) readable() (paths []string) {
	leftOut := map[string]bool{}
	for file, access := range l.rules {
		if access != secret {
			continue
		}
		for _, path := range lineage(file) {
			leftOut[path] = true
		}
	}
	for dir := range leftOut {
		if l.rules[dir] == secret {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil && isAnotherUsers(dir) { // a folder of one's own may have been closed by an earlier command
			return nil
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !leftOut[path] {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func isAnotherUsers(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && int(stat.Uid) != os.Geteuid()
}
