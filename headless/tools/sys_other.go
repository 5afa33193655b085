//go:build !linux && !darwin

package tools

import (
	"io"
	"io/fs"
	"syscall"
)

// replaceable is false where we cannot tell what a new file would lose.
func replaceable(string, fs.FileInfo) bool { return false }

func openListed(path string) (io.ReadCloser, error) {
	file, _, err := openRegular(path)
	return file, err
}

func signalName(signal syscall.Signal) string { return signal.String() }
