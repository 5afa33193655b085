package session

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

// Limits on one log.
const (
	maxLine      = 256 << 20 // bytes in a line, and in a decoded frame
	maxExpansion = 100       // how many times its own size a file may unpack to, beyond maxLine bytes
	maxMessages  = 200_000   // that are loaded, and requests that are counted
	maxProblems  = 1000
)

const zipMagic = "PK\x03\x04"

var (
	errBomb     = errors.New("unpacks too far")
	errLongLine = errors.New("a line or frame is too long")
	errHopeless = errors.New("too much damage")
)

// Open starts to read a log of any generation: compressed, plain, or the root log of dsh's export ZIP.
func Open(path string) (*Reader, error) { return openIn(path, "") }

// openIn is Open for the log in one folder of an export.
func openIn(path, folder string) (*Reader, error) { return readable(openAny(path, folder)) }

// readable refuses a log of a newer generation.
func readable(r *Reader, err error) (*Reader, error) {
	if err != nil {
		return nil, err
	}
	if r.Header.Generation > Generation {
		_ = r.Close()
		return nil, core.Errorf(core.BadSession, "%s is a session log of format v%d, and this dshkit reads v0 to v%d", r.path, r.Header.Generation, Generation).
			WithHint("upgrade dshkit, or open it with the program that wrote it")
	}
	return r, nil
}

// openAny reads a log's header, whatever its generation.
func openAny(path, folder string) (*Reader, error) {
	return (&Reader{path: path, folder: folder}).open()
}

func (r *Reader) open() (*Reader, error) {
	path := r.path
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, core.Errorf(core.NotFound, "there is no session log at %s", path).WithHint(sessionHint)
	case err != nil:
		return nil, unreadable(path, err)
	case !info.Mode().IsRegular():
		return nil, notALog(path, "it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	r.file, r.buffers = file, takeBuffers()
	if err := r.start(info.Size()); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) start(size int64) error {
	r.room = maxLine + maxExpansion*size
	input := &window{source: r.file, size: size, willHold: r.willHold, buffer: r.buffers.input}
	if input.startsWith(zipMagic) {
		entry, err := exportedLog(r.file, size, r.folder)
		if err != nil {
			return notALog(r.path, err.Error())
		}
		*input = window{source: &cappedReader{entry, r.room}, willHold: r.willHold, buffer: r.buffers.input}
	}
	if input.startsWith(frameMagic) {
		r.frames = &frameReader{input: input, log: r}
		r.more = r.frames.next
	} else {
		r.more, r.validate = input.nextLine, true
	}

	line, ok := r.nextLine()
	if !ok {
		return cmp.Or(r.Err(), notALog(r.path, "it has no readable header"))
	}
	r.headerRow = bytes.Clone(bytes.TrimPrefix(line, []byte("\ufeff")))
	err := json.Unmarshal(r.headerRow, &r.Header, core.LenientJSON())
	valid := err == nil && r.Header.ID != "" && r.Header.Generation >= 0
	if r.Header.Type != "session" || !valid && r.Header.Generation <= Generation {
		return notALog(r.path, "its first line is not a session header")
	}
	return nil
}

// exportedLog opens the log in a folder of an export. The session's own lies at the top.
func exportedLog(file io.ReaderAt, size int64, folder string) (io.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range archive.File {
		if name, inside := strings.CutPrefix(entry.Name, folder); inside {
			names = append(names, name)
		}
	}
	name := highestLog(names)
	if name == "" {
		return nil, errors.New("the archive has no session.jsonl at its top")
	}
	return archive.Open(folder + name)
}

// cappedReader fails once it has given more than left bytes.
type cappedReader struct {
	io.Reader
	left int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.left -= int64(n); c.left < 0 {
		return 0, errBomb
	}
	return n, err
}

func notALog(path, why string) error {
	return core.Errorf(core.BadSession, "%s is not a session log: %s", path, why).WithHint(sessionHint)
}

func unreadable(path string, err error) error {
	return core.Errorf(core.BadSession, "cannot read %s: %w", path, err).WithHint("check that the file is whole and that you may read it")
}
