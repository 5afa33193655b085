package export

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"dshkit/core/page"
)

// Parsing Markdown can take time that grows with the square of its length.
const proseLimit = 64 << 10

var tableRule = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\|?( *:?-+:? *\|)+( *:?-+:? *)?$`) })

// prose renders a model's Markdown. Its parser knows no HTML, which therefore stays text.
// Tables are drawn here, since goldmark's extensions would slow the start of every command.
type prose struct {
	blocks, cells parser.Parser
	renderer      renderer.Renderer
}

func newProse() *prose {
	ranked := func(values ...any) (list []util.PrioritizedValue) {
		for i, value := range values {
			list = append(list, util.Prioritized(value, i))
		}
		return list
	}
	inline := parser.WithInlineParsers(ranked(parser.NewCodeSpanParser(), parser.NewLinkParser(), parser.NewEmphasisParser())...)
	p := &prose{
		cells: parser.NewParser(inline, parser.WithBlockParsers(ranked(parser.NewParagraphParser())...)),
		blocks: parser.NewParser(inline, parser.WithBlockParsers(ranked(
			parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), parser.NewListParser(), parser.NewListItemParser(),
			parser.NewCodeBlockParser(), parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(), parser.NewBlockquoteParser(),
			parser.NewParagraphParser())...)),
	}
	p.renderer = renderer.NewRenderer(renderer.WithNodeRenderers(ranked(p, html.NewRenderer(html.WithHardWraps()))...))
	return p
}

func (p *prose) html(markdown string) string {
	if len(markdown) > proseLimit {
		return `<p class="typed">` + page.Text(markdown) + "</p>"
	}
	return p.render(p.blocks, printable(markdown))
}

func (p *prose) render(with parser.Parser, markdown string) string {
	var out bytes.Buffer
	source := []byte(markdown)
	_ = p.renderer.Render(&out, source, with.Parse(text.NewReader(source))) // into memory
	return out.String()
}

// RegisterFuncs takes over the nodes that are not drawn as goldmark would.
func (p *prose) RegisterFuncs(to renderer.NodeRendererFuncRegisterer) {
	for kind, draw := range map[ast.NodeKind]func(ast.Node, []byte) (before, after string){
		ast.KindLink: link, ast.KindImage: image, ast.KindParagraph: p.paragraph,
	} {
		to.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			before, after := draw(node, source)
			if entering {
				after = before
			}
			_, err := w.WriteString(after)
			return ast.WalkContinue, err
		})
	}
}

func link(node ast.Node, _ []byte) (before, after string) {
	target := string(node.(*ast.Link).Destination)
	if strings.HasPrefix(target, "https://") || strings.HasPrefix(target, "http://") {
		return fmt.Sprintf(`<a href="%[1]s" title="%[1]s" rel="noreferrer">`, page.Text(target)), "</a>"
	}
	return "", " (" + page.Text(target) + ")"
}

func image(node ast.Node, _ []byte) (before, after string) {
	return "[image: ", "] (" + page.Text(string(node.(*ast.Image).Destination)) + ")"
}

// paragraph draws a table in place of a paragraph that holds one.
func (p *prose) paragraph(node ast.Node, source []byte) (before, after string) {
	lines := strings.Split(strings.TrimSpace(string(node.Lines().Value(source))), "\n")
	for rule := 1; rule < len(lines); rule++ {
		if !tableRule().MatchString(strings.TrimSpace(lines[rule])) {
			continue
		}
		node.RemoveChildren(node)
		var table strings.Builder
		table.WriteString(p.render(p.blocks, strings.Join(lines[:rule-1], "\n")) + "<table>" + p.row("th", lines[rule-1]))
		for _, line := range lines[rule+1:] {
			table.WriteString(p.row("td", line))
		}
		return table.String(), "</table>\n"
	}
	return "<p>", "</p>\n"
}

func (p *prose) row(tag, line string) string {
	const pipe = "\x00" // printable text has none
	line = strings.ReplaceAll(strings.TrimSpace(line), `\|`, pipe)
	var row strings.Builder
	for cell := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|") {
		fmt.Fprintf(&row, "<%[1]s>%s</%[1]s>", tag, p.render(p.cells, strings.TrimSpace(strings.ReplaceAll(cell, pipe, "|"))))
	}
	return "<tr>" + row.String() + "</tr>\n"
}
