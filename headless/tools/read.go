package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"dshkit/core/agent"
	"dshkit/headless/sandbox"
)

const (
	maxReadLines = 2000
	maxLineChars = 2000
)

type readArgs struct {
	FilePath string `json:"file_path"`
	Offset   count  `json:"offset"`
	Limit    count  `json:"limit"`
}

func (b *Box) read(ctx context.Context, args readArgs) (agent.Output, error) {
	at := b.locate(args.FilePath)
	if err := b.checkRead(at); err != nil {
		return agent.Output{}, err
	}
	view := window{first: max(int(args.Offset), 1), limit: min(cmp.Or(int(args.Limit), maxReadLines), maxReadLines)}
	if err := b.scan(ctx, at.real, &view); err != nil {
		return agent.Output{}, cannot("read", at.name, err)
	}
	if view.first > max(view.lines, 1) {
		return agent.Output{}, fail(invalidArgs, "offset %d is past the end of %q, which has %d lines", view.first, at.name, view.lines)
	}
	return agent.Output{Text: framed(at.name, view.String()), Path: b.relative(at.real), Private: b.private(at.real)}, nil
}

func (b *Box) checkRead(at place) error {
	if refusal, ok := errors.AsType[*sandbox.Refusal](b.cfg.Sandbox.CheckRead(at.real)); ok {
		return b.refuse(at, refusal.Reason)
	}
	return nil
}

func framed(name, content string) string {
	return "<path>" + name + "</path>\n<type>file</type>\n<content>\n" + content + "\n</content>"
}

// scan fills view from a file and notes which version of it the model has seen.
func (b *Box) scan(ctx context.Context, path string, view *window) error {
	file, info, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	var source io.Reader = file
	// A file too large to change needs no version, so reading it can stop with the window.
	if view.stopEarly = info.Size() > maxFileSize; !view.stopEarly {
		source = io.TeeReader(file, hash)
	}
	lines, err := b.reader.open(ctx, source)
	if err != nil {
		return err
	}
	if err := view.fill(lines); err != nil {
		return err
	}
	b.seen[path] = version(hash.Sum(nil))
	return nil
}

// window is the part of a file that one read shows.
type window struct {
	first, limit int
	stopEarly    bool

	text    []byte
	shown   int
	full    bool // nothing more fits
	lines   int  // how many were passed
	ended   bool // lines is the file's total
	damaged bool // some of the text was not UTF-8
}

func (w *window) fill(lines *bufio.Reader) error {
	for !w.full || !w.stopEarly {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			if w.lines++; w.lines >= w.first && !w.full {
				w.add(line)
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n') // the buffer holds more of a line than is ever shown
		}
		if w.ended = errors.Is(err, io.EOF); w.ended {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *window) add(line []byte) {
	line, note := withoutLineEnd(line), ""
	if len(line) > maxLineChars && utf8.RuneCount(line) > maxLineChars {
		line, note = firstChars(line, maxLineChars), fmt.Sprintf("... (line truncated to %d chars)", maxLineChars)
	}
	if !utf8.Valid(line) {
		line, w.damaged = []byte(validUTF8(string(line))), true
	}
	if w.full = w.shown == w.limit || len(w.text)+len(line) > maxResult; w.full {
		return
	}
	w.shown++
	w.text = append(strconv.AppendInt(w.text, int64(w.lines), 10), ": "...)
	w.text = append(append(append(w.text, line...), note...), '\n')
}

func (w *window) String() string {
	text, next := string(w.text), w.first+w.shown
	if w.shown > 0 {
		text += "\n"
	}
	if w.damaged {
		text += "(This file is not UTF-8: \uFFFD stands for bytes that cannot be shown. edit keeps them; leave them out of old_string.)\n"
	}
	switch {
	case !w.full:
		return text + fmt.Sprintf("(End of file - total %d lines)", w.lines)
	case w.ended:
		return text + fmt.Sprintf("(Showing lines %d-%d of %d. Use offset=%d to continue.)", w.first, next-1, w.lines, next)
	default:
		return text + fmt.Sprintf("(Showing lines %d-%d. Use offset=%d to continue.)", w.first, next-1, next)
	}
}

func withoutLineEnd(line []byte) []byte {
	if line, ended := bytes.CutSuffix(line, []byte("\n")); ended {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}

func firstChars(line []byte, n int) []byte {
	end := 0
	for range n {
		_, size := utf8.DecodeRune(line[end:])
		end += size
	}
	return line[:end]
}
