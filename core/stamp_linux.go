package core

import (
	"io/fs"
	"syscall"
)

// StampOf takes the stamp from what os.Stat returned.
func StampOf(info fs.FileInfo) Stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return Stamp{Inode: stat.Ino, Modified: info.ModTime().UnixNano(), Changed: stat.Ctim.Nano()}
}
