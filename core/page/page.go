// Package page writes self-contained HTML pages, which share colours and a theme switch.
package page

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the base style and script
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"

	"dshkit/core"
)

var (
	//go:embed page.css
	baseCSS string
	//go:embed page.js
	baseScript string
)

// ThemeSwitch is the button that turns a page from light to dark and back.
const ThemeSwitch = `<button type="button" id="theme" title="Switch between light and dark">◐ Theme</button>`

// Page is one HTML file. Its policy lets it load nothing, and run and apply nothing but CSS and Script.
type Page struct {
	Title       string // text
	Body        string // markup, in which whatever is not trusted went through Text
	CSS, Script string // added to the base ones
}

// Text turns any text into markup that shows it, in an element or a quoted attribute.
func Text(text string) string { return escaper().Replace(core.Printable(text)) }

// WriteText is Text without the copy. Like the body of a page, it leaves a failure for w to report.
func WriteText(w *bufio.Writer, text string) { _, _ = escaper().WriteString(w, core.Printable(text)) }

var escaper = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("&", "&amp;", "'", "&#39;", "<", "&lt;", ">", "&gt;", `"`, "&#34;")
})

// Write writes the whole document.
func (p Page) Write(w io.Writer) error { return p.Stream(w, func(*bufio.Writer) {}) }

// Stream is Write for a page whose Body goes on with what rest writes.
func (p Page) Stream(w io.Writer, rest func(*bufio.Writer)) error {
	css, script, out := baseCSS+p.CSS, baseScript+p.Script, bufio.NewWriterSize(w, 64<<10)
	fmt.Fprintf(out, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>%s</style>
</head>
<body>
`, source(css), source(script), Text(p.Title), css)
	_, _ = out.WriteString(p.Body)
	rest(out)
	fmt.Fprintf(out, "\n<script>%s</script>\n</body>\n</html>\n", script)
	return out.Flush() // it reports any earlier failure
}

// source names inline code in a policy.
func source(code string) string {
	sum := sha256.Sum256([]byte(code))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
