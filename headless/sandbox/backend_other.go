//go:build !linux

package sandbox

import (
	"os/exec"
	"runtime"

	"dshkit/core/proc"
)

const sharedMemory = "" // not part of the file system here

func detect() (Backend, error) {
	if _, err := exec.LookPath(sandboxExec); err != nil || runtime.GOOS != "darwin" {
		return "", noSandbox("no sandbox is available on this %s machine", runtime.GOOS)
	}
	return Seatbelt, nil
}

func (s *Sandbox) startConfined(command proc.Command, _ Backend, layout *layout, way network) (*proc.Process, isolation, error) {
	setup := confinement{Backend: Seatbelt, Launcher: way.inSeatbelt(seatbelt(layout.mounts()))}
	process, err := s.supervisors.Start(command, setup)
	return process, layered, err
}

func startLandlocked(confinement, *exec.Cmd) error { return noSandbox("Landlock needs Linux") }
