package exchange

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"unique"

	"dshkit/cassette"
)

// An index finds the entries of a cassette, which stay in its file.
type index struct {
	keyer
	file    *os.File
	stubs   []*stub
	members map[member]key // those that a later step may share
	exact   queues
	loose   queues
}

type member struct {
	step int
	name string
}

// A stub is what stays in memory of an entry: enough to match a request, and where the rest is.
type stub struct {
	span
	shape
	step        int
	after       *stub
	added       []history // after each message that it adds
	kept        int32     // messages of after
	failed      bool      // it answers as often as the program tries
	cut         bool      // it was broken off, so it may not come
	hasWildcard bool      // a marker or a placeholder in it can stand for other text
	used        bool
}

// A shape is what a request shares with its recording even when it was edited.
type shape struct {
	route  unique.Handle[route]
	prompt digest
	turns  int32
	tools  bool
}

func (ix *index) Read(line cassette.Line) error {
	if line.Kind != cassette.KindHTTP {
		return nil
	}
	var entry Entry
	if err := line.Decode(&entry); err != nil {
		return err
	}
	if err := ix.check(entry); err != nil {
		return err
	}
	own := entry.own()
	s := &stub{span: span{line.Offset, len(line.Data)}, step: entry.Step, after: ix.find(entry.After), failed: entry.failed(), cut: entry.Cut}
	h, found := s.after.history(entry.Keep)
	if !found {
		return fmt.Errorf("no step %d before this one has %d messages to keep", entry.After, entry.Keep)
	}
	s.kept, s.added = h.length, make([]history, 0, len(own.messages))
	for _, message := range own.messages {
		h = ix.extend(h, message)
		s.added = append(s.added, h)
	}
	whole, err := ix.headOf(entry, own)
	whole = whole.plus(h.key)
	s.shape = shape{unique.Make(own.route), h.prompt, h.turns, own.hasTools() || entry.Same["tools"] != 0}
	s.hasWildcard = ix.hasWildcard(entry, line.Data)
	ix.stubs = append(ix.stubs, s)
	ix.exact.add(whole.exact, s)
	ix.loose.add(whole.loose, s)
	return err
}

func (ix *index) check(entry Entry) error {
	switch last := len(ix.stubs) - 1; {
	case entry.Step < 1 || last >= 0 && entry.Step <= ix.stubs[last].step:
		return fmt.Errorf("step %d is out of order", entry.Step)
	case entry.Method == "" || entry.Path == "":
		return errors.New("the request lacks its method or its path")
	case (entry.Status < 200 || entry.Status > 999) && (entry.Status != 0 || !entry.Cut):
		return fmt.Errorf("%d is not the status of an answer", entry.Status)
	case entry.Request != nil && entry.Request.Kind() != '{' || entry.Reply != nil && entry.Reply.Kind() != '{':
		return errors.New("the request or the reply is not an object")
	}
	return nil
}

// own returns the part of a request that the entry itself holds.
func (e Entry) own() request {
	req := request{route: route{e.Method, e.Path}, options: parsed(e.Request), sent: e.Sent}
	req.options.Canonicalize()
	req.messages = make([]value, len(e.Add))
	for i, message := range e.Add {
		req.messages[i] = parsed(message)
		req.messages[i].Canonicalize()
	}
	return req
}

func (ix *index) headOf(entry Entry, own request) (sum key, err error) {
	for _, part := range own.parts() {
		id := ix.part(part)
		if sum = sum.plus(id); len(entry.Request) >= smallestShared {
			ix.members[member{entry.Step, part.Name}] = id
		}
	}
	for name, step := range entry.Same {
		id, found := ix.members[member{step, name}]
		if !found {
			return sum, fmt.Errorf("no step %d before this one has %q to share", step, name)
		}
		sum = sum.plus(id)
	}
	return sum, nil
}

func (ix *index) hasWildcard(entry Entry, line []byte) bool {
	found := bytes.Contains(line, []byte("[REDACTED:")) || bytes.Contains(line, []byte("{{"))
	for _, step := range entry.Same {
		found = found || ix.find(step) != nil && ix.find(step).hasWildcard
	}
	return found || entry.Keep > 0 && ix.find(entry.After).hasWildcard
}

func (ix *index) find(step int) *stub {
	if i, found := slices.BinarySearchFunc(ix.stubs, step, func(s *stub, step int) int { return cmp.Compare(s.step, step) }); found {
		return ix.stubs[i]
	}
	return nil
}

// history returns the digest of the first n messages of s.
func (s *stub) history(n int) (history, bool) {
	for ; s != nil && n > 0; s = s.after {
		if own := n - int(s.kept); own > len(s.added) {
			break
		} else if own > 0 {
			return s.added[own-1], true
		}
	}
	return history{}, n == 0
}

func (ix *index) entry(s *stub) (entry Entry, err error) {
	data, err := s.read(ix.file)
	if err == nil {
		err = cassette.Line{Data: data}.Decode(&entry)
	}
	if err == nil && entry.Step != s.step {
		err = errors.New("the cassette changed during the replay")
	}
	return entry, err
}

// answer returns a model's reply, or else the entry. Most are replies, whose line is so read only once.
func (ix *index) answer(s *stub) (reply value, other Entry, err error) {
	data, err := s.read(ix.file)
	if line := parsed(data); err == nil && line.Get("reply").IsSet() && line.Get("step").Text == strconv.Itoa(s.step) {
		return line.Get("reply"), Entry{}, nil
	}
	other, err = ix.entry(s)
	return value{}, other, err
}

// request puts a recorded request together again.
func (ix *index) request(s *stub) (request, error) {
	entry, err := ix.entry(s)
	if err != nil {
		return request{}, err
	}
	req := entry.own()
	for name, step := range entry.Same {
		source, err := ix.entry(ix.find(step))
		if err != nil {
			return req, err
		}
		req.options = req.options.With(source.own().options.Get(name))
	}
	req.messages = append(make([]value, s.kept), req.messages...)
	for lacking := s.kept; lacking > 0; lacking = min(lacking, s.kept) {
		s = s.after
		if entry, err = ix.entry(s); err != nil {
			return req, err
		}
		copy(req.messages[min(s.kept, lacking):lacking], entry.own().messages)
	}
	return req, nil
}
