package tools

import (
	"context"
	"strings"
	"unicode/utf8"

	"dshkit/core/agent"
)

type writeArgs struct {
	FilePath string `json:"file_path"`
	Content  string `json:"content"`
}

func (b *Box) write(ctx context.Context, args writeArgs) (agent.Output, error) {
	target, err := b.target("write", args.FilePath)
	if err != nil {
		return agent.Output{}, err
	}
	doc, err := target.doc.rewrite(args.Content)
	if err != nil {
		return agent.Output{}, cannot("write", target.name, err)
	}
	out, err := b.save(ctx, target, doc)
	if out.Text = framed(target.name, "Updated file"); target.info == nil {
		out.Text = framed(target.name, "Created file")
	}
	return out, err
}

// rewrite returns d with all new text, and its old byte order mark and line ends.
func (d document) rewrite(content string) (document, error) {
	if len(content) > maxFileSize {
		return d, oversized()
	}
	if d.mark != "" {
		content = strings.TrimPrefix(content, utf8Mark)
	}
	if !isASCII(content) && !utf8.ValidString(d.text) {
		return d, otherEncoding()
	}
	if strings.Contains(d.text, "\n") {
		d.text, d.crlf = withLF(content), carryEnds(d.text, withLF(content), d.crlf)
	} else { // there are no line ends to follow
		d.text, d.crlf = content, make([]bool, strings.Count(content, "\n"))
	}
	return d, nil
}
