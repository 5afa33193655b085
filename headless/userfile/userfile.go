// Package userfile points at a mistake in a file that a user wrote for a run.
package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Read is core.ReadFound for a message that has named the file already: the error calls it "it".
func Read(files fs.FS, name string, limit int) ([]byte, error) {
	data, err := core.ReadFound(files, name, limit)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	} else if err != nil && strings.HasPrefix(err.Error(), name+" ") {
		return nil, errors.New("it" + strings.TrimPrefix(err.Error(), name))
	}
	return data, err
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
