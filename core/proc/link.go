//go:build unix

package proc

import (
	"encoding/gob"
	"errors"
	"net"
	"os"
	"syscall"

	"dshkit/core"
)

// supervisorFlag looks like a flag, so that a binary which fails to call
// Supervise refuses it instead of doing its usual work.
const supervisorFlag = "--supervise-child"

// For each command a supervisor gets three streams and an order, and sends three reports.
type (
	order[Setup any] struct {
		Path, Dir string
		Args, Env []string
		Setup     Setup
	}
	// Before accepted, nothing has run, so the order may go to another supervisor.
	accepted struct{}
	started  struct {
		Leader group
		Err    *core.Error
	}
	exited struct {
		Exit      Exit
		Lingering bool // the supervisor exits when the rest is gone, and takes no more orders
	}
)

// link is the socket between a supervisor and its parent. Its closing means
// "stop everything", whether that is Stop or the death of the parent.
// It speaks gob, because paths and variables need not be UTF-8.
type link struct {
	*net.UnixConn
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func linkPair() (ours *link, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // no other child may inherit an end
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	if ours, err = openLink(ends[0]); err != nil {
		_ = syscall.Close(ends[1])
		return nil, nil, err
	}
	return ours, os.NewFile(uintptr(ends[1]), "link"), nil
}

// openLink closes fd, and keeps a copy that children do not inherit.
func openLink(fd int) (*link, error) {
	file := os.NewFile(uintptr(fd), "link")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(syscall.ENOTSOCK, conn.Close())
	}
	return &link{UnixConn: socket, encoder: gob.NewEncoder(socket), decoder: gob.NewDecoder(socket)}, nil
}

func (l *link) send(message any) error { return l.encoder.Encode(message) }

func (l *link) receive(message any) error { return l.decoder.Decode(message) }

func (l *link) sendStreams(stdin, stdout, stderr *os.File) error {
	_, _, err := l.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(stdin.Fd()), int(stdout.Fd()), int(stderr.Fd())), nil)
	return err
}

func (l *link) receiveStreams() (streams [3]*os.File, err error) {
	control := make([]byte, syscall.CmsgSpace(4*len(streams)))
	_, size, _, _, err := l.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return streams, err
	}
	var fds []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		fds, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(fds) != len(streams) {
		return streams, syscall.EBADMSG
	}
	for i, fd := range fds {
		streams[i] = os.NewFile(uintptr(fd), "stream")
	}
	return streams, nil
}
