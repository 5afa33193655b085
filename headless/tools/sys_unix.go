//go:build linux || darwin

package tools

import (
	"cmp"
	"errors"
	"io"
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

// openListed opens what a listing has shown to be a file or a link. For a search
// of small files, an os.File and a look beforehand would double the system calls.
func openListed(path string) (io.ReadCloser, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if errors.Is(err, unix.ELOOP) {
			return nil, fail(notRegularFile, "it is a symbolic link")
		} else if !errors.Is(err, unix.EINTR) {
			return descriptor(fd), err
		}
	}
}

type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(int(d), p)
		if n == 0 && err == nil {
			return 0, io.EOF
		} else if !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

func signalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), signal.String())
}
