package core

import (
	"cmp"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Modes of everything under dshkit's home.
const (
	PrivateDir  fs.FileMode = 0o700
	PrivateFile fs.FileMode = 0o600
)

// TempPattern names the files that stand beside a target while it is replaced.
const TempPattern = ".dshkit-*.tmp"

// WriteFile replaces path with data, whole or not at all, and gives it exactly mode.
func WriteFile(path string, mode fs.FileMode, data []byte) error {
	return ReplaceFile(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceFile is WriteFile for content that is produced as a stream.
func ReplaceFile(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return replace(path, PrivateFile, func(temp *os.File) error { return cmp.Or(write(temp), temp.Chmod(mode)) })
}

// createTemp makes a file in dir, with mode less the umask.
func createTemp(dir string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, strings.Replace(TempPattern, "*", rand.Text(), 1)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

func replace(path string, mode fs.FileMode, fill func(*os.File) error) error {
	temp, err := createTemp(filepath.Dir(path), mode)
	if err != nil {
		return err
	}
	err = cmp.Or(fill(temp), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
