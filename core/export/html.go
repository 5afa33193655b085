package export

import (
	"bufio"
	_ "embed" // for the style and the script
	"fmt"
	"io"
	"strings"

	"dshkit/core/change"
	"dshkit/core/change/render"
	"dshkit/core/page"
	"dshkit/core/session"
)

const htmlLimit = 200_000

var (
	//go:embed export.css
	exportCSS string
	//go:embed export.js
	exportScript string
)

type markup struct {
	out *bufio.Writer
	cutter
	prose   *prose
	anchors map[*Item]int // of the rows of the timeline
	diffs   int
}

func (s *Session) writeHTML(w io.Writer) (string, error) {
	m := &markup{cutter: cutter{limit: htmlLimit}, prose: newProse(), anchors: map[*Item]int{}}
	err := page.Page{Title: s.name(), CSS: render.DiffCSS + exportCSS, Script: exportScript}.Stream(w, func(out *bufio.Writer) {
		m.out = out
		m.body(s)
	})
	return m.statement(), err
}

func (m *markup) body(s *Session) {
	m.printf(`<header id="bar"><h1>%s</h1><button type="button" id="tools" aria-pressed="false">Tools</button>`+
		`<button type="button" id="reasoning" aria-pressed="false">Reasoning</button>`+page.ThemeSwitch+"</header>\n<main>\n", s.name())
	if !s.Complete {
		m.write(`<div class="problems" role="alert"><strong>This export is incomplete.</strong><ul>`)
		for _, problem := range s.Problems {
			m.printf("<li>%s</li>", problem)
		}
		m.write("</ul></div>\n")
	}
	m.facts(s)
	m.timeline(s.timeline())
	m.turns(s, false)
	m.printf("<footer>%s</footer></main>", s.footnote(m.statement()))
}

// write takes markup that is trusted. The page reports a failure.
func (m *markup) write(markup string) { _, _ = m.out.WriteString(markup) }

// printf trusts its format, whose only verb is %s, and none of its arguments.
func (m *markup) printf(format string, texts ...string) {
	for _, text := range texts {
		before, after, _ := strings.Cut(format, "%s")
		m.write(before)
		page.WriteText(m.out, strings.ReplaceAll(text, "\r\n", "\n"))
		format = after
	}
	m.write(format)
}

func (m *markup) facts(s *Session) {
	m.write(`<dl class="facts">`)
	for _, fact := range s.facts() {
		m.printf("<div><dt>%s</dt><dd>%s</dd></div>", fact.name, fact.value)
	}
	m.write("</dl>\n")
}

func (m *markup) timeline(trace Trace) {
	if len(trace.Steps) == 0 {
		return
	}
	m.printf(`<details id="timeline" open><summary>Timeline <span class="faint">%s</span><span class="legend"><i class="model"></i>model<i class="tool"></i>tools`+
		`<i class="retry"></i>retries<i class="subagent"></i>subagents</span></summary><div><table><thead><tr><th>Step</th><th></th><th>In</th><th>Cached</th><th>Out</th><th>Cost</th></tr></thead>`,
		Duration(trace.Ms))
	percent := func(ms int64) float64 { return 100 * float64(ms) / float64(max(trace.Ms, 1)) }
	for i, step := range trace.Steps {
		m.anchors[step.item] = i + 1
		m.printf(`<tr><td><a href="#s%s"><span class="faint">%s</span> %s</a></td><td><svg height="12" width="100%">`, fmt.Sprint(i+1), step.Place(), step.Label)
		for _, span := range step.Spans {
			fmt.Fprintf(m.out, `<rect class="%[1]s" x="%.2f%%" width="%.2f%%" height="12" rx="2"><title>%[1]s %[4]s</title></rect>`,
				span.Kind, min(percent(span.StartMs), 99.6), max(percent(span.Ms), 0.4), Duration(span.Ms))
		}
		in, cached, out, cost := step.Cells()
		m.printf("</svg></td><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n", in, cached, out, cost)
	}
	m.write("</table></div></details>\n")
}

func (m *markup) turns(s *Session, delegated bool) {
	for _, turn := range s.Turns {
		if turn.Inherited {
			m.printf(`<details class="turn"><summary><h2>%s</h2></summary>`, turn.heading())
		} else {
			m.printf(`<details class="turn" open><summary><h2>%s</h2></summary>`, turn.heading())
		}
		for _, item := range turn.Items {
			m.item(item, delegated)
		}
		if ending := turn.ending(); ending != "" {
			m.printf(`<p class="problems">%s</p>`, ending)
		}
		m.write("</details>\n")
	}
}

func (m *markup) item(item *Item, delegated bool) {
	if m.printf(`<article class="%s"`, string(item.Kind)); m.anchors[item] > 0 {
		fmt.Fprintf(m.out, ` id="s%d"`, m.anchors[item])
	}
	m.write(">")
	for _, remark := range item.remarks() {
		m.printf(`<p class="remark">%s</p>`, remark)
	}
	switch item.Kind {
	case Prompt:
		m.printf(`<h3>%s</h3><p class="typed">%s</p>`, asker(delegated && !item.Inherited), m.cut(strings.TrimSpace(item.Text)))
	case Context, Compaction:
		m.printf(`<details><summary>%s</summary>`, item.heading())
		m.code("output", item.Text)
		m.write("</details>")
	case Subagent:
		m.printf(`<details><summary>%s</summary>`, item.heading())
		m.facts(item.Session)
		m.turns(item.Session, true)
		m.write("</details>")
	default:
		if item.Reasoning != "" {
			m.printf(`<details class="reasoning"><summary>Reasoning</summary><p class="typed">%s</p></details>`, m.cut(item.Reasoning))
		}
		if item.Text != "" {
			m.write(`<div class="prose">` + m.prose.html(m.cut(item.Text)) + "</div>")
		}
	}
	m.attachments(item.Attachments)
	m.calls(item.Calls)
	m.write("</article>\n")
}

func (m *markup) calls(calls []*Call) {
	for _, call := range calls {
		tone := "faint"
		if call.IsError || call.Result == nil {
			tone = "bad"
		}
		m.printf(`<details class="tools"><summary><code>%s</code><span class="%s">%s</span></summary>`, call.describe(), tone, call.outcome())
		m.code("input", call.input())
		for _, file := range call.Files {
			m.diff(file)
		}
		m.calls(call.Nested)
		if call.Result != nil {
			m.code("output", *call.Result)
		}
		m.attachments(call.Attachments)
		m.write("</details>\n")
	}
}

func (m *markup) diff(file change.FileDetail) {
	if plain := unified(file); len(plain) > m.limit {
		m.code("output", plain)
		return
	}
	m.diffs++
	m.write(render.DiffHTML(file, fmt.Sprint("d", m.diffs), nil))
}

func (m *markup) code(class, text string) {
	if strings.TrimSpace(text) != "" {
		m.printf("<pre class=\"%s\">\n%s</pre>", class, m.cut(strings.TrimRight(text, "\n")))
	}
}

func (m *markup) attachments(attachments []session.Attachment) {
	for _, attachment := range attachments {
		m.printf(`<p class="attachment">%s</p>`, describeAttachment(attachment))
	}
}
