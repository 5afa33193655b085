package cassette

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/redact"
)

// Writer writes the lines of a cassette. Every string passes the redactor, so
// no path that records can forget to.
type Writer struct {
	out      io.Writer
	redactor *redact.Redactor
	written  int64
}

// Save replaces the file at path with a whole cassette, or leaves it as it was.
func Save(path string, header Header, redactor *redact.Redactor, entries func(*Writer) error) error {
	err := core.WriteOutput(path, func(file io.Writer) error {
		out := bufio.NewWriter(file)
		w := &Writer{out: out, redactor: redactor}
		header.Kind, header.Format = KindHeader, Format
		if err := errors.Join(w.Write(header), entries(w)); err != nil {
			return err
		}
		fmt.Fprintf(out, "{\"kind\":%q}\n", KindEOF)
		return out.Flush()
	})
	if err != nil {
		return fmt.Errorf("write the cassette: %w", err)
	}
	removePartial(path)
	return nil
}

// Write adds one entry. It refuses what would make the cassette too large to be read.
func (w *Writer) Write(entry any) error {
	line, err := json.Marshal(entry, core.LenientJSON())
	if err != nil {
		return err
	}
	line = append(core.MapStrings(line, w.redact), '\n')
	if len(line) > maxLineBytes {
		return core.Errorf(core.TooLarge, "an entry is larger than a cassette's line may be (%d MiB)", maxLineBytes>>20)
	}
	if w.written += int64(len(line)); w.written > maxCassetteBytes {
		return core.Errorf(core.TooLarge, "the recording is larger than a cassette may be (%d GiB)", maxCassetteBytes>>30)
	}
	_, err = w.out.Write(line)
	return err
}

func (w *Writer) redact(key, text string) string {
	redacted := w.redactor.Text(text)
	if key == "base64" && redacted != text && isEncodedFile(text, redacted) {
		return text
	}
	return redacted
}

// isEncodedFile tells the bytes of a file, which are checked before they are encoded and a part
// of whose encoding can resemble a secret, from a tool's argument that is also called base64.
func isEncodedFile(text, redacted string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	allSecret := strings.HasPrefix(redacted, "[") && strings.HasSuffix(redacted, "]")
	return err == nil && !allSecret
}
