package export

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/page"
	"dshkit/core/session"
)

const markdownLimit = 4000

// markdown writes a document block by block.
type markdown struct {
	cutter
	out *bufio.Writer
}

func (s *Session) writeMarkdown(w io.Writer) (string, error) {
	m := &markdown{cutter{limit: markdownLimit}, bufio.NewWriterSize(w, 64<<10)}
	fmt.Fprint(m.out, "# ", literal(s.name()))
	if !s.Complete {
		m.add("> [!WARNING]\n> **This export is incomplete.**")
		for _, problem := range s.Problems {
			fmt.Fprint(m.out, "\n> - ", literal(problem))
		}
	}
	m.session(s, "##")
	m.add("---", "<sub>"+literal(s.footnote(m.statement()))+"</sub>\n")
	return m.statement(), m.out.Flush() // it reports any earlier failure
}

func (m *markdown) add(blocks ...string) {
	for _, block := range blocks {
		_, _ = m.out.WriteString("\n\n")
		_, _ = m.out.WriteString(block)
	}
}

func (m *markdown) session(s *Session, level string) {
	var facts []string
	for _, fact := range s.facts() {
		facts = append(facts, "- **"+fact.name+":** "+literal(fact.value))
	}
	m.add(strings.Join(facts, "\n"))
	for _, turn := range s.Turns {
		m.add(level + " " + turn.heading())
		speaking := false
		for _, item := range turn.Items {
			if item.Kind == Step && !speaking {
				m.add("**Assistant**")
			}
			speaking = item.Kind == Step || speaking && item.Kind != Prompt
			m.item(item, level != "##")
		}
		if ending := turn.ending(); ending != "" {
			m.add("⚠ **" + literal(ending) + "**")
		}
	}
}

func (m *markdown) item(item *Item, delegated bool) {
	for _, remark := range item.remarks() {
		m.add("⚠ *" + literal(remark) + "*")
	}
	switch item.Kind {
	case Prompt:
		m.add("**"+asker(delegated && !item.Inherited)+"**", quoted(confined(item.Text)))
	case Context, Compaction:
		m.folded(inHTML(item.heading()), func() { m.code("text", item.Text) })
	case Subagent:
		m.folded(inHTML(item.heading()), func() {
			m.add("<blockquote>")
			m.session(item.Session, "###")
			m.add("</blockquote>")
		})
	default:
		if item.Reasoning != "" {
			m.folded("Reasoning", func() { m.add(quoted(confined(item.Reasoning))) })
		}
		if text := confined(item.Text); text != "" {
			m.add(text)
		}
	}
	m.attachments(item.Attachments)
	m.calls(item.Calls)
}

func asker(delegated bool) string {
	if delegated {
		return "Parent agent"
	}
	return "User"
}

func (m *markdown) calls(calls []*Call) {
	for _, call := range calls {
		m.folded(strings.TrimSpace("<code>"+inHTML(call.describe())+"</code> "+call.outcome()), func() {
			m.code("text", call.input())
			for _, file := range call.Files {
				m.code("diff", unified(file))
			}
			m.calls(call.Nested)
			if call.Result != nil {
				m.code("text", *call.Result)
			}
			m.attachments(call.Attachments)
		})
	}
}

func unified(file change.FileDetail) string {
	lines := []string{fmt.Sprintf("%s (%s)", core.OneLine(file.Path), file.Status)}
	for _, hunk := range file.Hunks {
		lines = append(append(lines, hunk.Header), hunk.Lines...)
	}
	return strings.Join(lines, "\n")
}

func (m *markdown) attachments(attachments []session.Attachment) {
	for _, attachment := range attachments {
		m.add("📎 *" + literal(describeAttachment(attachment)) + "*")
	}
}

func (m *markdown) folded(summary string, body func()) {
	m.add("<details><summary>" + summary + "</summary>")
	body()
	m.add("</details>")
}

func (m *markdown) code(language, text string) {
	if strings.TrimSpace(text) != "" {
		m.add(fenced(language, printable(m.cut(text))))
	}
}

func quoted(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }

// inHTML is for text inside a tag, which a blank line would end.
func inHTML(text string) string { return page.Text(oneLine(text)) }
