package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

const (
	drainTime    = 50 * time.Millisecond // how long output is awaited after the program's exit
	pipeCapacity = 1 << 20               // the most that a pipe can be made to hold
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// streams carries a command's input and output. Unlike os/exec it never waits
// for a descendant to let go of a pipe, and never breaks the pipe under one.
type streams struct {
	childEnds  []*os.File
	outputs    []*os.File
	delivering sync.WaitGroup
	err        atomic.Pointer[error]
}

// startWithStreams gives cmd the streams of command, as files, and calls start.
func startWithStreams(cmd *exec.Cmd, command Command, start func() error) (*streams, error) {
	s := &streams{}
	err := s.connect(cmd, command)
	if err == nil {
		err = start()
	}
	for _, end := range s.childEnds {
		_ = end.Close()
	}
	if err != nil {
		s.drain()
	}
	return s, err
}

func (s *streams) connect(cmd *exec.Cmd, command Command) (err error) {
	if cmd.Stdin, err = s.input(command.Stdin); err != nil {
		return err
	}
	if cmd.Stdout, err = s.output(command.Stdout); err != nil {
		return err
	}
	if reflect.ValueOf(command.Stderr).Comparable() && command.Stderr == command.Stdout {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = s.output(command.Stderr)
	return err
}

func (s *streams) input(source io.Reader) (io.Reader, error) {
	if _, isFile := source.(*os.File); isFile || source == nil {
		return source, nil
	}
	childEnd, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, childEnd)
	go func() {
		defer pipe.Close()
		// A program need not read all of its input, so only the source can fail.
		_, _ = io.Copy(pipe, watchedReader{source, s})
	}()
	return childEnd, nil
}

type watchedReader struct {
	source  io.Reader
	streams *streams
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.streams.fail(err)
	}
	return n, err
}

func (s *streams) output(sink io.Writer) (io.Writer, error) {
	if _, isFile := sink.(*os.File); isFile || sink == nil {
		return sink, nil
	}
	pipe, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds, s.outputs = append(s.childEnds, childEnd), append(s.outputs, pipe)
	s.delivering.Add(1)
	go s.deliver(sink, pipe)
	return childEnd, nil
}

func (s *streams) deliver(sink io.Writer, pipe *os.File) {
	defer pipe.Close()
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(sink, struct{ io.Reader }{pipe}, buffer[:]) // File.WriteTo would make a buffer of its own
	stillHeld := errors.Is(err, os.ErrDeadlineExceeded)
	if stillHeld {
		// A slow sink may have left some of the program's own output in the pipe.
		_ = pipe.SetReadDeadline(time.Time{})
		_, err = sink.Write(readPending(pipe))
	}
	if err != nil && !errors.Is(err, os.ErrClosed) {
		s.fail(err)
	}
	s.delivering.Done()
	if stillHeld {
		_, _ = io.Copy(io.Discard, pipe)
	}
}

// drain returns once the sinks have had their last write.
func (s *streams) drain() {
	for _, pipe := range s.outputs {
		if err := pipe.SetReadDeadline(time.Now().Add(drainTime)); errors.Is(err, os.ErrNoDeadline) {
			time.AfterFunc(grace, func() { _ = pipe.Close() }) // Windows
		}
	}
	s.delivering.Wait()
}

func (s *streams) fail(err error) { s.err.CompareAndSwap(nil, &err) }

// failure is the first error of the command's own reader or writers.
func (s *streams) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}
