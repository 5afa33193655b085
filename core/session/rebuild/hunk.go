package rebuild

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core/change"
)

const (
	loggedContext = 3
	unnumbered    = "@@"
)

// hunk is a run of lines before and after a change, with nothing to say where it is.
type hunk struct {
	old, updated []string
	first, last  bool // known to start or end the file
}

func loggedHunk(diff gjson.Result) hunk {
	var h hunk
	if old := diff.Get("oldText"); old.Type == gjson.String {
		h.old = strings.Split(old.Str, "\n")
	}
	if updated := diff.Get("newText").Str; updated != "" {
		h.updated = strings.Split(updated, "\n")
	}
	// Only an end of the file cuts context short.
	n := loggedContext
	short := len(h.old) < n || len(h.updated) < n
	h.first = short || !slices.Equal(h.old[:n], h.updated[:n])
	h.last = short || !slices.Equal(h.old[len(h.old)-n:], h.updated[len(h.updated)-n:])
	return h
}

func reversed(hunks []hunk) []hunk {
	hunks = slices.Clone(hunks)
	for i, h := range hunks {
		hunks[i].old, hunks[i].updated = h.updated, h.old
	}
	return hunks
}

func (h hunk) fitsAt(lines []string, at int) bool {
	end := at + len(h.old)
	return end <= len(lines) && (at == 0 || !h.first) && (end == len(lines) || !h.last) && slices.Equal(lines[at:end], h.old)
}

// patched applies hunks in order, provided that each has exactly one place to go.
func patched(text string, hunks []hunk) (string, bool) {
	lines, done := splitLines(text), 0
	var result []string
	for _, h := range hunks {
		var places []int
		for at := done; at <= len(lines) && len(places) < 2; at++ {
			if h.fitsAt(lines, at) {
				places = append(places, at)
			}
		}
		if len(places) != 1 {
			return "", false
		}
		result = append(append(result, lines[done:places[0]]...), h.updated...)
		done = places[0] + len(h.old)
	}
	joined := joinLines(append(result, lines[done:]...))
	if text != terminated(text) {
		joined = strings.TrimSuffix(joined, "\n")
	}
	return joined, true
}

// explains reports whether hunks are the whole difference between two texts.
func explains(hunks []hunk, before, after string) bool {
	old, updated := splitLines(before), splitLines(after)
	i, j, back := 0, 0, reversed(hunks)
	for n, h := range hunks {
		for !h.fitsAt(old, i) || !back[n].fitsAt(updated, j) {
			if i == len(old) || j == len(updated) || old[i] != updated[j] {
				return false
			}
			i, j = i+1, j+1
		}
		i, j = i+len(h.old), j+len(h.updated)
	}
	return slices.Equal(old[i:], updated[j:])
}

// shown marks the lines that differ, and claims no line numbers.
func (h hunk) shown() []change.Hunk {
	var hunks []change.Hunk
	for _, numbered := range change.Diff([]byte(joinLines(h.old)), []byte(joinLines(h.updated))) {
		hunks = append(hunks, change.Hunk{Header: unnumbered, Lines: numbered.Lines})
	}
	return hunks
}

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

func terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
