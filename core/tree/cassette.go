package tree

import (
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
)

// CassetteHead is how many bytes of a file tell whether it is a cassette.
const CassetteHead = 1024

// IsCassette reports whether a file of this name, which starts with head, is a cassette.
func IsCassette(name string, head []byte) bool {
	return strings.HasSuffix(name, ".jsonl") && OpensCassette(head)
}

// OpensCassette reports whether head is the start of a cassette, also of one that
// is cut short, is in a merge conflict, or was spaced and sorted by a JSON tool.
func OpensCassette(head []byte) bool {
	const written = `{"kind":"cassette"`
	text := strings.TrimSpace(core.DecodeText(head[:min(len(head), CassetteHead)]))
	if strings.HasPrefix(text, "<<<<<<<") {
		_, text, _ = strings.Cut(text, "\n")
	}
	if !strings.HasPrefix(text, "{") {
		return false
	}
	return strings.HasPrefix(text, written) || strings.HasPrefix(written, text) ||
		gjson.Get(text, "kind").Str == "cassette" && gjson.Get(text, "format").Type == gjson.Number
}
