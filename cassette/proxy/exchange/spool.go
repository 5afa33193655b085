package exchange

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// smallestShared is the size from which a member of a request is stored only once.
const smallestShared = 256

// A spool keeps redacted traffic on disk until its order is known. It holds each
// beginning of a conversation and each large member, such as the tools, once.
type spool struct {
	file   *os.File
	size   int64
	pieces map[digest]*piece
}

// A span is a stretch of a file.
type span struct {
	offset int64
	size   int
}

func (s span) read(file *os.File) ([]byte, error) {
	data := make([]byte, s.size)
	_, err := file.ReadAt(data, s.offset)
	return data, err
}

// A piece is a message with those before it, or a large member.
type piece struct {
	span
	before *piece
	name   string // of a member
	step   int    // that first wrote it to the cassette
}

// spooled is where the parts of an exchange are.
type spooled struct {
	rest    span // an Entry that lacks the pieces
	members []*piece
	last    *piece // message
	answer  digest
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "dshkit-spool-")
	if err != nil {
		return nil, fmt.Errorf("make room for the recording: %w", err)
	}
	_ = os.Remove(file.Name()) // where an open file can be removed, not even a kill leaves it behind
	return &spool{file: file, pieces: map[digest]*piece{}}, nil
}

func (s *spool) add(req request, histories []history, answer Answer) (spooled, error) {
	var (
		x       spooled
		pending []byte
	)
	put := func(data []byte) span {
		pending = append(pending, data...)
		return span{s.size + int64(len(pending)-len(data)), len(data)}
	}
	for i, message := range req.messages {
		id := histories[i].exact
		if s.pieces[id] == nil {
			s.pieces[id] = &piece{span: put(message.JSON()), before: x.last}
		}
		x.last = s.pieces[id]
	}
	small := object()
	for _, member := range req.options.Items {
		data := member.JSON()
		if len(data) < smallestShared {
			small.Items = append(small.Items, member)
			continue
		}
		id := digestOf(0, member)
		if s.pieces[id] == nil {
			s.pieces[id] = &piece{span: put(data), name: member.Name}
		}
		x.members = append(x.members, s.pieces[id])
	}
	entry := Entry{Method: req.method, Path: req.path, Sent: req.sent, Answer: answer}
	if req.options.IsSet() {
		entry.Request = small.JSON()
	}
	rest, err := json.Marshal(entry, core.LenientJSON())
	x.rest, x.answer = put(rest), digestOf(0, str("", string(rest)))
	_, failed := s.file.WriteAt(pending, s.size)
	s.size += int64(len(pending))
	return x, errors.Join(err, failed)
}

// entry returns an exchange as what it adds to the steps before it.
func (s *spool) entry(x spooled, step int) (Entry, error) {
	var (
		entry  Entry
		failed error
	)
	read := func(at span) jsontext.Value {
		data, err := at.read(s.file)
		failed = errors.Join(failed, err)
		return data
	}
	if err := json.Unmarshal(read(x.rest), &entry, core.LenientJSON()); err != nil {
		return entry, errors.Join(failed, err)
	}
	entry.Step, entry.Same = step, map[string]int{}
	for _, member := range x.members {
		if member.step != 0 {
			entry.Same[member.name] = member.step
			continue
		}
		member.step, entry.Request = step, parsed(entry.Request).With(parsed(read(member.span)).As(member.name)).JSON()
	}
	message := x.last
	for ; message != nil && message.step == 0; message = message.before {
		message.step, entry.Add = step, append(entry.Add, read(message.span))
	}
	slices.Reverse(entry.Add)
	if message != nil {
		entry.After = message.step
	}
	for ; message != nil; message = message.before {
		entry.Keep++
	}
	return entry, failed
}

func (s *spool) close() error {
	defer os.Remove(s.file.Name())
	return s.file.Close()
}
