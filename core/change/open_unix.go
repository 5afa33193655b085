//go:build unix

package change

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
)

// readFlags keep a file that has just become a link or a FIFO from being followed or waited for.
const readFlags = syscall.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// createFlags ask for O_NONBLOCK only to spare package os the calls that set and clear it.
const createFlags = syscall.O_WRONLY | syscall.O_CREAT | syscall.O_EXCL | syscall.O_NONBLOCK

// OpenListed opens what a listing has shown to be a file, and follows no link.
// To read many small files, it takes fewer system calls than os.Open.
func OpenListed(name string) (io.ReadCloser, error) {
	for flags := readFlags | syscall.O_CLOEXEC | keepAccessTime; ; {
		fd, err := syscall.Open(name, flags, 0)
		switch {
		case err == nil:
			return descriptor(fd), nil
		case errors.Is(err, syscall.EPERM) && flags&keepAccessTime != 0: // which only a file's owner may ask for
			flags &^= keepAccessTime
		case !errors.Is(err, syscall.EINTR):
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	for {
		n, err := syscall.Read(int(d), p)
		if n == 0 && err == nil {
			return 0, io.EOF
		} else if !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

func (d descriptor) Close() error { return syscall.Close(int(d)) }
