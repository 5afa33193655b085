package tools

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/tree"
)

const (
	// maxSpill is the most that is saved of one stream.
	maxSpill = 32 << 20
	// kept is how much of each end of a stream stays in memory. It is well over
	// maxResult, so that long paths in the text cannot use it up.
	kept = 256 << 10
)

// stream takes what a process prints, and never fails or holds it up.
type stream struct {
	mu      sync.Mutex
	capture *capture // nil drops the output
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.capture != nil {
		s.capture.add(p)
	}
	return len(p), nil
}

// swap returns what has been printed so far, and sends what follows to next.
func (s *stream) swap(next *capture) *capture {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.capture
	s.capture = next
	return taken
}

// capture is a stretch of output: both its ends in memory and, once it is long, all of it in a file.
type capture struct {
	head, tail []byte
	size       int64
	lines      int

	path    string
	file    *os.File
	saveErr error
}

func (c *capture) add(p []byte) {
	room := min(len(p), kept-len(c.head))
	c.head = append(c.head, p[:room]...)
	c.size += int64(room)
	c.lines += bytes.Count(p, []byte("\n"))
	if p = p[room:]; len(p) == 0 {
		return
	}
	if c.startFile(); c.saveErr == nil && c.size < maxSpill {
		_, c.saveErr = c.file.Write(p[:min(int64(len(p)), maxSpill-c.size)])
	}
	c.size += int64(len(p))
	if len(c.tail) > 2*kept {
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-kept:])]
	}
	c.tail = append(c.tail, p...)
}

func (c *capture) startFile() {
	if c.file != nil || c.saveErr != nil {
		return
	}
	// Commands can write in this folder, so whatever stands at the path is not to be followed.
	_ = os.Remove(c.path)
	if c.file, c.saveErr = os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, core.PrivateFile); c.saveErr == nil {
		_, c.saveErr = c.file.Write(c.head)
	}
}

func (c *capture) close() {
	if c != nil && c.file != nil {
		c.saveErr = errors.Join(c.saveErr, c.file.Close())
	}
}

// whole reports whether nothing lies between head and tail.
func (c *capture) whole() bool { return c.size == int64(len(c.head)+len(c.tail)) }

// ends returns the text in memory. If it is whole, the two are the same.
func (c *capture) ends() (head, tail string) {
	if c.whole() {
		whole := string(c.head) + string(c.tail)
		return whole, whole
	}
	return string(c.head), string(c.tail)
}

func (b *Box) newCapture(name string) *capture {
	temp, err := b.cfg.Sandbox.TempDir()
	return &capture{path: filepath.Join(temp, b.prefix+name), saveErr: err}
}

// spill saves text that is too long to show, and returns the line that says where.
func (b *Box) spill(tool, text string, private bool) string {
	b.captures++
	c := b.newCapture(fmt.Sprintf("%s-%d.txt", tool, b.captures))
	c.add([]byte(text))
	return b.keep(c, private)
}

func (b *Box) keep(c *capture, private bool) string {
	c.startFile()
	if c.close(); c.saveErr != nil {
		return "[output truncated; full output: (unavailable)]"
	}
	b.spills[tree.Resolve(c.path)] = private
	marker := "[output truncated; full output: " + c.path + "]"
	if c.size > maxSpill {
		marker += fmt.Sprintf("\n[only the first %d MiB were saved]", maxSpill>>20)
	}
	return marker
}

// show words the output of a command in about maxResult bytes, of which a quiet stream leaves its share to the other.
func (b *Box) show(stdout, stderr *capture) string {
	mask, unmask := b.pathMasks()
	masked := func(c *capture) (head, tail string) {
		head, tail = c.ends()
		return mask.Replace(validUTF8(head)), mask.Replace(validUTF8(tail))
	}
	bounded := func(c *capture, head, tail string, other int) string {
		room := max(maxResult/2, maxResult-other)
		if len(head) <= room && c.whole() {
			c.close()
			return unmask.Replace(head)
		}
		return withLine(unmask.Replace(abridge(head, tail, c.lines, room)), b.keep(c, false))
	}
	outHead, outTail := masked(stdout)
	errHead, errTail := masked(stderr)
	text := bounded(stdout, outHead, outTail, len(errHead))
	if errHead != "" {
		text = withLine(text, "[stderr]\n"+bounded(stderr, errHead, errTail, len(outHead)))
	}
	return text
}

// abridge keeps more of the end than of the start, as that is where commands say what went wrong.
func abridge(head, tail string, lines, room int) string {
	const slack = 1000 // how far a cut moves to fall between lines
	head, tail = firstBytes(head, room/4), lastBytes(tail, room-room/4)
	if i := strings.LastIndexByte(head, '\n'); i >= 0 && len(head)-i < slack {
		head = head[:i+1]
	}
	if i := strings.IndexByte(firstBytes(tail, slack), '\n'); i >= 0 {
		tail = tail[i+1:]
	}
	gap := "[... part of a line omitted ...]"
	if omitted := lines - strings.Count(head, "\n") - strings.Count(tail, "\n"); omitted > 0 {
		gap = fmt.Sprintf("[... %d lines omitted ...]", omitted)
	}
	return withLine(head, gap+"\n"+tail)
}

// pathMasks swap the run's folders for stand-ins of one length and back, so that
// output is cut at the same place on every machine. A stand-in cannot occur in
// UTF-8, and is shaped like one long character so that no cut splits it.
func (b *Box) pathMasks() (mask, unmask *strings.Replacer) {
	temp, _ := b.cfg.Sandbox.TempDir()
	dirs := []string{b.cfg.Dir, b.realDir(), temp}
	slices.SortFunc(dirs, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var there, back []string
	for i, dir := range dirs {
		if standIn := string([]byte{0xFF - byte(i)}) + strings.Repeat("\x80", 31); len(dir) > 1 {
			there, back = append(there, dir, standIn), append(back, standIn, dir)
		}
	}
	return strings.NewReplacer(there...), strings.NewReplacer(back...)
}
