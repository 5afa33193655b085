//go:build unix

package proc

import (
	"encoding/base64"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
type link struct {
	*net.UnixConn
	decoder *jsontext.Decoder
	options json.Options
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
	return &link{UnixConn: socket, decoder: jsontext.NewDecoder(socket), options: exactStrings()}, nil
}

// exactStrings sends strings as base64, because paths and variables need not be UTF-8.
func exactStrings() json.Options {
	return json.JoinOptions(
		json.WithMarshalers(json.MarshalToFunc(func(encoder *jsontext.Encoder, text string) error {
			return encoder.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString([]byte(text))))
		})),
		json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, text *string) error {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			raw, err := base64.StdEncoding.DecodeString(token.String())
			*text = string(raw)
			return err
		})))
}

func (l *link) send(message any) error {
	data, err := json.Marshal(message, l.options)
	if err == nil {
		_, err = l.Write(data)
	}
	return err
}

func (l *link) receive(message any) error { return json.UnmarshalDecode(l.decoder, message, l.options) }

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
