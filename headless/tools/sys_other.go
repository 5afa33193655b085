//go:build !linux && !darwin

package tools

import (
	"io/fs"
	"syscall"
)

// replaceable is false where we cannot tell what a new file would lose.
func replaceable(string, fs.FileInfo) bool { return false }

func signalName(signal syscall.Signal) string { return signal.String() }
