package core

import (
	"io"
	"io/fs"
	"os"
)

// maxSmallFile bounds settings, credential and .env files.
const maxSmallFile = 1 << 20

// readSmallFile reads a file that dshkit looks for by itself. A folder (.env is
// often a Python environment) counts as absent, and so does a pipe, which could block for ever.
func readSmallFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fs.ErrNotExist
	}
	return readSmallInput(path)
}

// readSmallInput reads a file that the user named, which may be a pipe.
func readSmallInput(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSmallFile+1))
	if len(data) > maxSmallFile {
		return "", Errorf(TooLarge, "%s is larger than 1 MiB", path).WithHint("check that it is the right file")
	}
	return DecodeText(data), err
}
