package session

import (
	"bytes"
	"sync"

	"github.com/tidwall/gjson"
)

// largeBuffer is more than any ordinary line or frame needs.
const largeBuffer = 4 << 20

// buffers pass from one Reader to the next: most logs take less time to read than their buffers to clear.
type buffers struct {
	input, frame []byte
	types        typeNames
}

var spareBuffers sync.Pool

func takeBuffers() *buffers {
	if spare, ok := spareBuffers.Get().(*buffers); ok {
		return spare
	}
	return &buffers{input: make([]byte, 0, readSize)}
}

func (b *buffers) release() {
	if cap(b.frame) <= largeBuffer {
		spareBuffers.Put(b)
	}
}

// typeNames spares each row a new string for its type. A name that collides only replaces the other.
type typeNames [256]string

func (t *typeNames) intern(name []byte) string {
	slot := &t[byte(len(name))*31+name[0]*7+name[len(name)-1]]
	if *slot != string(name) {
		*slot = string(name)
	}
	return *slot
}

// envelope reads a row's type, number, time and span, and reports whether it has a number.
func (t *typeNames) envelope(row []byte) (event Event, numbered bool) {
	if event, ok := t.usualEnvelope(row); ok {
		return event, true
	}
	return anyEnvelope(row)
}

func anyEnvelope(row []byte) (event Event, numbered bool) {
	event = Event{Type: gjson.GetBytes(row, "type").Str, Span: 1, Row: row}
	seqKey, timeKey := "seq", "time"
	if members := packedMembers(event.Type); members != "" {
		seqKey, timeKey, event.Span = "seq0", "time0", gjson.GetBytes(row, members).Int()
	}
	seq := gjson.GetBytes(row, seqKey)
	event.Seq, event.at = seq.Int(), gjson.GetBytes(row, timeKey).Int()
	return event, seq.Type == gjson.Number
}

// packedMembers is the path that counts the members of a packed row, or "" for any other type.
func packedMembers(eventType string) string {
	switch eventType {
	case "text-chunks", "reasoning-chunks":
		return "data.texts.#"
	case "tool-call-chunks":
		return "data.args.#"
	}
	return ""
}

// usualEnvelope reads the opening that dsh and dshkit write, many times faster than a parser can.
func (t *typeNames) usualEnvelope(row []byte) (event Event, ok bool) {
	const longestType = 64
	rest, ok := bytes.CutPrefix(row, []byte(`{"type":"`))
	end := bytes.IndexByte(rest, '"')
	if !ok || end < 1 || end > longestType || bytes.IndexByte(rest[:end], '\\') >= 0 {
		return event, false
	}
	event = Event{Type: t.intern(rest[:end]), Span: 1, Row: row}
	seqKey, timeKey, packed := `","seq":`, `,"time":`, packedMembers(event.Type) != ""
	if packed {
		seqKey, timeKey = `","seq0":`, `,"time0":`
	}
	if event.Seq, rest, ok = cutInteger(rest[end:], seqKey); !ok {
		return event, false
	}
	if event.at, rest, ok = cutInteger(rest, timeKey); !ok || !packed {
		return event, ok
	}
	// There is a gap between each two members, and gaps are quicker to count than strings.
	_, rest, _ = bytes.Cut(rest, []byte(`"dt":[`))
	gaps, _, _ := bytes.Cut(rest, []byte("]"))
	event.Span = int64(bytes.Count(gaps, []byte(","))) + 2
	return event, event.Span > 2
}

// cutInteger reads key and the digits after it, up to a comma.
func cutInteger(text []byte, key string) (n int64, rest []byte, ok bool) {
	const maxDigits = 16
	if len(text) < len(key) || string(text[:len(key)]) != key {
		return 0, nil, false
	}
	text = text[len(key):]
	for i, c := range text {
		if c-'0' > 9 || i > maxDigits {
			return n, text[i:], i > 0 && c == ','
		}
		n = n*10 + int64(c-'0')
	}
	return 0, nil, false
}
