package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// Reader streams the events of one log. It reads past damage and lists it in Problems.
type Reader struct {
	Header   Header
	Problems []Problem

	headerRow jsontext.Value // as it was written

	path     string
	folder   string // of the log within an export ZIP, with its final slash
	file     *os.File
	frames   *frameReader // nil for a plain log
	validate bool         // check each row's syntax, also where no checksum failed and nobody decodes it
	err      error
	buffers  *buffers
	outgrow  func() // if set, is called before much memory is taken

	more  func() ([]byte, error) // gives the next piece of the text: a frame, or a line of a plain log
	text  []byte                 // what is left of that piece
	split bytes.Buffer           // the start of a line that goes on in the next piece
	room  int64                  // how much more the file may unpack to

	line       int
	malformed  int // the last line that Decode has reported
	nextSeq    int64
	lostRows   bool // a problem already explains why the next seq may jump
	unnumbered bool // some row had no seq
	unfinished bool // the last line had no newline
}

// Problem is a part of a log that could not be read as it should.
type Problem struct {
	Line int    `json:"line"` // in the decoded text, from 1
	What string `json:"what"`
	Torn bool   `json:"torn"` // only the end is missing: the writer crashed, or is still at work
}

func (p Problem) String() string { return fmt.Sprintf("line %d: %s", p.Line, p.What) }

// Event is a row of which only the type and number have been looked at.
type Event struct {
	Type string
	Seq  int64
	Span int64          // how many events the row stands for: more than 1 for the packed chunks of v0 and v1
	Row  jsontext.Value // valid until the next event

	at int64 // its time, or 0
}

// field looks up a gjson path in the event's data.
func (e Event) field(path string) gjson.Result { return gjson.GetBytes(e.Row, "data."+path) }

// Events yields the rows after the header, known and unknown. Check Err afterwards.
func (r *Reader) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for len(r.Problems) <= maxProblems {
			line, ok := r.nextLine()
			if !ok {
				return
			}
			if event, ok := r.peek(line); ok && !yield(event) {
				return
			}
		}
		r.err = errHopeless
	}
}

// Decode fills target from the row of the current event. A row that does not fit becomes a Problem.
func (r *Reader) Decode(event Event, target any) bool {
	err := json.Unmarshal(event.Row, target, core.LenientJSON())
	if err != nil && r.malformed != r.line {
		r.malformed = r.line
		r.reportf("the %q event is malformed (%v)", event.Type, err)
	}
	return err == nil
}

// Err is what stopped the reading before the end of the log, if anything did.
func (r *Reader) Err() error {
	const hint = "no real session is this large; check where the file came from"
	switch {
	case r.err == nil:
		return nil
	case errors.Is(r.err, errLongLine):
		return core.Errorf(core.TooLarge, "%s has a line or frame of more than %d MiB", r.path, maxLine>>20).WithHint(hint)
	case errors.Is(r.err, errBomb):
		return core.Errorf(core.TooLarge, "%s unpacks to more than %d MiB plus %d times its size", r.path, maxLine>>20, maxExpansion).WithHint(hint)
	case errors.Is(r.err, errHopeless):
		return damaged(r.path, r.Problems[0])
	default:
		return unreadable(r.path, r.err)
	}
}

// Close releases the file.
func (r *Reader) Close() error {
	if r.buffers != nil {
		r.buffers.release()
		r.buffers = nil
	}
	return r.file.Close()
}

// willHold announces that size bytes are about to be kept in memory.
func (r *Reader) willHold(size int) {
	if size > largeBuffer && r.outgrow != nil {
		r.outgrow()
	}
}

// nextLine returns the next line that is not blank.
func (r *Reader) nextLine() ([]byte, bool) {
	for {
		line, err := r.readLine()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			return nil, false
		}
		r.line++
		if line = bytes.TrimSpace(line); len(line) > 0 {
			return line, true
		}
	}
}

// readLine copies only a line that is split between frames.
func (r *Reader) readLine() (line []byte, err error) {
	for r.split.Reset(); ; {
		end := bytes.IndexByte(r.text, '\n')
		if end >= 0 && r.split.Len() == 0 {
			line, r.text = r.text[:end], r.text[end+1:]
			return line, nil
		}
		line, r.text, _ = bytes.Cut(r.text, []byte("\n"))
		if r.willHold(r.split.Len() + len(line)); r.split.Len()+len(line) > maxLine {
			return nil, errLongLine
		}
		if r.split.Write(line); end >= 0 {
			return r.split.Bytes(), nil
		}
		r.text, err = r.more()
		switch r.room -= int64(len(r.text)); {
		case r.room < 0:
			return nil, errBomb
		case errors.Is(err, io.EOF) && r.split.Len() > 0:
			r.unfinished = true
			return r.split.Bytes(), nil
		case err != nil:
			return nil, err
		}
	}
}

func (r *Reader) peek(line jsontext.Value) (Event, bool) {
	event, numbered := r.buffers.types.envelope(line)
	if event.Type == "" || line[0] != '{' || line[len(line)-1] != '}' || r.validate && !line.IsValid(core.LenientJSON()) {
		if r.unfinished {
			r.Problems = append(r.Problems, Problem{Line: r.line, What: "the last line is cut short", Torn: true})
		} else {
			r.reportf("the row is not an event")
		}
		r.lostRows = true
		return Event{}, false
	}
	if !numbered {
		event.Seq, r.unnumbered = r.nextSeq, true
	}
	switch {
	case event.Seq < r.nextSeq:
		r.reportf("seq goes back from %d to %d, as when two programs write one log", r.nextSeq-1, event.Seq)
	case event.Seq > r.nextSeq && !r.lostRows:
		r.reportf("events %d to %d are missing", r.nextSeq, event.Seq-1)
	}
	r.nextSeq, r.lostRows = event.Seq+event.Span, false
	return event, true
}

func (r *Reader) reportf(format string, args ...any) {
	r.Problems = append(r.Problems, Problem{Line: r.line, What: fmt.Sprintf(format, args...)})
}

// reportAhead notes a problem with the frame that holds the next line.
func (r *Reader) reportAhead(problem Problem) {
	problem.Line, r.lostRows = r.line+1, !problem.Torn
	r.Problems = append(r.Problems, problem)
}

// damage returns an error for the first problem that is more than a torn end.
func (r *Reader) damage() error {
	for _, problem := range r.Problems {
		if !problem.Torn {
			return damaged(r.path, problem)
		}
	}
	return nil
}

func damaged(path string, problem Problem) error {
	return core.Errorf(core.BadSession, "%s is damaged at %s", path, problem).
		WithHint("the log was left as it is; `dshkit session repair %q` writes a mended copy", path)
}
