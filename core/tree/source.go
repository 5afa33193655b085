package tree

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"dshkit/core"
)

const (
	maxTextSize = 8 << 20   // of ignore files and settings
	maxListSize = 512 << 20 // of the index and the packed refs
)

// source reads the files that say what is ignored, and remembers the first that is past a limit.
type source struct {
	vars core.Vars
	err  error
}

// read gives nothing for what is not a readable, regular file, as git does.
func (s *source) read(name string, limit int) (data []byte, denied bool) {
	data, err := core.ReadFoundAt(name, limit)
	if core.HasCode(err, core.TooLarge) {
		s.refuse(err)
	}
	return data, errors.Is(err, fs.ErrPermission)
}

func (s *source) text(name string) (text string, denied bool) {
	data, denied := s.read(name, maxTextSize)
	return strings.TrimPrefix(string(data), byteOrderMark), denied
}

func (s *source) refuse(cause error) {
	s.err = cmp.Or(s.err, error(core.Errorf(core.TooLarge, "cannot tell which files git ignores: %w", cause).
		WithHint("mend that file, or make it smaller")))
}

// readLine reads a file on which no rule depends.
func readLine(name string) string {
	text, _ := new(source).text(name)
	return strings.TrimRight(text, "\r\n")
}
