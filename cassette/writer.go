package cassette

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/redact"
)

// Writer writes the lines of a cassette. Every string passes the redactor, so
// no path that records can forget to.
type Writer struct {
	out      *bufio.Writer
	redactor *redact.Redactor
}

// Save replaces the file at path with a whole cassette, or leaves it as it was.
func Save(path string, header Header, redactor *redact.Redactor, entries func(*Writer) error) error {
	err := core.WriteOutput(path, func(out io.Writer) error {
		w := &Writer{out: bufio.NewWriter(out), redactor: redactor}
		header.Kind, header.Format = KindHeader, Format
		if err := errors.Join(w.Write(header), entries(w)); err != nil {
			return err
		}
		fmt.Fprintf(w.out, "{\"kind\":%q}\n", KindEOF)
		return w.out.Flush()
	})
	if err != nil {
		return fmt.Errorf("write the cassette: %w", err)
	}
	return nil
}

// Write adds one entry.
func (w *Writer) Write(entry any) error {
	line, err := json.Marshal(entry, core.LenientJSON())
	if err != nil {
		return err
	}
	line = core.MapStrings(line, func(key, text string) string {
		if key == "base64" { // checked as bytes; its encoding can resemble anything
			return text
		}
		return w.redactor.Text(text)
	})
	if len(line) >= maxLineBytes {
		return core.Errorf(core.TooLarge, "an entry is larger than a cassette's line may be (%d MiB)", maxLineBytes>>20)
	}
	_, err = w.out.Write(append(line, '\n'))
	return err
}
