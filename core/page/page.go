// Package page writes self-contained HTML pages, which share colours and a theme switch.
package page

import (
	"crypto/sha256"
	_ "embed" // for the base style and script
	"encoding/base64"
	"fmt"
	"html"
	"io"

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
func Text(text string) string { return html.EscapeString(core.Printable(text)) }

// Write writes the whole document.
func (p Page) Write(w io.Writer) error {
	css, script := baseCSS+p.CSS, baseScript+p.Script
	_, err := fmt.Fprintf(w, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>%s</style>
</head>
<body>
%s
<script>%s</script>
</body>
</html>
`, source(css), source(script), Text(p.Title), css, p.Body, script)
	return err
}

// source names inline code in a policy.
func source(code string) string {
	sum := sha256.Sum256([]byte(code))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
