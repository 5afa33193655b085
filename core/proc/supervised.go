//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"

	"dshkit/core"
)

// Pool starts each command below a supervisor: a copy of this program, which ends all that the
// command started when told to or when this process dies. The copy must call Supervise.
//
// A supervisor has one command at a time, so every orphan that it adopts is that command's.
// One whose command left nothing running is kept for the next. A Pool is safe for concurrent use.
type Pool[Setup any] struct {
	Attr syscall.SysProcAttr // what supervisors are made with

	mu     sync.Mutex
	idle   *supervisor
	closed bool
}

var errNotAccepted = errors.New("the supervisor ended before it took the command")

// Start starts a command. Supervise receives setup.
func (p *Pool[Setup]) Start(command Command, setup Setup) (*Process, error) {
	cmd, err := command.resolve()
	if err != nil {
		return nil, err
	}
	var s *supervisor
	var leader group
	streams, err := startWithStreams(cmd, command, func() (err error) {
		given := order[Setup]{cmd.Path, cmd.Dir, cmd.Args, cmd.Env, setup}
		if s = p.takeIdle(); s != nil {
			if leader, err = s.start(given, cmd); !errors.Is(err, errNotAccepted) {
				return err
			}
		}
		if s, err = startSupervisor(p.Attr); err != nil {
			return fmt.Errorf("start a supervisor for %s: %w", command.Args[0], err)
		}
		leader, err = s.start(given, cmd)
		return err
	})
	if err != nil {
		return nil, err
	}
	process := newProcess(streams)
	var claimed atomic.Bool // by Stop or by the pool, whichever comes first
	process.stop = func() {
		if !claimed.Swap(true) {
			s.dismiss()
		}
		<-process.gone
	}
	go s.follow(process, leader, func() bool { return !claimed.Swap(true) && p.keep(s) })
	return process, nil
}

// Close ends the idle supervisor. The others end with their commands, and so do those of later calls to Start.
func (p *Pool[Setup]) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	if s := p.takeIdle(); s != nil {
		s.end()
	}
}

func (p *Pool[Setup]) takeIdle() (s *supervisor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, p.idle = p.idle, nil
	return s
}

func (p *Pool[Setup]) keep(s *supervisor) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.idle != nil {
		return false
	}
	p.idle = s
	return true
}

// supervisor is the parent's hold on a supervising process.
type supervisor struct {
	cmd  *exec.Cmd
	link *link
}

func startSupervisor(attr syscall.SysProcAttr) (*supervisor, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := linkPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	s := &supervisor{link: ours, cmd: &exec.Cmd{
		Path:        self,
		Args:        []string{"dshkit", supervisorFlag},
		Dir:         "/",
		Env:         []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"},
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: ownSession(wokenWhenOrphaned(attr)),
	}}
	if err := s.cmd.Start(); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return s, nil
}

// start hands over an order and the streams of cmd. After an error the supervisor is gone.
func (s *supervisor) start(order any, cmd *exec.Cmd) (group, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		s.end()
		return 0, err
	}
	defer null.Close()
	orNull := func(stream any) *os.File {
		if file, ok := stream.(*os.File); ok {
			return file
		}
		return null
	}
	s.resume()
	if s.link.sendStreams(orNull(cmd.Stdin), orNull(cmd.Stdout), orNull(cmd.Stderr)) != nil || s.link.send(order) != nil || s.link.receive(&accepted{}) != nil {
		return 0, fmt.Errorf("start %s: %w, with status %d", cmd.Args[0], errNotAccepted, s.end().Code)
	}
	var start started
	if err := s.link.receive(&start); err != nil {
		return 0, core.Errorf(core.IO, "the supervisor of %s ended early with status %d", cmd.Args[0], s.end().Code)
	}
	if start.Err != nil {
		s.end()
		return 0, start.Err
	}
	return start.Leader, nil
}

// follow reports the end of a command to process. The supervisor ends too, unless keep takes it.
func (s *supervisor) follow(process *Process, leader group, keep func() bool) {
	var end exited
	reported := s.link.receive(&end) == nil
	var own Exit
	switch {
	case end.Lingering:
		go process.finish(end.Exit)
		own = s.wait()
	case !reported || !keep():
		own = s.end()
	}
	if own.Code != 0 {
		// The supervisor was killed. The process group can still be reached.
		leader.signal(syscall.SIGKILL)
		if !reported {
			end.Exit = own
		}
	}
	close(process.gone)
	if !end.Lingering {
		process.finish(end.Exit)
	}
}

// resume undoes a SIGSTOP, which any command can send.
func (s *supervisor) resume() { _ = s.cmd.Process.Signal(syscall.SIGCONT) }

// dismiss tells the supervisor to stop its command and exit.
func (s *supervisor) dismiss() {
	_ = s.link.CloseWrite()
	s.resume()
}

func (s *supervisor) wait() Exit {
	_, _ = io.Copy(io.Discard, s.link) // waits without holding a thread
	_ = s.link.Close()
	return wait(s.cmd)
}

func (s *supervisor) end() Exit {
	s.dismiss()
	return s.wait()
}
