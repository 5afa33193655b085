//go:build unix

package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
)

func TestMain(m *testing.M) {
	status, handled := Supervise(os.Args, func(refusal string, cmd *exec.Cmd) error {
		if refusal != "" {
			return core.Errorf(core.NoSandbox, "%s", refusal)
		}
		return cmd.Start()
	})
	if handled {
		os.Exit(status)
	}
	if script := os.Getenv("PARENT_OF"); script != "" {
		if _, err := supervised(shell(script, ".", nil)); err == nil {
			time.Sleep(time.Minute)
		}
		os.Exit(1)
	}
	os.Exit(m.Run())
}

type starter func(Command) (*Process, error)

// supervised uses a supervisor that has had a command before.
func supervised(c Command) (*Process, error) {
	var pool Pool[string]
	defer pool.Close()
	first, err := pool.Start(shell(":", "/", nil), "")
	if err != nil {
		return nil, err
	}
	<-first.Done()
	return pool.Start(c, "")
}

func eachStarter(t *testing.T, test func(*testing.T, starter)) {
	t.Parallel()
	for name, start := range map[string]starter{"plain": Start, "supervised": supervised} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, start) })
	}
}

func shell(script, dir string, output io.Writer) Command {
	return Command{Args: []string{"sh", "-c", script}, Dir: dir, Stdout: output, Stderr: output}
}

func (start starter) must(t *testing.T, c Command) *Process {
	t.Helper()
	process, err := start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	return process
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

// pidsIn waits until a script has written count lines to the file "pids".
func pidsIn(t *testing.T, dir string, count int) (pids []int) {
	t.Helper()
	var data []byte
	eventually(t, "the pids were written", func() bool {
		data, _ = os.ReadFile(filepath.Join(dir, "pids"))
		return bytes.Count(data, []byte("\n")) == count
	})
	for field := range strings.FieldsSeq(string(data)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

func running(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestExitAndOutput(t *testing.T) {
	eachStarter(t, func(t *testing.T, start starter) {
		for _, c := range []struct {
			script, output string
			exit           Exit
		}{
			{"echo a; echo b >&2; echo c; exit 3", "a\nb\nc\n", Exit{Code: 3}},
			{"kill -TERM 0", "", Exit{Code: 143, Signal: syscall.SIGTERM}},
			{"cat; echo no input", "no input\n", Exit{}},
			{"(: </dev/tty) 2>/dev/null || echo no terminal", "no terminal\n", Exit{}},
			{"(: <&3) 2>/dev/null || (: >&4) 2>/dev/null || echo no pipes", "no pipes\n", Exit{}},
			{`echo "[$HOME$GOMAXPROCS]"`, "[]\n", Exit{}},
		} {
			var output strings.Builder
			process := start.must(t, shell(c.script, "", &output))
			if exit := process.Exit(); exit != c.exit || output.String() != c.output || process.Lingering() {
				t.Errorf("%s: exit %+v, output %q, lingering %v", c.script, exit, &output, process.Lingering())
			}
		}
	})
}

func TestCannotStart(t *testing.T) {
	eachStarter(t, func(t *testing.T, start starter) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "local"), []byte("#!/bin/sh\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := start(Command{Args: []string{"local"}, Dir: dir, Env: core.Vars{"PATH=.:"}}); !errors.Is(err, exec.ErrNotFound) {
			t.Errorf("a program on a relative PATH: %v", err)
		}
		if _, err := start(shell(":", filepath.Join(dir, "absent"), nil)); err == nil || !strings.Contains(err.Error(), "absent") {
			t.Errorf("a missing folder: %v", err)
		}
		start.must(t, Command{Args: []string{"./local"}, Dir: dir})
		start.must(t, Command{Args: []string{"local"}, Env: core.Vars{"PATH=" + dir}})
	})
}

func TestFailedSetupKeepsItsCode(t *testing.T) {
	_, err := new(Pool[string]).Start(shell(":", "", nil), "no way")
	if !core.HasCode(err, core.NoSandbox) || err.Error() != "no way" {
		t.Errorf("got %v", err)
	}
}

type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * drainTime)
	w.written += len(p)
	return len(p), nil
}

func TestSlowWriterLosesNothingWhileThePipeIsHeld(t *testing.T) {
	eachStarter(t, func(t *testing.T, start starter) {
		var output slowWriter
		<-start.must(t, shell("sleep 60 & head -c 150000 /dev/zero", "", &output)).Done()
		if output.written != 150000 {
			t.Errorf("got %d bytes", output.written)
		}
	})
}

func TestBackgroundServerLivesUntilStop(t *testing.T) {
	eachStarter(t, func(t *testing.T, start starter) {
		dir := t.TempDir()
		var output strings.Builder
		process := start.must(t, shell(`sh -c 'until [ -e go ]; do sleep 0.01; done; head -c 500000 /dev/zero && echo $$ >pids; exec sleep 60' & echo up`, dir, &output))
		<-process.Done()
		if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		server := pidsIn(t, dir, 1)[0]
		if !process.Lingering() || output.String() != "up\n" {
			t.Errorf("lingering %v, %d bytes of output", process.Lingering(), output.Len())
		}
		process.Stop()
		if process.Lingering() || running(server) {
			t.Error("the server outlived Stop")
		}
	})
}

func TestStopAsksAndThenInsists(t *testing.T) {
	eachStarter(t, func(t *testing.T, start starter) {
		for trap, want := range map[string]Exit{"exit 7": {Code: 7}, "": {Code: 137, Signal: syscall.SIGKILL}} {
			dir := t.TempDir()
			process := start.must(t, shell("trap '"+trap+"' TERM; echo $$ >pids; while :; do sleep 0.01; done", dir, nil))
			pidsIn(t, dir, 1)
			if process.Stop(); process.Exit() != want {
				t.Errorf("trap %q: %+v", trap, process.Exit())
			}
		}
	})
}

const detached = `setsid sh -c 'echo $$ >>pids; exec sleep 60' &
(setsid sh -c '(trap "" TERM; sleep 60 & echo $! >>pids)' &)
`

func needLinux(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("needs a subreaper")
	}
}

func TestStopReachesDetachedDescendants(t *testing.T) {
	needLinux(t)
	dir := t.TempDir()
	process := starter(supervised).must(t, shell(detached, dir, io.Discard))
	<-process.Done()
	pids := pidsIn(t, dir, 2)
	if process.Stop(); running(pids[0]) || running(pids[1]) {
		t.Errorf("one of %v outlived Stop", pids)
	}
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	needLinux(t)
	for _, stopped := range []bool{false, true} {
		dir := t.TempDir()
		self, _ := os.Executable()
		parent := starter(Start).must(t, Command{Args: []string{self}, Dir: dir, Env: core.Vars{
			"PARENT_OF=echo $PPID >>pids; echo $$ >>pids; cut -d' ' -f4 /proc/$PPID/stat >parent; " + detached + "sleep 60",
		}})
		pids := pidsIn(t, dir, 4)
		if supervisor := pids[0]; stopped {
			_ = syscall.Kill(supervisor, syscall.SIGSTOP)
		}
		text, _ := os.ReadFile(filepath.Join(dir, "parent"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil || parent.Exit().Signal != syscall.SIGKILL {
			t.Fatalf("could not kill the parent %q", text)
		}
		eventually(t, "all were gone", func() bool { return !slices.ContainsFunc(pids, running) })
	}
}

func TestKilledSupervisorTakesItsCommandAlong(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	process := starter(supervised).must(t, shell("echo $PPID >pids; echo $$ >>pids; exec sleep 60", dir, nil))
	pids := pidsIn(t, dir, 2)
	if _ = syscall.Kill(pids[0], syscall.SIGKILL); process.Exit().Signal != syscall.SIGKILL {
		t.Errorf("exit %+v", process.Exit())
	}
	eventually(t, "the command was gone", func() bool { return !running(pids[1]) })
}

func TestPoolKeepsOnlyAFreeSupervisor(t *testing.T) {
	t.Parallel()
	var pool Pool[string]
	defer pool.Close()
	run := func(script string) (supervisor int, process *Process) {
		var output strings.Builder
		process = starter(func(c Command) (*Process, error) { return pool.Start(c, "") }).must(t, shell("echo $PPID; "+script, "", &output))
		<-process.Done()
		supervisor, err := strconv.Atoi(strings.TrimSpace(output.String()))
		if err != nil {
			t.Fatal(err)
		}
		return supervisor, process
	}
	first, ended := run("exit 1")
	second, server := run("sleep 60 &")
	if ended.Stop(); second != first || !server.Lingering() {
		t.Errorf("supervisors %d and %d; after a late Stop of the first command, the second lingers: %v", first, second, server.Lingering())
	}
	third, _ := run(":")
	if server.Stop(); third == second || running(second) || !running(third) {
		t.Errorf("supervisor %d was busy, and %d took the next command", second, third)
	}
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL, syscall.SIGTERM} {
		if _ = syscall.Kill(third, signal); signal != syscall.SIGSTOP {
			eventually(t, "the idle supervisor was gone", func() bool { return !running(third) })
		}
		third, _ = run(":")
	}
	if pool.Close(); running(third) {
		t.Error("the idle supervisor outlived Close")
	}
}

type cancellingWriter func()

func (cancel cancellingWriter) Write(p []byte) (int, error) { cancel(); return len(p), nil }

func TestRunReportsWhatWentWrongAroundTheProgram(t *testing.T) {
	cause := errors.New("the cause")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	exit, err := Run(ctx, shell("echo up; exec sleep 60", "", cancellingWriter(func() { cancel(cause) })))
	if !errors.Is(err, cause) || exit.Signal != syscall.SIGTERM {
		t.Errorf("cancelled: %+v, %v", exit, err)
	}
	if _, err := Run(t.Context(), Command{Args: []string{"cat"}, Stdin: iotest.ErrReader(cause)}); !errors.Is(err, cause) {
		t.Errorf("broken input: %v", err)
	}
	reader, broken := io.Pipe()
	_ = reader.CloseWithError(cause)
	if _, err := Run(t.Context(), Command{Args: []string{"yes"}, Stdout: broken}); !errors.Is(err, cause) {
		t.Errorf("broken output: %v", err)
	}
	if _, err := Run(t.Context(), Command{Args: []string{"true"}, Stdin: bytes.NewReader(make([]byte, 1<<20))}); err != nil {
		t.Errorf("unread input: %v", err)
	}
}

func TestAnyBytesReachTheProgram(t *testing.T) {
	t.Parallel()
	text := rapid.Map(rapid.SliceOf(rapid.ByteMin(1)), func(data []byte) string { return string(data) })
	for seed := range 20 {
		arg, value, input := text.Example(seed), text.Example(seed+100), text.Example(seed+200)
		var output strings.Builder
		<-starter(supervised).must(t, Command{
			Args: []string{"sh", "-c", `printf %s "$1$V"; cat`, "sh", arg},
			Env:  core.Vars{"V=" + value}, Stdin: strings.NewReader(input), Stdout: &output,
		}).Done()
		if diff := cmp.Diff(arg+value+input, output.String()); diff != "" {
			t.Error(diff)
		}
	}
}
