package commands

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathOfOpenFile names no real file where the system does not tell.
func pathOfOpenFile(file *os.File) string {
	path := make([]byte, unix.PathMax)
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&path[0])
	if _, err := unix.FcntlInt(file.Fd(), unix.F_GETPATH, int(uintptr(unsafe.Pointer(&path[0])))); err != nil {
		return os.DevNull
	}
	return unix.ByteSliceToString(path)
}
