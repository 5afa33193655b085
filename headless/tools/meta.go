package tools

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/change"
)

// maxDiffSize is the largest file whose change the log describes.
const maxDiffSize = 10 << 20

// loggedDiff is one hunk as dsh logs it.
type loggedDiff struct {
	Path    string  `json:"path"`
	OldText *string `json:"oldText"` // nil if the old side has no lines
	NewText string  `json:"newText"`
}

// diffsMeta describes a change for the session log. As in dsh, a new file has no diffs.
func diffsMeta(t target, after document) jsontext.Value {
	meta := struct {
		Path  string       `json:"path"`
		Diffs []loggedDiff `json:"diffs"`
	}{Path: t.abs}
	if t.info != nil && max(len(t.doc.text), len(after.text)) <= maxDiffSize {
		for _, hunk := range change.Diff([]byte(t.doc.text), []byte(after.text)) {
			diff := loggedDiff{Path: t.abs, NewText: strings.Join(side(hunk, '+'), "\n")}
			if lines := side(hunk, '-'); lines != nil {
				diff.OldText = new(strings.Join(lines, "\n"))
			}
			meta.Diffs = append(meta.Diffs, diff)
		}
	}
	encoded, _ := json.Marshal(meta, core.LenientJSON()) // strings always encode
	return encoded
}

func side(hunk change.Hunk, sign byte) []string {
	var lines []string
	for _, line := range hunk.Lines {
		if line[0] == ' ' || line[0] == sign {
			lines = append(lines, line[1:])
		}
	}
	return lines
}
