//go:build unix

package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// supervisorFlag looks like a flag, so that a binary which fails to call
// Supervise refuses it instead of doing its usual work.
const supervisorFlag = "--supervise-child"

// order is what a supervisor reads. The pipe then stays open, and its closing
// means "stop everything", whether that is Stop or the death of the parent.
type order[Setup any] struct {
	Path, Dir string
	Args, Env []string
	Setup     Setup
}

// started is a supervisor's first report.
type started struct {
	Leader group
	Err    *core.Error
}

// exited is its second.
type exited struct {
	Exit      Exit
	Lingering bool
}

// exactStrings sends strings as base64, because paths and variables need not be UTF-8.
func exactStrings() json.Options {
	return json.JoinOptions(
		json.WithMarshalers(json.MarshalFunc(func(text string) ([]byte, error) { return json.Marshal([]byte(text)) })),
		json.WithUnmarshalers(json.UnmarshalFunc(func(data []byte, text *string) error {
			var raw []byte
			err := json.Unmarshal(data, &raw)
			*text = string(raw)
			return err
		})))
}

// StartSupervised starts a command below a copy of this program, which ends all
// that the command started when told to or when this process dies. The copy is
// made with attr, and must call Supervise, which receives setup.
func StartSupervised[Setup any](command Command, setup Setup, attr syscall.SysProcAttr) (*Process, error) {
	cmd, err := command.resolve()
	if err != nil {
		return nil, err
	}
	supervisor, err := startSupervisor(command, attr)
	if err != nil {
		return nil, fmt.Errorf("start a supervisor for %s: %w", command.Args[0], err)
	}
	var start started
	err = json.MarshalWrite(supervisor.orders, order[Setup]{cmd.Path, cmd.Dir, cmd.Args, cmd.Env, setup}, exactStrings())
	if err == nil {
		err = supervisor.read(&start)
	}
	if err != nil || start.Err != nil {
		supervisor.dismiss()
		exit := supervisor.wait()
		supervisor.streams.drain()
		if start.Err != nil {
			return nil, start.Err
		}
		return nil, core.Errorf(core.IO, "the supervisor of %s ended early with status %d", command.Args[0], exit.Code)
	}
	process := newProcess(supervisor.streams)
	process.stop = sync.OnceFunc(func() { supervisor.dismiss(); <-process.gone })
	go supervisor.follow(process, start.Leader)
	return process, nil
}

// supervisor is the parent's hold on a supervising process.
type supervisor struct {
	cmd             *exec.Cmd
	streams         *streams
	orders, reports *os.File
	decoder         *jsontext.Decoder
}

func startSupervisor(command Command, attr syscall.SysProcAttr) (*supervisor, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	theirOrders, orders, ordersErr := os.Pipe()
	reports, theirReports, reportsErr := os.Pipe()
	defer theirOrders.Close()
	defer theirReports.Close()
	s := &supervisor{orders: orders, reports: reports, decoder: jsontext.NewDecoder(reports), cmd: &exec.Cmd{
		Path:        self,
		Args:        []string{"dshkit", supervisorFlag},
		Dir:         "/",
		Env:         []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"},
		ExtraFiles:  []*os.File{theirOrders, theirReports},
		SysProcAttr: ownSession(attr),
	}}
	if err = errors.Join(ordersErr, reportsErr); err == nil {
		s.streams, err = startWithStreams(s.cmd, command)
	}
	if err != nil {
		_, _ = orders.Close(), reports.Close()
		return nil, err
	}
	return s, nil
}

func (s *supervisor) read(report any) error { return json.UnmarshalDecode(s.decoder, report) }

func (s *supervisor) dismiss() {
	_ = s.orders.Close()
	_ = s.cmd.Process.Signal(syscall.SIGCONT)
}

func (s *supervisor) wait() Exit {
	_, _ = io.Copy(io.Discard, s.reports) // waits without holding a thread
	_, _ = s.orders.Close(), s.reports.Close()
	return wait(s.cmd)
}

func (s *supervisor) follow(process *Process, leader group) {
	var end exited
	reported := s.read(&end) == nil
	if end.Lingering {
		go process.finish(end.Exit)
	}
	if own := s.wait(); own.Code != 0 {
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
