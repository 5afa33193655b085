//go:build !linux

package sandbox

import (
	"os/exec"
	"syscall"

	"dshkit/core/proc"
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

// startUnguarded starts a command that may write anywhere.
func startUnguarded(command proc.Command, way network) (*proc.Process, error) {
	setup := confinement{Backend: None}
	if way != online {
		setup = confinement{Backend: Seatbelt, Launcher: way.inSeatbelt([]string{sandboxExec, "-p", "(version 1)\n(allow default)\n", "--"})}
	}
	return proc.StartSupervised(command, setup, syscall.SysProcAttr{})
}

// inSeatbelt adds to the profile of a launcher, which is its last argument but one.
func (n network) inSeatbelt(launcher []string) []string {
	if n != online {
		launcher[len(launcher)-2] += seatbeltOffline
	}
	return launcher
}

func startOffline(network, *exec.Cmd) error { return noSandbox("namespaces and seccomp need Linux") }
