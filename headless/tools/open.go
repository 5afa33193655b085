package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"dshkit/core/change"
)

// openRegular opens a file for reading. It looks first, because merely opening
// a FIFO or a device can block or have effects.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, fail(notRegularFile, "it is a folder; list it with glob")
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, nil, fail(notFound, "it is a symbolic link that leads nowhere")
	case !info.Mode().IsRegular():
		return nil, nil, fail(notRegularFile, "not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return file, info, err
}

// byteOrderMark returns the mark with which data begins, and the encoding if that is not UTF-8.
func byteOrderMark(data []byte) (string, encoding.Encoding) {
	switch {
	case bytes.HasPrefix(data, []byte(utf8Mark)):
		return utf8Mark, nil
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return "\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return "\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return "", nil
}

const utf8Mark = "\uFEFF"

func binaryFile() error { return fail(notText, "it is a binary file") }

// textReader streams the text of one file after another through the same buffer.
type textReader struct{ buffer *bufio.Reader }

const (
	readerSize = 128 << 10
	sniffSize  = 8000 // as in git
)

// open returns the text in source, without its byte order mark.
func (t *textReader) open(ctx context.Context, source io.Reader) (*bufio.Reader, error) {
	if t.buffer == nil {
		t.buffer = bufio.NewReaderSize(nil, readerSize)
	}
	text := t.buffer
	text.Reset(&interruptible{ctx: ctx, source: source})
	head, err := text.Peek(sniffSize)
	if mark, wide := byteOrderMark(head); mark != "" {
		_, _ = text.Discard(len(mark)) // it is in the buffer
		if wide != nil {
			text = bufio.NewReaderSize(wide.NewDecoder().Reader(text), readerSize)
			head, err = text.Peek(sniffSize)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if change.IsBinary(head) {
		return nil, binaryFile()
	}
	return text, nil
}

// interruptible ends a long read when its context does.
type interruptible struct {
	ctx    context.Context
	source io.Reader
	err    error // bufio would ask again after the end, which costs a system call for each file
}

func (r *interruptible) Read(p []byte) (n int, err error) {
	if r.err == nil {
		r.err = r.ctx.Err()
	}
	if r.err == nil {
		n, r.err = r.source.Read(p)
	}
	return n, r.err
}
