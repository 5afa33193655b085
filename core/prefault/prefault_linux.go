package prefault

import (
	"syscall"
	"unsafe"
)

const (
	populateWrite = 23 // MADV_POPULATE_WRITE, since Linux 5.14
	startUpHeap   = 2304 << 10
)

// heapTop is large enough to get pages of its own, which lie where the heap grows next.
var heapTop *[8 << 10]byte

func init() {
	heapTop = new([8 << 10]byte)
	page := uintptr(unsafe.Pointer(heapTop)) &^ uintptr(syscall.Getpagesize()-1)
	// It changes no content. If the kernel refuses, the pages come one by one as usual.
	_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, page, startUpHeap, populateWrite)
	growStack(0)
}

// growStack makes the stack large while it is shallow. Growing it later, under the libraries'
// calls, would read the symbol table's entry for each of them.
//
//go:noinline
func growStack(i int) byte {
	var frame [24 << 10]byte
	return frame[i]
}
