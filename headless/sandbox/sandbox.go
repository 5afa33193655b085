// Package sandbox confines what an agent's tools may write, and hides a few files from them.
//
// Start with Sandbox, below. A layout (layout.go) turns its Policy into rules for paths, a
// backend (backend*.go) enforces them, and a guard (guard.go) puts back what that could not protect.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"dshkit/core"
	"dshkit/core/proc"
)

// Policy says where the tools of one run may write. Its paths are absolute.
type Policy struct {
	Mode      core.Permission
	Workspace string
	Original  string // the project that the workspace is a copy of, if it is one: never writable
	Checkout  string // the top of a checkout of the run's own around the workspace, in which git may commit
	AddDirs   []string
	NoNetwork bool
	Temp      string   // private to the run; made on first use and removed by Close
	Cache     string   // the project's build cache, kept between runs
	Home      string   // dshkit's own state
	Secrets   []string // files that tools may not read, besides the settings in Home
	Vars      core.Vars
	SessionID string // given to commands as DSH_SESSION_ID, if set
}

// Sandbox applies a Policy. It is safe for concurrent use.
type Sandbox struct {
	policy  Policy
	backend func() (Backend, error)
	network func() (network, error)
	layout  func() (*layout, error)
	env     func() (core.Vars, error)

	secrets func() []string
	temp    tempFolder

	mu          sync.Mutex
	supervisors supervisors
	isolation   isolation // unknown until a command has started
	guard       *guard    // nil until a confined command starts
	unaudited   bool      // a command has run since the guard last looked
	processes   []*proc.Process
	closed      bool
}

// New returns a Sandbox that does nothing until it is used.
func New(policy Policy) *Sandbox {
	s := &Sandbox{policy: policy, temp: tempFolder{path: policy.Temp, home: policy.Home}}
	s.secrets = sync.OnceValue(func() []string { return secretFiles(policy) })
	s.backend = sync.OnceValues(func() (Backend, error) { return Detect(policy.Mode) })
	s.network = sync.OnceValues(func() (network, error) {
		backend, err := s.backend()
		if err != nil || !policy.NoNetwork {
			return online, err
		}
		return offline(backend)
	})
	s.layout = sync.OnceValues(func() (*layout, error) { return survey(policy, s.secrets()) })
	s.env = sync.OnceValues(func() (core.Vars, error) { return toolEnv(policy) })
	return s
}

// TempDir makes the run's private temporary folder and returns its path.
func (s *Sandbox) TempDir() (string, error) {
	return s.policy.Temp, s.temp.make()
}

// Start runs a command confined and with the tool environment. What it leaves
// running lives until Close. An error means that the confinement or the program
// could not be started; nothing ever runs unconfined instead.
func (s *Sandbox) Start(args []string, dir string, stdout, stderr io.Writer) (*proc.Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the sandbox is closed")
	}
	backend, err := s.backend()
	if err != nil {
		return nil, err
	}
	way, err := s.network()
	if err != nil {
		return nil, err
	}
	if _, err := s.TempDir(); err != nil {
		return nil, fmt.Errorf("make the temporary folder: %w", err)
	}
	env, err := s.env()
	if err != nil {
		return nil, err
	}
	command := proc.Command{Args: args, Dir: dir, Env: env.With("PWD=" + dir), Stdout: stdout, Stderr: stderr}
	var process *proc.Process
	if backend == None {
		s.supervisors.Attr = way.supervisorAttr()
		process, err = s.supervisors.Start(command, way.alone())
	} else {
		process, err = s.startGuarded(backend, way, command)
	}
	if err != nil {
		return nil, err
	}
	s.processes = append(s.processes, process)
	return process, nil
}

func (s *Sandbox) startGuarded(backend Backend, way network, command proc.Command) (*proc.Process, error) {
	layout, err := s.layout()
	if err != nil {
		return nil, err
	}
	if s.guard == nil {
		s.guard = newGuard(layout, s.policy)
	}
	// What changed while no command ran is the user's doing, and stays.
	if !s.unaudited {
		if err := s.guard.remember(s.isolation); err != nil {
			return nil, err
		}
	}
	s.unaudited = true
	process, isolation, err := s.startConfined(command, backend, layout, way)
	if err == nil {
		s.isolation = isolation
	}
	return process, err
}

// Audit is called after each shell call with the tail of its output. It puts
// back git's settings and hooks, and returns what the sandbox refused or put back.
func (s *Sandbox) Audit(output string, exit proc.Exit) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.guard == nil {
		return nil
	}
	refusals := s.guard.layout.denials(output, exit, s.isolation)
	if !s.unaudited {
		return refusals
	}
	s.processes = slices.DeleteFunc(s.processes, func(p *proc.Process) bool { return !p.Lingering() })
	putBack, err := s.guard.putBack(s.isolation)
	if err != nil {
		putBack = append(putBack, err.Error()) // Close tries again, and fails if it cannot
	}
	s.unaudited = len(s.processes) > 0 || err != nil
	return append(refusals, putBack...)
}

// Close stops every process, audits git once more and removes the temporary
// folder. It returns what it put back.
func (s *Sandbox) Close() (putBack []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.supervisors.Close()
	var stopping sync.WaitGroup
	for _, process := range s.processes {
		stopping.Go(process.Stop)
	}
	stopping.Wait()
	if s.guard != nil {
		if s.unaudited {
			putBack, err = s.guard.putBack(s.isolation)
		}
		disarmed, sweepErr := s.guard.sweep()
		putBack, err = append(putBack, disarmed...), errors.Join(err, sweepErr)
	}
	s.closed, s.processes, s.guard = true, nil, nil
	return putBack, errors.Join(err, s.temp.remove())
}
