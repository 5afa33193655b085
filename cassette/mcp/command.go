package mcp

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/proc"
	"dshkit/core/redact"
)

// Command is a server that speaks over stdio.
type Command struct {
	proc.Command // all but its stdin and stdout
	Start        func(proc.Command) (*proc.Process, error)
}

// exitTime is how long a server has to exit by itself, before it is signalled.
const exitTime = time.Second

func (c Command) identity() string { return strings.Join(c.Args, "\x00") }

func (c Command) secrets() core.Vars { return redact.InArguments(c.Args) }

func (c Command) connect(receive func(string)) (link, error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	output, theirOutput := io.Pipe()
	c.Stdin, c.Stdout = theirInput, theirOutput
	process, err := c.Start(c.Command)
	if err != nil {
		_ = input.Close()
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, core.Errorf(core.NotFound, "cannot start the MCP server: %w", err).WithHint("check the command that follows --")
		}
		return nil, err
	}
	child := &child{process: process, input: input, output: output, lines: lineWriter{to: input}, gone: make(chan error, 1)}
	go func() {
		<-process.Done()
		_ = theirOutput.Close()
	}()
	go func() {
		err := eachLine(output, func(line string) error { receive(line); return nil })
		if err == nil {
			err = core.Errorf(core.Transport, "the MCP server exited with status %d", process.Exit().Code).WithHint("see what it printed on stderr")
		}
		child.gone <- err
	}()
	return child, nil
}

type child struct {
	process *proc.Process
	input   *os.File
	output  *io.PipeReader
	lines   lineWriter
	gone    chan error
}

func (c *child) send(line string)   { c.lines.send(message(line)) }
func (c *child) lost() <-chan error { return c.gone }

func (c *child) close() {
	_ = c.input.Close()
	select {
	case <-c.process.Done():
	case <-time.After(exitTime):
	}
	_ = c.output.Close() // the client may have stopped reading
	c.process.Stop()
}
