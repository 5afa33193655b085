package cassette

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"dshkit/core"
	"dshkit/core/redact"
)

// SavePartial keeps a recording that a signal or a failure cut short. It goes beside
// the cassette at path, which stays as it is. SavePartial returns where.
func SavePartial(path string, header Header, redactor *redact.Redactor, entries func(*Writer) error) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", core.Errorf(core.IO, "the unfinished recording was not saved: %s is not a regular file", path)
	}
	path, header.Partial = partialPath(path), true
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !isPartial(path) {
		return "", core.Errorf(core.IO, "the unfinished recording was not saved: %s is in the way", path)
	}
	return path, Save(path, header, redactor, entries)
}

// partialPath ends in .jsonl, so that searches and changes leave the file out as they do any cassette.
func partialPath(path string) string { return strings.TrimSuffix(path, ".jsonl") + ".partial.jsonl" }

func isPartial(path string) bool {
	header, err := ReadHeader(path)
	return err == nil && header.Partial
}

// removePartial removes the unfinished recording that the cassette at path has superseded, if there is one.
func removePartial(path string) {
	if partial := partialPath(path); isPartial(partial) {
		_ = os.Remove(partial) // if it stays, suites skip it
	}
}
