package gitexec

import (
	"io"
	"io/fs"
	"os"

	"dshkit/core"
)

// CopyFile copies a file of a git directory, whole or not at all. It keeps the
// file's time, by which git knows the entries of an index that it cannot trust.
func CopyFile(from, to string, mode fs.FileMode) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = core.ReplaceFile(to, mode, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
