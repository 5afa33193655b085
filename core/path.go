package core

import "path/filepath"

// Resolve returns path as an absolute one, taking a relative path from dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
