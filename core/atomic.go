package core

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	temp, err := os.CreateTemp(filepath.Dir(path), TempPattern)
	if err != nil {
		return err
	}
	err = errors.Join(write(temp), temp.Chmod(mode), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
	}
	return err
}
