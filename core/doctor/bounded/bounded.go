// Package bounded reads a whole file that someone else wrote, without waiting on a pipe or filling memory.
package bounded

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxSettings is the size of the largest manifest, patch, ignore file or .npmrc.
const maxSettings = 4 << 20

// Read returns a regular file of at most limit bytes. The result is the caller's own, and has room for one more byte.
func Read(files fs.FS, name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(files, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is past the limit of %d MiB", name, limit>>20)
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size(), info.Size()+1)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// Settings reads a manifest, a patch or another file of settings.
func Settings(files fs.FS, name string) ([]byte, error) { return Read(files, name, maxSettings) }

// SettingsAt is Settings for a path of this machine.
func SettingsAt(path string) ([]byte, error) {
	return Settings(os.DirFS(filepath.Dir(path)), filepath.Base(path))
}
