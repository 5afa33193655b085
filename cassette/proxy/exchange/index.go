package exchange

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"dshkit/cassette"
)

// An index finds the entries of a cassette, which stay in its file.
type index struct {
	keyer
	file    *os.File
	takes   []*take
	members map[member]key // those that a later step may share
	exact   queues
	loose   queues
}

type member struct {
	step int
	name string
}

// A take is what stays in memory of an entry.
type take struct {
	span
	shape
	step     int
	after    *take
	added    []history // after each message that it adds
	kept     int32     // messages of after
	failed   bool      // it answers as often as the program tries
	optional bool      // it was broken off, so it may not come
	wild     bool      // a marker or a placeholder in it can stand for other text
	used     bool
}

// A shape is what a request shares with its recording even when it was edited.
type shape struct {
	route  route
	prompt digest
	turns  int32
	tools  bool
}

// A queue holds equal requests in recorded order.
type queue struct {
	takes       []*take
	next, asked int32
}

type queues map[digest]*queue

func (qs queues) add(id digest, t *take) {
	if qs[id] == nil {
		qs[id] = &queue{}
	}
	qs[id].takes = append(qs[id].takes, t)
}

// first returns the take whose turn it is, or nil.
func (q *queue) first() *take {
	if q == nil {
		return nil
	}
	for ; int(q.next) < len(q.takes); q.next++ {
		if t := q.takes[q.next]; !t.used || t.failed && int(q.next) == len(q.takes)-1 {
			return t
		}
	}
	return nil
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
	t := &take{span: span{line.Offset, len(line.Data)}, step: entry.Step, after: ix.find(entry.After), failed: entry.failed(), optional: entry.Cut}
	h, found := t.after.history(entry.Keep)
	if !found {
		return fmt.Errorf("no step %d before this one has %d messages to keep", entry.After, entry.Keep)
	}
	t.kept = h.length
	for _, message := range own.messages {
		h = ix.extend(h, message)
		t.added = append(t.added, h)
	}
	whole, err := ix.headOf(entry, own)
	whole = whole.plus(h.key)
	t.shape = shape{own.route, h.prompt, h.turns, own.hasTools() || entry.Same["tools"] != 0}
	t.wild = ix.isWild(entry, line.Data)
	ix.takes = append(ix.takes, t)
	ix.exact.add(whole.exact, t)
	ix.loose.add(whole.loose, t)
	return err
}

func (ix *index) check(entry Entry) error {
	switch last := len(ix.takes) - 1; {
	case entry.Step < 1 || last >= 0 && entry.Step <= ix.takes[last].step:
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

func (ix *index) isWild(entry Entry, line []byte) bool {
	wild := bytes.Contains(line, []byte("[REDACTED:")) || bytes.Contains(line, []byte("{{"))
	for _, step := range entry.Same {
		wild = wild || ix.find(step) != nil && ix.find(step).wild
	}
	return wild || entry.Keep > 0 && ix.find(entry.After).wild
}

func (ix *index) find(step int) *take {
	if i, found := slices.BinarySearchFunc(ix.takes, step, func(t *take, step int) int { return cmp.Compare(t.step, step) }); found {
		return ix.takes[i]
	}
	return nil
}

// history returns the digest of the first n messages of t.
func (t *take) history(n int) (history, bool) {
	for ; t != nil && n > 0; t = t.after {
		if own := n - int(t.kept); own > len(t.added) {
			break
		} else if own > 0 {
			return t.added[own-1], true
		}
	}
	return history{}, n == 0
}

func (ix *index) entry(t *take) (entry Entry, err error) {
	data, err := t.read(ix.file)
	if err == nil {
		err = cassette.Line{Data: data}.Decode(&entry)
	}
	if err == nil && entry.Step != t.step {
		err = errors.New("the cassette changed during the replay")
	}
	return entry, err
}

// request puts a recorded request together again.
func (ix *index) request(t *take) (request, error) {
	entry, err := ix.entry(t)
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
	req.messages = append(make([]value, t.kept), req.messages...)
	for lacking := t.kept; lacking > 0; lacking = min(lacking, t.kept) {
		t = t.after
		if entry, err = ix.entry(t); err != nil {
			return req, err
		}
		copy(req.messages[min(t.kept, lacking):lacking], entry.own().messages)
	}
	return req, nil
}
