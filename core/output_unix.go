//go:build unix

package core

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// openInPlace shares the offset of one of our own descriptors. Linux would open
// its file afresh, and what is printed next would overwrite what was written.
func openInPlace(path string) (*os.File, error) {
	descriptor, err := strconv.Atoi(strings.TrimPrefix(path, fmt.Sprintf("/proc/%d/fd/", os.Getpid())))
	if err != nil {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	shared, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(shared), path), err
}
