// Package proc runs child processes so that none can hang its caller or outlive it.
// Run and Start are for trusted programs, such as git. A Pool (supervised.go) is for any other.
package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"dshkit/core"
)

const (
	grace        = time.Second     // between TERM and KILL
	killPatience = 5 * time.Second // for a process that even KILL does not end
	pollInterval = 10 * time.Millisecond
)

// Command is a program to run in a session of its own, with no terminal.
type Command struct {
	Args           []string
	Dir            string
	Env            core.Vars // the whole environment; its PATH finds the program
	Stdin          io.Reader // nil: the null device
	Stdout, Stderr io.Writer // nil: discarded; one writer for both keeps their order
}

// Exit is how a program ended. After a signal Code is 128 plus its number, as in a shell.
type Exit struct {
	Code   int
	Signal syscall.Signal
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: core.ExitSignal + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// Process is a started command, together with whatever it starts.
type Process struct {
	streams *streams
	exit    Exit
	done    chan struct{}
	gone    chan struct{} // closed when no descendant is left either
	stop    func()
}

func newProcess(streams *streams) *Process {
	return &Process{streams: streams, done: make(chan struct{}), gone: make(chan struct{})}
}

// Run runs a command to its end and stops what it left behind. A non-zero exit
// is no error. If ctx ends first, the command is stopped and the error is ctx's cause.
func Run(ctx context.Context, command Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	process, err := Start(command)
	if err != nil {
		return Exit{}, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	process.Stop()
	return process.Exit(), cmp.Or(err, process.streams.failure())
}

// Start starts a trusted program, whose descendants are taken to be its process
// group. For anything else use a Pool. A program that cannot be found
// gives an error that matches exec.ErrNotFound.
func Start(command Command) (*Process, error) {
	cmd, err := command.resolve()
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = ownSession(syscall.SysProcAttr{})
	streams, err := startWithStreams(cmd, command, cmd.Start)
	if err != nil {
		return nil, err
	}
	process, members := newProcess(streams), group(cmd.Process.Pid)
	process.stop = sync.OnceFunc(func() { terminate(members.signal, process.gone) })
	go func() {
		exit := wait(cmd)
		if members.alive() {
			go func() { members.await(); close(process.gone) }()
		} else {
			close(process.gone)
		}
		process.finish(exit)
	}()
	return process, nil
}

// Done is closed once the program itself has exited and its output has been
// delivered. From then on the command's writers are not used, whatever still runs.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for Done and says how the program ended.
func (p *Process) Exit() Exit {
	<-p.done
	return p.exit
}

// Lingering reports whether the program, or anything it started, still runs.
func (p *Process) Lingering() bool { return !closed(p.gone) }

// Stop ends the program and everything it started, with TERM and after a short
// grace KILL, and returns when they are gone. It may be called again.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

func (p *Process) finish(exit Exit) {
	p.exit = exit
	p.streams.drain()
	close(p.done)
}

// resolve finds the program and checks the directory, so that errors name the right one.
func (c Command) resolve() (*exec.Cmd, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no program to run")
	}
	dir, err := filepath.Abs(c.Dir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("working directory of %s: %w", c.Args[0], err)
	}
	program := c.Args[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	path, err := LookPath(program, c.Env)
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: path, Args: c.Args, Dir: dir, Env: c.Env.With("PATH=" + searchPath(c.Env))}, nil
}

// LookPath finds a program in the PATH of env, or in the system's folders if there is none.
func LookPath(program string, env core.Vars) (string, error) {
	if filepath.Base(program) != program {
		return exec.LookPath(program)
	}
	for _, dir := range filepath.SplitList(searchPath(env)) {
		// A relative entry would let a cloned repository supply its own git or bash.
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

func wait(cmd *exec.Cmd) Exit {
	if _ = cmd.Wait(); cmd.ProcessState == nil {
		return Exit{Code: -1}
	}
	return exitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
}

// terminate signals until gone is closed. KILL is repeated for processes that fork meanwhile.
func terminate(signal func(syscall.Signal), gone <-chan struct{}) {
	deadline := time.Now().Add(grace + killPatience)
	next, pause := syscall.SIGTERM, grace
	for !closed(gone) && time.Now().Before(deadline) {
		signal(next)
		select {
		case <-gone:
		case <-time.After(pause):
		}
		next, pause = syscall.SIGKILL, pollInterval
	}
}

// group is a process group, named by the process that leads it.
type group int

func (g group) await() {
	for pause := pollInterval; g.alive(); pause = min(2*pause, 10*pollInterval) {
		time.Sleep(pause)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
