package export

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
)

// Format is a kind of document, named by its extension.
type Format string

// The formats.
const (
	Markdown Format = "md"
	JSON     Format = "json"
	HTML     Format = "html"
)

// Write writes the session as one document. It says what it had to cut, if anything, as the document does.
func (s *Session) Write(w io.Writer, format Format) (cuts string, err error) {
	switch format {
	case Markdown:
		return s.writeMarkdown(w)
	case HTML:
		return s.writeHTML(w)
	default:
		return "", s.writeJSON(w)
	}
}

func (s *Session) writeJSON(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(printableJSON{out}, core.LenientJSON(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(true))
	return cmp.Or(json.MarshalEncode(encoder, s), out.Flush())
}

// printableJSON takes whole tokens, as an encoder writes them. What Printable finds in them, it spells as JSON does.
type printableJSON struct{ to *bufio.Writer }

func (p printableJSON) Write(tokens []byte) (int, error) {
	if !slices.ContainsFunc(tokens, func(c byte) bool { return c > '~' }) {
		return p.to.Write(tokens)
	}
	_, err := p.to.WriteString(core.Printable(string(tokens)))
	return len(tokens), err
}

// A cutter keeps long texts short enough for a format, and counts those that were not.
type cutter struct {
	limit int // in bytes
	cuts  int
}

// cut keeps both ends, and whole lines where it can.
func (c *cutter) cut(text string) string {
	if len(text) <= c.limit {
		return text
	}
	c.cuts++
	from, to := c.limit/2, len(text)-c.limit/2
	for from > 0 && !utf8.RuneStart(text[from]) {
		from--
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to++
	}
	if end := strings.LastIndexByte(text[:from], '\n'); end > from/2 {
		from = end
	}
	if start := strings.IndexByte(text[to:], '\n'); start >= 0 && start < c.limit/4 {
		to += start + 1
	}
	return fmt.Sprintf("%s\n[… %s cut …]\n%s", text[:from], core.Counted(to-from, "byte"), text[to:])
}

func (c *cutter) statement() string {
	if c.cuts == 0 {
		return ""
	}
	return fmt.Sprintf("%s cut to %s, where marked; the JSON format cuts nothing", core.Counted(c.cuts, "long text"), core.Counted(c.limit, "byte"))
}

// footnote is the last line of a document.
func (s *Session) footnote(cuts string) string {
	note := "Exported by dshkit. Left out: " + strings.Join(s.LeftOut, ", ") + "."
	if cuts != "" {
		note += " " + cuts + "."
	}
	return note
}

// printable is text with its line ends made plain and its control characters spelled out.
func printable(text string) string { return core.Printable(strings.ReplaceAll(text, "\r\n", "\n")) }
