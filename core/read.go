package core

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrNotRegular is the cause given for a folder, pipe or device where a file should be.
var ErrNotRegular = errors.New("is not a regular file")

// ReadAtMost reads to the end. Past limit it stops, with a TooLarge error that calls the input name.
func ReadAtMost(in io.Reader, name string, limit int) ([]byte, error) {
	return readInto(new(bytes.Buffer), in, name, limit)
}

func readInto(data *bytes.Buffer, in io.Reader, name string, limit int) ([]byte, error) {
	if _, err := data.ReadFrom(io.LimitReader(in, int64(limit)+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit {
		return nil, tooLarge(name, limit)
	}
	return data.Bytes(), nil
}

// ReadNamed reads a file that the user named, which may be a pipe.
func ReadNamed(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAtMost(file, path, limit)
}

// ReadFound reads a file that dshkit came upon by itself. It never opens a pipe, which could block for ever.
func ReadFound(files fs.FS, name string, limit int) ([]byte, error) {
	info, err := fs.Stat(files, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s %w", name, ErrNotRegular)
	case info.Size() > int64(limit):
		return nil, tooLarge(name, limit)
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readInto(bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead)), file, name, limit)
}

// ReadFoundAt is ReadFound for a path of this machine.
func ReadFoundAt(path string, limit int) ([]byte, error) {
	return ReadFound(machineFiles{}, filepath.Clean(path), limit)
}

// machineFiles takes whole paths, so that errors name them.
type machineFiles struct{}

func (machineFiles) Open(path string) (fs.File, error)     { return os.Open(path) }
func (machineFiles) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func tooLarge(name string, limit int) error {
	size := fmt.Sprintf("%d MiB", limit>>20)
	if limit < 1<<20 {
		size = fmt.Sprintf("%d KiB", limit>>10)
	}
	return Errorf(TooLarge, "%s is larger than %s", name, size).WithHint("check that it is the right input, or make it smaller")
}
