package sandbox

import (
	"io/fs"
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

// Hides reports whether info is that of a secret file, by whatever link it was reached.
func (p Policy) Hides(info fs.FileInfo) bool {
	return slices.ContainsFunc(secretFiles(p), func(file string) bool {
		secret, err := os.Stat(file)
		return err == nil && os.SameFile(info, secret)
	})
}
