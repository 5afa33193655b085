//go:build unix

package proc

import (
	"cmp"
	"os"
	"syscall"

	"dshkit/core"
)

func searchPath(env core.Vars) string {
	return cmp.Or(env.Get("PATH"), "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
}

func ownSession(attr syscall.SysProcAttr) *syscall.SysProcAttr {
	attr.Setsid = true
	return &attr
}

func (g group) signal(signal syscall.Signal) { _ = syscall.Kill(-int(g), signal) }

func (g group) alive() bool { return syscall.Kill(-int(g), 0) == nil && !g.onlyZombies() }

// readPending returns what the pipe holds now, without waiting for more.
func readPending(pipe *os.File) []byte {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return nil
	}
	pending, n := make([]byte, pipeCapacity), 0
	_ = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), pending) })
	return pending[:max(n, 0)]
}
