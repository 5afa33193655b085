//go:build unix

package change

import "syscall"

// readFlags keep a file that has just become a link or a FIFO from being followed or waited for.
const readFlags = syscall.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// createFlags ask for O_NONBLOCK only to spare package os the calls that set and clear it.
const createFlags = syscall.O_WRONLY | syscall.O_CREAT | syscall.O_EXCL | syscall.O_NONBLOCK
