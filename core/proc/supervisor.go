//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Supervise is the main function of the copy that StartSupervised makes. If args,
// the whole command line, is not that of such a copy it does nothing.
// start must start cmd, and may change it first.
func Supervise[Setup any](args []string, start func(Setup, *exec.Cmd) error) (status int, handled bool) {
	if len(args) != 2 || args[1] != supervisorFlag {
		return 0, false
	}
	orders, reports := inherit(3, "orders"), inherit(4, "reports")
	var given order[Setup]
	if err := json.UnmarshalDecode(jsontext.NewDecoder(orders), &given, exactStrings()); err != nil {
		return core.ExitUsage, true
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	cmd := &exec.Cmd{
		Path: given.Path, Args: given.Args, Dir: given.Dir, Env: given.Env,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: ownSession(syscall.SysProcAttr{}), // so that `kill 0` spares the supervisor
	}
	err := adoptOrphans()
	if err == nil {
		err = start(given.Setup, cmd)
	}
	if err != nil {
		report(reports, started{Err: core.AsError(err)})
		return core.ExitMachine, true
	}
	leader, gone := group(cmd.Process.Pid), make(chan struct{})
	report(reports, started{Leader: leader})
	go func() { reap(leader, reports); close(gone) }()
	go func() { _, _ = io.Copy(io.Discard, orders); stop <- syscall.SIGHUP }()
	select {
	case <-gone:
	case <-stop:
		terminate(func(signal syscall.Signal) { signalDescendants(leader, signal) }, gone)
	}
	return 0, true
}

func inherit(fd int, name string) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), name)
}

// report ignores failure: a dead parent is noticed on the other pipe.
func report(reports io.Writer, value any) { _ = json.MarshalWrite(reports, value) }

// reap reports the leader's exit, and returns when no descendant is left.
func reap(leader group, reports io.Writer) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			leader.await()
			return
		}
		if pid == int(leader) {
			report(reports, exited{Exit: exitOf(status), Lingering: hasChildren() || leader.alive()})
		}
	}
}

func hasChildren() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
	}
}
