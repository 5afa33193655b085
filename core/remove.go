package core

import (
	"errors"
	"io/fs"
	"os"
)

// RemoveIfThere removes files, and takes one that is absent for removed.
func RemoveIfThere(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
