//go:build linux || darwin

package tools

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// replaceable reports whether a new file renamed over path would differ from
// it in nothing but content: not in owner, group, other names or attributes.
func replaceable(path string, info fs.FileInfo) bool {
	var folder unix.Stat_t
	file, ok := info.Sys().(*syscall.Stat_t)
	attributes, _ := unix.Listxattr(path, nil) // fails where there can be none
	return ok && file.Nlink == 1 && attributes <= 0 &&
		int(file.Uid) == os.Geteuid() && int(file.Gid) == os.Getegid() &&
		unix.Stat(filepath.Dir(path), &folder) == nil && folder.Gid == file.Gid // a new file may take its folder's group
}

func signalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), signal.String())
}
