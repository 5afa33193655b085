package mcp

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"dshkit/core/agent"
	"dshkit/core/proc"
	"dshkit/headless/sandbox"
)

const (
	maxMessage = 16 << 20
	maxStderr  = 1000        // how much of its end explains a failure
	grace      = time.Second // for a server to end by itself
)

// program is a running stdio server. The SDK's own would leave a launcher's children behind.
type program struct {
	process *proc.Process
	pipes   sdk.IOTransport
	stderr  tail
}

func startProgram(server agent.Server, task agent.Task) (*program, error) {
	command, err := commandOf(server, task)
	if err != nil {
		return nil, err
	}
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	output, theirOutput := io.Pipe()
	p := &program{pipes: sdk.IOTransport{Reader: output, Writer: input, MaxLineLength: maxMessage}}
	command.Stdin, command.Stdout, command.Stderr = theirInput, theirOutput, &p.stderr
	if p.process, err = sandbox.StartUnconfined(command); err != nil {
		return nil, errors.Join(err, input.Close())
	}
	go func() {
		<-p.process.Done()
		_ = theirOutput.Close()
	}()
	return p, nil
}

// commandOf points a server at the copy or worktree, if the run works in one.
func commandOf(server agent.Server, task agent.Task) (proc.Command, error) {
	moved := func(value string) string {
		if filepath.IsAbs(value) {
			return task.Redirect(value)
		}
		return value
	}
	assigned := func(pair string) string {
		if name, value, ok := strings.Cut(pair, "="); ok && !filepath.IsAbs(pair) {
			return name + "=" + moved(value)
		}
		return moved(pair)
	}
	command := proc.Command{Dir: moved(server.Dir)}
	if !filepath.IsAbs(command.Dir) {
		command.Dir = filepath.Join(task.Dir, command.Dir)
	}
	if info, err := os.Stat(command.Dir); err != nil || !info.IsDir() {
		return command, fmt.Errorf("its cwd, %s, is not a folder", command.Dir)
	}
	command.Env = sandbox.WithoutSecrets(task.Grant.Vars).With("PWD=" + command.Dir)
	for _, pair := range server.Env {
		command.Env = command.Env.With(assigned(pair))
	}
	for _, arg := range server.Args {
		command.Args = append(command.Args, assigned(arg))
	}
	return command, nil
}

// ended gives the program a moment to exit, and reports whether it has.
func (p *program) ended() bool {
	select {
	case <-p.process.Done():
		return true
	case <-time.After(grace):
		return false
	}
}

func (p *program) stop() {
	_ = p.pipes.Writer.Close()
	p.ended()
	_ = p.pipes.Reader.Close()
	p.process.Stop()
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[:copy(t.kept, t.kept[max(0, len(t.kept)-maxStderr):])]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), ""))
}
