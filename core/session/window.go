package session

import (
	"bytes"
	"errors"
	"io"
)

const (
	firstReadSize = 4 << 10 // most logs are opened for their header alone
	readSize      = 64 << 10
)

// A window is the part of a file that has been read and not yet used. It does the work of a
// bufio.Scanner, whose doubling would take three times the memory for a very long line or frame.
type window struct {
	source   io.Reader
	size     int64 // of the file
	willHold func(size int)

	buffer []byte
	start  int
	err    error // why there is no more to read
}

func (w *window) pending() []byte { return w.buffer[w.start:] }

// take uses up size bytes. They are valid until the next fill.
func (w *window) take(size int) []byte {
	w.start += size
	return w.buffer[w.start-size : w.start]
}

// fill adds to what is pending, or sets err.
func (w *window) fill() { w.read(max(readSize, len(w.pending())/4)) }

func (w *window) read(size int) {
	if w.start > 0 {
		w.buffer, w.start = append(w.buffer[:0], w.pending()...), 0
	}
	held := len(w.buffer)
	if held >= maxLine {
		w.err = errLongLine
		return
	}
	if held == cap(w.buffer) {
		room := 2 * int64(held)
		if room > largeBuffer {
			room = max(room, w.size+1) // pages that are never written take no memory
		}
		w.willHold(int(min(room, maxLine)))
		w.buffer = append(make([]byte, 0, min(room, maxLine)), w.buffer...)
	}
	for end := min(cap(w.buffer), held+size); len(w.buffer) < end && w.err == nil; {
		var n int
		n, w.err = w.source.Read(w.buffer[len(w.buffer):end])
		w.buffer = w.buffer[:len(w.buffer)+n]
	}
}

func (w *window) startsWith(magic string) bool {
	if len(w.buffer) == 0 {
		w.read(firstReadSize)
	}
	return bytes.HasPrefix(w.buffer, []byte(magic))
}

// nextLine returns a line with its newline, if it has one.
func (w *window) nextLine() ([]byte, error) {
	for searched := 0; ; w.fill() {
		data := w.pending()
		switch i := bytes.IndexByte(data[searched:], '\n'); {
		case i >= 0:
			return w.take(searched + i + 1), nil
		case errors.Is(w.err, io.EOF) && len(data) > 0:
			return w.take(len(data)), nil
		case w.err != nil:
			return nil, w.err
		}
		searched = len(data)
	}
}
