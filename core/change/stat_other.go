//go:build !linux && !darwin

package change

import (
	"io/fs"
	"os"
)

const (
	readFlags   = os.O_RDONLY
	createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
)

// stampOf has only the modification time to go by.
func stampOf(info fs.FileInfo) stamp {
	mtime := info.ModTime().UnixNano()
	return stamp{mtime: mtime, ctime: mtime}
}
