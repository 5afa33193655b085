package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"dshkit/core"
)

const holdsSecrets = "may hold an API key or another secret of dshkit's, and is closed to tools"

// secretFiles resolves the files that tools may not read.
func secretFiles(policy Policy) (files []string) {
	if policy.Mode == core.FullAccess {
		return nil
	}
	for _, file := range append([]string{filepath.Join(policy.Home, "config.yaml")}, policy.Secrets...) {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && filepath.IsAbs(file) {
			files = append(files, resolved(file))
		}
	}
	return files
}

// CheckRead applies the policy to a read of a resolved path by this process. The error is a *Refusal.
func (s *Sandbox) CheckRead(path string) error {
	if slices.ContainsFunc(s.secrets(), func(file string) bool { return within(path, file) }) {
		return &Refusal{Path: path, Reason: holdsSecrets}
	}
	return nil
}

// readable lists all but the secret files, for a backend that cannot take anything back: each folder
// above one is replaced by its other entries. It is nil if there are none, or such a folder cannot be listed.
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
		if err != nil {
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
