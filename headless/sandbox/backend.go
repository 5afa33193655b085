package sandbox

import (
	"bufio"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"dshkit/core"
	"dshkit/core/proc"
)

// Backend names the mechanism that confines commands.
type Backend string

// The backends.
const (
	Landlock   Backend = "landlock"
	Bubblewrap Backend = "bubblewrap"
	Seatbelt   Backend = "seatbelt"
	None       Backend = "none"
)

// Detect returns the backend that enforces mode on this machine.
func Detect(mode core.Permission) (Backend, error) {
	if mode == core.FullAccess {
		return None, nil
	}
	return detect()
}

func noSandbox(format string, args ...any) error {
	return core.Errorf(core.NoSandbox, format, args...).
		WithHint("if the agent may write anywhere on this machine, as in a throwaway container, pass --permission-mode %s", core.FullAccess)
}

// isolation is how much a backend enforces by itself. The guard does the rest.
type isolation int

const (
	unknown    isolation = iota
	grantsOnly           // a writable folder is writable throughout
	layered              // paths within a writable folder can be read-only
)

// confinement is what a supervisor does before it starts a command.
type confinement struct {
	Backend  Backend
	Network  network
	Mounts   []rule   // Landlock: made first, in a new mount namespace
	Grants   []string // Landlock: what may be written
	Readable []string // Landlock: what may be read; empty for everything
	Launcher []string // bubblewrap and Seatbelt: a command line that ends with the command's
}

// Reenter must be the first thing that main, or a TestMain, does with os.Args:
// commands run below a copy of this program. If handled, exit with status.
func Reenter(args []string) (status int, handled bool) {
	return proc.Supervise(args, func(c confinement, cmd *exec.Cmd) error {
		switch c.Backend {
		case None:
			if c.Network != online {
				return startOffline(c.Network, cmd)
			}
			return cmd.Start()
		case Bubblewrap, Seatbelt:
			return startThrough(c.Launcher, cmd)
		default:
			return startLandlocked(c, cmd)
		}
	})
}

// StartUnconfined starts a program of the user's own choosing, such as an MCP
// server. It runs outside the sandbox, and still ends if dshkit is killed.
func StartUnconfined(command proc.Command) (*proc.Process, error) {
	return startOnce(command, confinement{Backend: None}, syscall.SysProcAttr{})
}

// supervisors start the commands of a sandbox.
type supervisors = proc.Pool[confinement]

func startOnce(command proc.Command, setup confinement, attr syscall.SysProcAttr) (*proc.Process, error) {
	pool := supervisors{Attr: attr}
	pool.Close() // so that the supervisor ends with the command
	return pool.Start(command, setup)
}

// announce runs inside a launcher's sandbox. Until it writes a NUL, stderr is the
// launcher's own, so that a launcher's failure is never taken for the command's.
const announce = `printf '\0' >&2; exec "$@" 2>&3 3>&-`

func startThrough(launcher []string, cmd *exec.Cmd) error {
	complaints, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer complaints.Close()
	cmd.Args = slices.Concat(launcher, []string{"/bin/sh", "-c", announce, "sh", cmd.Path}, cmd.Args[1:])
	cmd.Path, cmd.ExtraFiles, cmd.Stderr = launcher[0], []*os.File{cmd.Stderr.(*os.File)}, theirs
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return noSandbox("cannot set up the sandbox: %w", err)
	}
	if complaint, err := bufio.NewReader(complaints).ReadString(0); err != nil {
		return noSandbox("%s cannot set up the sandbox: %s", launcher[0], strings.TrimSpace(complaint))
	}
	return nil
}
