package proc

import (
	"cmp"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"

	"dshkit/core"
)

// Pool has no supervisors on Windows, and so no use for a setup.
type Pool[Setup any] struct{ Attr syscall.SysProcAttr }

// Start is the package's Start.
func (*Pool[Setup]) Start(command Command, _ Setup) (*Process, error) { return Start(command) }

// Close does nothing.
func (*Pool[Setup]) Close() {}

// Supervise never handles anything on Windows.
func Supervise[Setup any]([]string, func(Setup, *exec.Cmd) error) (status int, handled bool) {
	return 0, false
}

func searchPath(env core.Vars) string {
	return cmp.Or(env.Get("PATH"), env.Get("Path"), `C:\Windows\System32;C:\Windows`)
}

func ownSession(attr syscall.SysProcAttr) *syscall.SysProcAttr {
	attr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
	return &attr
}

func (g group) signal(syscall.Signal) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(int(g))).Run()
}

func (g group) alive() bool { return false }

func readPending(*os.File) []byte { return nil }
