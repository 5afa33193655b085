// Package sse reads and writes server-sent events, for models and for MCP servers alike.
package sse

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"strings"

	gosse "github.com/tmaxmax/go-sse"
)

// ContentType is the type of a response that is a stream of events.
const ContentType = "text/event-stream"

// ErrTooLarge ends a stream in which one event is larger than its reader allows.
var ErrTooLarge = bufio.ErrTooLong

// Event is one event of a stream. Its Data may be empty.
type Event = gosse.Event

// IsStream reports whether a Content-Type header announces events.
func IsStream(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(contentType), ContentType)
}

// Read yields each event of r as soon as it is whole. An event that the end of r cuts short is dropped with no error.
func Read(r io.Reader, maxEventBytes int) iter.Seq2[Event, error] {
	return gosse.Read(wholeEvents{r}, &gosse.ReadConfig{MaxEventSize: maxEventBytes})
}

// wholeEvents reads on until an event may have ended. The parser searches all that it
// holds after every read, which takes minutes for a large event that comes in small packets.
type wholeEvents struct{ io.Reader }

func (r wholeEvents) Read(p []byte) (n int, err error) {
	for n < len(p) {
		more, err := r.Reader.Read(p[n:])
		n += more
		if err != nil || more == 0 || mayEndEvent(p[n-more:n]) {
			return n, err
		}
	}
	return n, nil
}

// mayEndEvent looks for a blank line, whose first half may have come in the read before.
func mayEndEvent(data []byte) bool {
	return data[0] == '\n' || data[0] == '\r' ||
		bytes.Contains(data, []byte("\n\n")) || bytes.Contains(data, []byte("\n\r")) || bytes.Contains(data, []byte("\r\r"))
}

// Append adds an event whose data is one line. The name may be empty.
func Append(stream []byte, name string, data []byte) []byte {
	if name != "" {
		stream = append(stream, "event: "+name+"\n"...)
	}
	return append(append(append(stream, "data: "...), data...), "\n\n"...)
}
