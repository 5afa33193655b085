package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/proc"
)

const (
	sharedMemory = "/dev/shm"
	probeTimeout = 10 * time.Second
)

func detect() (Backend, error) {
	abi := landlockABI()
	if abi >= abiTruncate {
		return Landlock, nil
	}
	err := probeBubblewrap(online)
	switch {
	case err == nil:
		return Bubblewrap, nil
	case abi > 0:
		return Landlock, nil
	default:
		return "", noSandbox("no sandbox is available: this kernel offers no Landlock, and bubblewrap cannot be used (%w)", err)
	}
}

// startConfined also finds out, with the first command, whether mounts can be had. The answer then holds for the run.
func (s *Sandbox) startConfined(command proc.Command, backend Backend, layout *layout, way network) (*proc.Process, isolation, error) {
	if backend == Bubblewrap {
		launcher, err := bubblewrap(layout.mounts(), command.Dir, way)
		if err != nil {
			return nil, unknown, noSandbox("cannot set up the sandbox: %w", err)
		}
		process, err := s.supervisors.Start(command, confinement{Backend: Bubblewrap, Launcher: launcher})
		return process, layered, err
	}
	if s.isolation != grantsOnly {
		s.supervisors.Attr = mayUnshare(way)
		process, err := s.supervisors.Start(command, confinement{Backend: Landlock, Network: way, Mounts: layout.mounts(), Grants: layout.writable()})
		_, cloneFailed := errors.AsType[*fs.PathError](err)
		if s.isolation == layered || !cloneFailed && !core.HasCode(err, core.NoSandbox) {
			return process, layered, err
		}
	}
	grants, err := layout.grants()
	if err != nil {
		return nil, unknown, noSandbox("cannot keep dshkit's own state out of the sandbox: %w", err)
	}
	s.supervisors.Attr = way.supervisorAttr()
	process, err := s.supervisors.Start(command, confinement{Backend: Landlock, Network: way, Grants: grants, Readable: layout.readable()})
	return process, grantsOnly, err
}

// bubblewrap shares the machine's process ids, so that a later command can stop an earlier one's server.
func bubblewrap(mounts []rule, dir string, way network) ([]string, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, err
	}
	args := []string{program, "--ro-bind", "/", "/", "--dev", "/dev", "--chdir", dir}
	if way != online {
		args = append(args, "--unshare-net")
	}
	if os.Geteuid() == 0 {
		args = append(args, "--cap-drop", "ALL")
		for _, capability := range keptCapabilities() {
			args = append(args, "--cap-add", capability.name)
		}
	}
	for _, mount := range mounts {
		option := "--ro-bind"
		if mount.Access == writable {
			option = "--bind"
		}
		args = append(args, option, mount.source(), mount.Path)
	}
	return append(args, "--"), nil
}

func probeBubblewrap(way network) error {
	launcher, err := bubblewrap(nil, "/", way)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var complaint strings.Builder
	exit, err := proc.Run(ctx, proc.Command{Args: append(launcher, "/bin/sh", "-c", ":"), Dir: "/", Stderr: &complaint})
	if err == nil && exit.Code != 0 {
		return errors.New(strings.TrimSpace(complaint.String()))
	}
	return err
}
