package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"dshkit/core/proc"
)

// offline finds the best way that works here, by starting a command with each.
func offline(backend Backend) (way network, err error) {
	if backend == Bubblewrap {
		if err := probeBubblewrap(ownLoopback); err != nil {
			return online, cannotGoOffline(err)
		}
		return ownLoopback, nil
	}
	for _, way = range []network{ownLoopback, noSockets} {
		var probe *proc.Process
		if probe, err = startOnce(proc.Command{Args: []string{"/bin/sh", "-c", ":"}, Dir: "/"}, way.alone(), way.supervisorAttr()); err == nil {
			probe.Stop()
			return way, nil
		}
	}
	return online, cannotGoOffline(err)
}

// alone confines a command that may write anywhere.
func (n network) alone() confinement { return confinement{Backend: None, Network: n} }

// supervisorAttr is what a supervisor that makes no mounts needs.
func (n network) supervisorAttr() syscall.SysProcAttr {
	if n != ownLoopback {
		return syscall.SysProcAttr{}
	}
	return mayUnshare(n)
}

func startOffline(way network, cmd *exec.Cmd) error {
	return startFromThread(cmd, func() error {
		if err := way.cutOff(); err != nil || os.Geteuid() == 0 {
			return err
		}
		return dropCapabilities()
	})
}

// cutOff applies to the calling thread, and to what it starts.
func (n network) cutOff() error {
	switch n {
	case ownLoopback:
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		return raiseLoopback()
	case noSockets:
		return refuseSockets()
	default:
		return nil
	}
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("raise the loopback", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// refuseSockets lets only Unix sockets be made. It also shuts the other ways to
// one: io_uring, and the system calls of another architecture.
func refuseSockets() error {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return errors.New("there is no system call filter for " + runtime.GOARCH)
	}
	const (
		load, equal, atLeast, end  = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
		numberAt, archAt, domainAt = 0, 4, 16 // in seccomp_data
		firstX32                   = 1 << 30
	)
	filter := []unix.SockFilter{
		{Code: load, K: archAt},
		{Code: equal, K: arch, Jf: 7},
		{Code: load, K: numberAt},
		{Code: atLeast, K: firstX32, Jt: 5},
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jt: 4},
		{Code: equal, K: unix.SYS_SOCKET, Jf: 2},
		{Code: load, K: domainAt},
		{Code: equal, K: unix.AF_UNIX, Jf: 1},
		{Code: end, K: unix.SECCOMP_RET_ALLOW},
		{Code: end, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENETUNREACH)},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("filter system calls: %w", errno)
	}
	return nil
}
