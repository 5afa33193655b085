//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"dshkit/core"
)

// Supervise is the main function of the copies that a Pool makes. If args,
// the whole command line, is not that of such a copy it does nothing.
// start must start cmd, and may change it first.
func Supervise[Setup any](args []string, start func(Setup, *exec.Cmd) error) (status int, handled bool) {
	if len(args) != 2 || args[1] != supervisorFlag {
		return 0, false
	}
	parent, err := openLink(3)
	if err != nil {
		return core.ExitUsage, true
	}
	withholdInheritedFiles()
	stop, assignments := make(chan os.Signal, 1), make(chan assignment[Setup])
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() { readAssignments(parent, assignments); stop <- syscall.SIGHUP }()
	// Failed reports are ignored below: the reader notices a dead parent.
	for {
		select {
		case <-stop:
			return 0, true
		case next := <-assignments:
			_ = parent.send(accepted{})
			leader, err := next.start(start)
			if err != nil {
				failure := *core.AsError(err)
				failure.Cause = nil // which gob cannot send
				_ = parent.send(started{Err: &failure})
				return core.ExitMachine, true
			}
			_ = parent.send(started{Leader: leader})
			if !watch(leader, parent, stop) {
				return 0, true
			}
		}
	}
}

// withholdInheritedFiles keeps from commands what the user's shell had open, as after 9>file.
// No sandbox stops a write to a file that is open already.
func withholdInheritedFiles() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// assignment is an order with its streams.
type assignment[Setup any] struct {
	order   order[Setup]
	streams [3]*os.File
}

// readAssignments returns when the link closes.
func readAssignments[Setup any](parent *link, assignments chan<- assignment[Setup]) {
	for {
		streams, err := parent.receiveStreams()
		next := assignment[Setup]{streams: streams}
		if err != nil || parent.receive(&next.order) != nil {
			return
		}
		assignments <- next
	}
}

func (a assignment[Setup]) start(start func(Setup, *exec.Cmd) error) (group, error) {
	for _, stream := range a.streams {
		defer stream.Close()
	}
	cmd := &exec.Cmd{
		Path: a.order.Path, Args: a.order.Args, Dir: a.order.Dir, Env: a.order.Env,
		Stdin: a.streams[0], Stdout: a.streams[1], Stderr: a.streams[2],
		SysProcAttr: ownSession(syscall.SysProcAttr{}), // so that `kill 0` spares the supervisor
	}
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	if err := start(a.order.Setup, cmd); err != nil {
		return 0, err
	}
	defer cmd.Process.Release() //nolint:errcheck // reap waits for it by number
	return group(cmd.Process.Pid), nil
}

// watch returns when a command and all that it started are gone. It reports whether another may follow.
func watch(leader group, parent *link, stop <-chan os.Signal) bool {
	gone, lingered := make(chan struct{}), false
	go func() { lingered = reap(leader, parent); close(gone) }()
	select {
	case <-gone:
		return !lingered
	case <-stop:
		terminate(func(signal syscall.Signal) { signalDescendants(leader, signal) }, gone)
		return false
	}
}

// reap reports the leader's exit, and returns when no descendant is left.
func reap(leader group, parent *link) (lingered bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			leader.await()
			return true
		}
		if pid == int(leader) && !lingered {
			lingered = hasChildren() || leader.alive()
			if _ = parent.send(exited{Exit: exitOf(status), Lingering: lingered}); !lingered {
				return false
			}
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
