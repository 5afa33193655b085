//go:build !linux

package sandbox

import (
	"os/exec"
	"syscall"
)

const seatbeltOffline = `(deny network*)
(allow network* (local unix-socket) (remote unix-socket))
`

func offline(Backend) (network, error) {
	if _, err := detect(); err != nil {
		return online, cannotGoOffline(err)
	}
	return noSockets, nil
}

// alone confines a command that may write anywhere.
func (n network) alone() confinement {
	if n == online {
		return confinement{Backend: None}
	}
	return confinement{Backend: Seatbelt, Launcher: n.inSeatbelt([]string{sandboxExec, "-p", "(version 1)\n(allow default)\n", "--"})}
}

func (network) supervisorAttr() syscall.SysProcAttr { return syscall.SysProcAttr{} }

// inSeatbelt adds to the profile of a launcher, which is its last argument but one.
func (n network) inSeatbelt(launcher []string) []string {
	if n != online {
		launcher[len(launcher)-2] += seatbeltOffline
	}
	return launcher
}

func startOffline(network, *exec.Cmd) error { return noSandbox("namespaces and seccomp need Linux") }
