package export

import (
	"regexp"
	"strings"
	"sync"
)

var (
	fenceOpening = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("^([ \t]*)((?:[-*+]|\\d{1,9}[.)]) +)?(?:(`{3,})([^`]*)|(~{3,})(.*))$")
	})
	harmlessTarget = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\((?:https?://|[\w./#-]+\))`) })
)

// confined rewrites Markdown from a conversation so that it renders as it was meant, but holds no
// HTML, image or script link, and cannot reach past its end. It does not try to predict a
// renderer: each fence moves to the margin, where all agree on it, and outside those nothing
// that opens a tag, an image or another fence is left as it was.
func confined(text string) string {
	lines := strings.Split(strings.Trim(printable(text), "\n"), "\n")
	var out []string
	for i := 0; i < len(lines); i++ {
		var opening []string
		if strings.Contains(lines[i], "```") || strings.Contains(lines[i], "~~~") {
			opening = fenceOpening().FindStringSubmatch(lines[i])
		}
		if opening == nil {
			out = append(out, demoted(confinedLine(lines[i])))
			continue
		}
		indent, fence, first := opening[1]+strings.Repeat(" ", len(opening[2])), opening[3]+opening[5], i+1
		if opening[2] != "" {
			out = append(out, opening[1]+opening[2])
		}
		for i++; i < len(lines) && !closes(lines[i], fence, len(indent)); i++ {
			lines[i] = strings.TrimPrefix(lines[i], indent)
		}
		out = append(out, fenced(languageIn(opening[4]+opening[6]), strings.Join(lines[first:i], "\n")))
	}
	return strings.Join(out, "\n")
}

func closes(line, fence string, indent int) bool {
	mark := strings.TrimSpace(line)
	return strings.HasPrefix(mark, fence) && strings.Trim(mark, fence[:1]) == "" && strings.Index(line, mark) < indent+4
}

func languageIn(info string) string {
	language, _, _ := strings.Cut(strings.TrimSpace(info), " ")
	if strings.ContainsAny(language, "`<>&\"'\\") {
		return "text"
	}
	return language
}

// fenced is a code block that nothing in text can close.
func fenced(language, text string) string {
	longest := 2
	for rest, found := text, true; found; {
		_, rest, found = strings.Cut(rest, "``")
		after := strings.TrimLeft(rest, "`")
		longest, rest = max(longest, 2+len(rest)-len(after)), after
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// demoted keeps a message's headings below those of the document.
func demoted(line string) string {
	rest := strings.TrimLeft(line, "#")
	if level := len(line) - len(rest); level > 0 && level <= 6 && strings.HasPrefix(rest, " ") {
		return strings.Repeat("#", min(level+3, 6)) + rest
	}
	return line
}

func confinedLine(line string) string {
	var out strings.Builder
	for at := 0; at < len(line); at++ {
		switch c, rest := line[at], line[at+1:]; {
		case c == '\\' && rest != "" && !strings.ContainsAny(rest[:1], "<`!~]"):
			out.WriteString(line[at : at+2])
			at++
		case c == '\\' && rest != "":
			out.WriteString(literal(rest[:1]))
			at++
		case c == '`':
			span, length := codeSpan(line[at:])
			out.WriteString(span)
			at += length - 1
		case c == '<', c == '!' && strings.HasPrefix(rest, "["), c == '~' && strings.HasPrefix(rest, "~~"):
			out.WriteString(literal(string(c)))
		case c == ']' && (strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "(") && !harmlessTarget().MatchString(rest)):
			out.WriteString(`]\`)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// codeSpan rewrites what starts with the backticks at the head of text, and says how much that was.
// A span stays as it is only if it would do no harm where a renderer, as in a table, does not take it for one.
func codeSpan(text string) (string, int) {
	ticks := text[:len(text)-len(strings.TrimLeft(text, "`"))]
	code, _, closed := strings.Cut(text[len(ticks):], ticks)
	length := len(code) + 2*len(ticks)
	switch {
	case !closed:
		return literal(ticks), len(ticks)
	case len(ticks) == 1 && !strings.HasPrefix(text[length:], "`") && !strings.Contains(code, "<") &&
		!strings.Contains(code, "![") && !strings.Contains(code, "](") && !strings.Contains(code, "]:"):
		return text[:length], length
	}
	return "<code>" + literal(code) + "</code>", length
}

var literally = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("<", "&lt;", ">", "&gt;", "&", "&amp;", "`", "&#96;", "~", "&#126;", "!", "&#33;", "[", "&#91;", "]", "&#93;",
		`\`, "&#92;", "*", `\*`, "_", `\_`, "|", `\|`, "$", `\$`)
})

// literal is one line of Markdown that shows text as it is.
func literal(text string) string { return literally().Replace(printable(oneLine(text))) }
