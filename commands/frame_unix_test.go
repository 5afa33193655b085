//go:build unix

package commands

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"dshkit/core"
)

// TestProbeProcess is the program that the tests below start.
func TestProbeProcess(t *testing.T) {
	behaviour := os.Getenv("PROBE")
	if behaviour == "" {
		t.Skip("only runs as a child process")
	}
	os.Exit(execute(probeTree(func(in *invocation) (report, error) {
		in.stderr.printf("started\n")
		for behaviour == "chatty" && in.ctx.Err() == nil {
			in.stdout.jsonLine(1)
		}
		<-in.ctx.Done()
		in.stderr.printf("cleaning up\n")
		if behaviour == "stuck" {
			select {}
		}
		return probeReport{[]string{"partial"}}, in.ctx.Err()
	}), []string{"group", "probe", "--json"}, core.SystemEnv()))
}

type probeProcess struct {
	*exec.Cmd
	t      *testing.T
	stdout io.ReadCloser
	stderr *bufio.Scanner
}

func startProbe(t *testing.T, behaviour, shellPrelude string) probeProcess {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", shellPrelude+` exec "$0" -test.run='^TestProbeProcess$'`, os.Args[0])
	cmd.Env = append(os.Environ(), "PROBE="+behaviour)
	stdout, _ := cmd.StdoutPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := probeProcess{cmd, t, stdout, bufio.NewScanner(stderr)}
	p.await("started")
	return p
}

func (p probeProcess) await(line string) {
	if !p.stderr.Scan() || p.stderr.Text() != line {
		p.t.Fatalf("stderr has %q, want %q", p.stderr.Text(), line)
	}
}

func (p probeProcess) signal(signal os.Signal) {
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

func (p probeProcess) expect(status int, prefix string) {
	stdout, _ := io.ReadAll(p.stdout)
	_ = p.Wait()
	if p.ProcessState.ExitCode() != status || !bytes.HasPrefix(stdout, []byte(prefix)) {
		p.t.Errorf("%v with %s, want exit %d with %s", p.ProcessState, stdout, status, prefix)
	}
}

func TestASignalEndsInAResult(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			if signal.Ignored(sent) {
				t.Skip("the tests were started with this signal ignored")
			}
			p := startProbe(t, "polite", "")
			p.signal(sent)
			p.expect(128+int(sent), `{"found":["partial"],"error":{"code":"interrupted"`)
		})
	}
}

func TestASecondSignalEndsAStuckCommand(t *testing.T) {
	p := startProbe(t, "stuck", "")
	p.signal(syscall.SIGTERM)
	p.await("cleaning up")
	p.signal(syscall.SIGTERM)
	p.expect(143, `{"found":["nothing"],"error":{"code":"interrupted"`)
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	p := startProbe(t, "polite", `trap "" HUP;`)
	p.signal(syscall.SIGHUP)
	p.signal(syscall.SIGTERM)
	p.expect(143, `{"found":["partial"]`)
}

func TestAClosedPipeStopsTheWorkAndAllowsCleanUp(t *testing.T) {
	p := startProbe(t, "chatty", "")
	p.stdout.Close()
	p.await("cleaning up")
	p.expect(core.ExitMachine, "")
}

func TestOnATerminal(t *testing.T) {
	for _, c := range []struct {
		vars        core.Vars
		color, want string
	}{
		{nil, "auto", "\x1b[1m" + `\x1b[2J` + "\x1b[22m"},
		{nil, "never", `\x1b[2J`},
		{core.Vars{"NO_COLOR=1"}, "auto", `\x1b[2J`},
		{core.Vars{"TERM=dumb"}, "auto", `\x1b[2J`},
	} {
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Skip(err)
		}
		var stderr strings.Builder
		execute(probeTree(func(in *invocation) (report, error) {
			in.warn("careful")
			return probeReport{[]string{"\x1b[2J"}}, nil
		}), []string{"group", "probe", "--color", c.color}, core.Env{Stdout: terminal, Stderr: &stderr, Vars: c.vars})
		var shown string
		_, _ = fmt.Fscanln(screen, &shown)
		if shown != c.want || stderr.String() != "warning: careful\n" {
			t.Errorf("%v --color %s: shown %q and logged %q, want %q", c.vars, c.color, shown, stderr.String(), c.want)
		}
		screen.Close()
		terminal.Close()
	}
}
