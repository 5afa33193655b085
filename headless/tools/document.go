package tools

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"dshkit/core/change"
)

// document is a text file split into what the model sees and what it does not.
// Putting the two together again gives back the same bytes.
type document struct {
	text string // with LF line ends; bytes that are not UTF-8 stay as they are
	crlf []bool // how each line ends; the last entry is how the unfinished line would
	mark string
	wide encoding.Encoding // nil unless the file is UTF-16
}

func parseDocument(data []byte) (document, error) {
	var doc document
	doc.mark, doc.wide = byteOrderMark(data)
	body := data[len(doc.mark):]
	if doc.wide != nil {
		body, _ = doc.wide.NewDecoder().Bytes(body) // it replaces bad input, which is caught below
	}
	raw, crlf := string(body), false
	for line := range strings.Lines(raw) {
		if strings.HasSuffix(line, "\n") {
			crlf = strings.HasSuffix(line, "\r\n")
			doc.crlf = append(doc.crlf, crlf)
		}
	}
	doc.text, doc.crlf = withLF(raw), append(doc.crlf, crlf)
	if change.IsBinary(body) || doc.wide != nil && !bytes.Equal(doc.bytes(), data) {
		return document{}, binaryFile()
	}
	return doc, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func (d document) bytes() []byte {
	body, number := make([]byte, 0, len(d.text)+len(d.crlf)), 0
	for line := range strings.Lines(d.text) {
		if content, ended := strings.CutSuffix(line, "\n"); ended && d.crlf[number] {
			body = append(append(body, content...), "\r\n"...)
		} else {
			body = append(body, line...)
		}
		number++
	}
	if d.wide != nil {
		body, _ = d.wide.NewEncoder().Bytes(body) // UTF-16 can hold any text
	}
	return slices.Insert(body, 0, []byte(d.mark)...)
}

// replace returns d with after in place of the first n occurrences of before.
func (d document) replace(before, after string, n int) document {
	var text strings.Builder
	var crlf []bool
	rest, restEnds, spanned := d.text, d.crlf, strings.Count(before, "\n")
	for range n {
		kept, following, _ := strings.Cut(rest, before)
		text.WriteString(kept)
		text.WriteString(after)
		line := strings.Count(kept, "\n")
		crlf = append(append(crlf, restEnds[:line]...), carryEnds(before, after, restEnds[line:line+spanned+1])...)
		rest, restEnds = following, restEnds[line+spanned:]
	}
	text.WriteString(rest)
	d.text, d.crlf = text.String(), slices.Concat(crlf, restEnds)
	return d
}

// carryEnds gives an end to each finished line of after, from those of the
// lines of before. A line that stays keeps its own, a changed line takes that
// of the one it replaces, and an added line follows its neighbour.
func carryEnds(before, after string, ends []bool) []bool {
	want := strings.Count(after, "\n")
	if !slices.Contains(ends, !ends[0]) {
		return slices.Repeat(ends[:1], want)
	}
	var carried []bool
	carry := func(line int) { carried = append(carried, ends[min(max(line, 0), len(ends)-1)]) }
	old := 0
	for _, hunk := range change.Diff([]byte(before+"\n"), []byte(after+"\n")) {
		var first int
		_, _ = fmt.Sscanf(hunk.Header, "@@ -%d", &first)
		for ; old < first-1; old++ {
			carry(old)
		}
		replaced := old
		for _, line := range hunk.Lines {
			switch line[0] {
			case ' ':
				carry(old)
				old++
				replaced = old
			case '-':
				old++
			case '+':
				carry(min(replaced, old-1))
				replaced++
			}
		}
	}
	for ; len(carried) < want; old++ {
		carry(old)
	}
	return carried[:want]
}
