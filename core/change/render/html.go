package render

import (
	_ "embed" // for the style and the script
	"fmt"
	"io"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/page"
	"dshkit/core/redact"
)

// DiffCSS styles what DiffHTML gives, on a page.Page. A diff is side by side
// inside an element of class "split", and unified elsewhere.
//
//go:embed diff.css
var DiffCSS string

var (
	//go:embed review.css
	reviewCSS string
	//go:embed review.js
	reviewScript string
)

type markup struct {
	strings.Builder
	secrets *redact.Redactor
}

// Page writes a change as one HTML page that needs no other file.
func Page(w io.Writer, d change.Detail, secrets *redact.Redactor) error {
	m, tree := &markup{secrets: secrets}, treeOf(d.Files)
	files, added, removed := totals(d)
	fmt.Fprintf(m, `<header id="bar"><h1>%s</h1><span id="totals">%s %s</span>`, m.text(title(d)), files, countsHTML(added, removed))
	m.WriteString(`<button type="button" id="unified" aria-pressed="true">Unified</button>` +
		`<button type="button" id="split" aria-pressed="false">Side by side</button>` + page.ThemeSwitch + "</header>\n" +
		`<div id="review"><nav aria-label="Files"><input type="search" id="search" placeholder="Filter files  ( / )" aria-label="Filter files">` + "\n")
	m.tree(d.Files, tree)
	m.WriteString("</nav>\n<main>\n")
	for _, remark := range Remarks(d) {
		fmt.Fprintf(m, `<p class="remark">%s</p>`+"\n", m.text(remark))
	}
	m.WriteString(`<p id="unmatched" class="faint" hidden>No file matches.</p>` + "\n")
	for _, i := range inOrder(tree) {
		m.WriteString(DiffHTML(d.Files[i], fmt.Sprint("f", i), secrets))
	}
	m.WriteString("</main></div>")
	return page.Page{Title: secrets.Text(title(d)), Body: m.String(), CSS: DiffCSS + reviewCSS, Script: reviewScript}.Write(w)
}

// DiffHTML gives one file's heading and diff as an element with that id.
func DiffHTML(file change.FileDetail, id string, secrets *redact.Redactor) string {
	m, class := &markup{secrets: secrets}, "diff"
	if len(file.Hunks) == 0 {
		class = "diff bare"
	}
	fmt.Fprintf(m, `<details class="%s" id="%s" open><summary>%s <span class="path">%s</span> %s <span class="faint">%s</span></summary>`+"\n",
		class, page.Text(id), statusHTML(file.Status), m.text(file.Path), countsHTML(file.Added, file.Removed), m.text(strings.Join(facts(file), ", ")))
	for hunk, batches := range (layout{marked: true, secrets: secrets}).hunks(file) {
		fmt.Fprintf(m, `<section class="hunk"><header><span>%s</span><span>hunk %s</span></header>`+"\n", m.text(hunk.Header), m.text(hunk.ID))
		for rows := range batches {
			for left, right := range blocks(rows) {
				m.block(left, right)
			}
		}
		m.WriteString("</section>\n")
	}
	m.WriteString("</details>\n")
	return m.String()
}

// text is for all but a file's lines, which are redacted before they are cut into spans.
func (m *markup) text(text string) string { return page.Text(core.OneLine(m.secrets.Text(text))) }

func statusHTML(status change.Status) string {
	return fmt.Sprintf(`<span class="status %[1]s" title="%[1]s">%s</span>`, page.Text(string(status)), page.Text(letterOf(status)))
}

func countsHTML(added, removed int) string {
	var parts []string
	if added > 0 {
		parts = append(parts, fmt.Sprintf(`<span class="good">+%d</span>`, added))
	}
	if removed > 0 {
		parts = append(parts, fmt.Sprintf(`<span class="bad">-%d</span>`, removed))
	}
	return `<span class="counts">` + strings.Join(parts, " ") + "</span>"
}

func (m *markup) tree(files []change.FileDetail, tree []node) {
	for _, n := range tree {
		if n.children != nil {
			fmt.Fprintf(m, "<details open><summary>%s</summary>\n", m.text(n.name))
			m.tree(files, n.children)
			m.WriteString("</details>\n")
			continue
		}
		file := files[n.index]
		fmt.Fprintf(m, `<a href="#f%d" title="%s">%s<span class="name">%s</span>%s</a>`+"\n",
			n.index, m.text(file.Path), statusHTML(file.Status), m.text(n.name), countsHTML(file.Added, file.Removed))
	}
}

// block gives each row of context a twin, which is shown on the right when side by side.
func (m *markup) block(left, right []row) {
	if len(left) > 0 && len(right) > 0 && left[0].sign == '-' {
		m.WriteString(`<div class="block mixed">`)
	} else {
		m.WriteString(`<div class="block">`)
	}
	for i := range left {
		if left[i].sign == '-' {
			m.row("removed", &left[i])
		} else {
			m.row("same", &left[i])
			m.row("twin", &left[i])
		}
	}
	for i := range right {
		if right[i].sign == '+' {
			m.row("added", &right[i])
		}
	}
	m.WriteString("</div>\n")
}

func (m *markup) row(class string, r *row) {
	fmt.Fprintf(m, `<div class="row %s"`, class)
	if r.before > 0 {
		fmt.Fprintf(m, ` data-old="%d"`, r.before)
	}
	if r.after > 0 {
		fmt.Fprintf(m, ` data-new="%d"`, r.after)
	}
	m.WriteString("><code>")
	for text, mark := range r.spans() {
		class := [tokenKinds]string{"", "c", "s", "v", "k", "n"}[mark&^emphasis]
		if mark&emphasis != 0 {
			class = strings.TrimSpace(class + " e")
		}
		if class == "" {
			m.WriteString(page.Text(text))
		} else {
			fmt.Fprintf(m, `<span class="%s">%s</span>`, class, page.Text(text))
		}
	}
	if r.cr {
		m.WriteString(`<span class="c" title="carriage return">^M</span>`)
	}
	if r.unended {
		m.WriteString(`<span class="unended"></span>`)
	}
	m.WriteString("</code></div>\n")
}
