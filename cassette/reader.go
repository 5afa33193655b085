package cassette

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

const (
	maxCassetteBytes = 2 << 30
	maxLineBytes     = 256 << 20
)

// Line is one entry of a cassette. Data is valid until the visitor returns.
type Line struct {
	Number int
	Offset int64
	Kind   Kind
	Data   []byte
}

// Decode reads the line into an entry.
func (l Line) Decode(entry any) error { return json.Unmarshal(l.Data, entry, core.LenientJSON()) }

// Scan visits the entries of the cassette at path and returns its header. It
// fails, naming the file and the line, unless the whole file is sound.
func Scan(path string, visit func(Line) error) (Header, error) {
	var header Header
	err := scan(path, &header, visit)
	return header, err
}

// scan fills in header before the first visit.
func scan(path string, header *Header, visit func(Line) error) error {
	finished := false
	err := eachLine(path, func(line Line) error {
		switch {
		case bytes.HasPrefix(line.Data, []byte("<<<<<<<")):
			return core.Errorf(core.BadCassette, "an unresolved merge conflict starts here").WithHint("take one side whole, or record it again")
		case header.Kind == "":
			return header.decode(line)
		case finished:
			return errors.New("there is more after the closing line")
		case line.Kind == KindEOF:
			finished = true
			return line.Decode(&Entry{})
		}
		return visit(line)
	})
	if err == nil && !finished {
		err = core.Errorf(core.BadCassette, "%s is cut short: its closing line is missing", path).WithHint(restoreHint)
	}
	return err
}

// ReadHeader returns the header of the cassette at path, and does not check the rest.
func ReadHeader(path string) (Header, error) {
	reached := false
	header, err := Scan(path, func(Line) error {
		reached = true
		return io.EOF
	})
	if reached {
		return header, nil
	}
	return header, err
}

const restoreHint = "restore it from version control, or record it again"

func openCassette(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, core.Errorf(core.NotFound, "there is no cassette at %s", path).WithHint("record one with `dshkit run TASK --record FILE`")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, core.Errorf(core.BadCassette, "%s is not a cassette: it is not a regular file", path).WithHint("name one file; save what a pipe gives to a file first")
	case info.Size() > maxCassetteBytes:
		return nil, core.Errorf(core.TooLarge, "%s is larger than a cassette may be (%d GiB)", path, maxCassetteBytes>>30).WithHint("record it in several parts")
	}
	return os.Open(path)
}

// eachLine visits the lines that are not blank, sound or not.
func eachLine(path string, visit func(Line) error) error {
	file, err := openCassette(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return eachLineOf(path, file, visit)
}

func eachLineOf(path string, file io.Reader, visit func(Line) error) error {
	var start, next int64
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 16<<10), maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token, err := bufio.ScanLines(data, atEOF)
		start, next = next, next+int64(advance)
		return advance, token, err
	})
	number := 1
	for ; lines.Scan(); number++ {
		data := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		if len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		line := Line{Number: number, Offset: start + int64(len(lines.Bytes())-len(data)), Data: data}
		line.Kind = Kind(gjson.GetBytes(data, "kind").Str)
		if err := visit(line); err != nil {
			return lineError(path, line, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return core.Errorf(core.TooLarge, "%s:%d: the line is longer than %d MiB", path, number, maxLineBytes>>20).WithHint(restoreHint)
	}
	return lines.Err()
}

func lineError(path string, line Line, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the line is cut short")
	} else if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		err = fmt.Errorf("the value of %s is of the wrong type", strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	} else if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the line is not JSON at byte %d: %w", wrong.ByteOffset+1, wrong.Err)
	}
	code, hint := core.BadCassette, "correct that line, restore the file from version control, or record it again"
	if coded, ok := errors.AsType[*core.Error](err); ok && coded.ExitStatus() == core.ExitUsage {
		code, hint = coded.Code, coded.Hint
	}
	return core.Errorf(code, "%s:%d: %v", path, line.Number, err).WithHint("%s", hint)
}

func (h *Header) decode(line Line) error {
	if bytes.HasPrefix(line.Data, []byte("version https://git-lfs")) {
		return core.Errorf(core.BadCassette, "this is a Git LFS pointer, not the cassette").WithHint("fetch it with `git lfs pull`")
	}
	if line.Kind != KindHeader {
		return core.Errorf(core.BadCassette, `this is not a cassette, which is UTF-8 text that starts with {"kind":"cassette"`).
			WithHint("check the path; a cassette has one JSON object on each line")
	}
	// A newer header may have another shape, so its number is read first.
	if format := gjson.GetBytes(line.Data, "format").Int(); format > Format {
		return core.Errorf(core.BadCassette, "this cassette is of a newer format (%d) than this dshkit reads (%d)", format, Format).WithHint("upgrade dshkit")
	}
	if err := line.Decode(h); err != nil {
		return err
	}
	if h.Format < 1 {
		return errors.New("the header names no format")
	}
	// Other unknown keys may be a later version's. These two are the ones that people type.
	typed := []string{"ignore", "note"}
	for _, key := range gjson.GetBytes(line.Data, "@keys").Array() {
		if meant := core.Suggest(key.Str, typed); meant != "" && meant != key.Str {
			return core.Errorf(core.BadCassette, "the header has no key %q", key.Str).WithHint("did you mean %q?", meant)
		}
	}
	return CheckIgnore(h.Ignore)
}
