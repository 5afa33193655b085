// Package userfile helps to read the files that users write for a run, and to point at a mistake in one.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Read returns a regular file of at most limit bytes. It does not open a pipe, which could block for ever.
func Read(fsys fs.FS, name string, limit int) ([]byte, error) {
	if info, err := fs.Stat(fsys, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, core.Errorf(core.TooLarge, "it is larger than %s", Size(limit))
	}
	return data, err
}

// Size gives a limit in MiB or KiB.
func Size(bytes int) string {
	if bytes >= 1<<20 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}

// Misspelt returns the known key that key is a slip for, or "". It is for formats in which
// other programs have keys of their own, such as envFile beside env.
func Misspelt(key string, known ...string) string {
	meant := core.Suggest(key, known)
	if longer := len(key) - len(meant); meant == key || longer < -2 || longer > 2 {
		return ""
	}
	return meant
}

// JSONError words an error in decoding text as FILE:LINE: cause.
func JSONError(file, text string, err error) error {
	offset := int64(0)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, fmt.Errorf("this is not valid JSON: %w", syntax.Err)
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, err = meaning.ByteOffset, fmt.Errorf("the value at %q has the wrong type", meaning.JSONPointer)
	}
	return fmt.Errorf("%s:%d: %w", file, LineAt(text, int(offset)), err)
}

// LineAt counts lines from 1.
func LineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}
