package tools

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"dshkit/core/agent"
)

type editArgs struct {
	FilePath   string `json:"file_path"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll toggle `json:"replace_all"`
}

func (b *Box) edit(ctx context.Context, args editArgs) (agent.Output, error) {
	before, after := withLF(args.OldString), withLF(args.NewString)
	if before == "" {
		return agent.Output{}, fail(invalidArgs, "old_string is empty; to create or replace a whole file, use write")
	}
	if before == after {
		return agent.Output{}, fail(invalidArgs, "old_string and new_string are the same, line ends aside, and edit keeps a file's line ends")
	}
	target, err := b.target("edit", args.FilePath)
	if err != nil {
		return agent.Output{}, err
	}
	matches, err := target.matches(before, after, bool(args.ReplaceAll))
	if err != nil {
		failed := cannot("edit", target.name, err)
		failed.private = failed.code == editNotFound && b.private(target.real)
		return agent.Output{}, failed
	}
	out, err := b.save(ctx, target, target.doc.replace(before, after, matches))
	out.Text = "The file " + target.name + " has been updated successfully."
	if args.ReplaceAll {
		out.Text += fmt.Sprintf(" Matches replaced: %d.", matches)
	}
	return out, err
}

// matches counts the places that an edit will change, or says why it cannot be made.
func (t target) matches(before, after string, all bool) (int, error) {
	text := t.doc.text
	first, matches := strings.Index(text, before), strings.Count(text, before)
	switch {
	case t.info == nil:
		return 0, fail(notFound, "not found")
	case matches == 0:
		return 0, fail(editNotFound, "old_string was not found. %s", explainMiss(text, before))
	case !all && strings.Contains(text[first+1:], before): // matches that overlap are ambiguous too
		return 0, fail(ambiguousEdit, "old_string matches more than once, at lines %s. "+
			"Add nearby text to pick one, or set replace_all", matchLines(text, before))
	case len(text)+matches*(len(after)-len(before)) > maxFileSize:
		return 0, oversized()
	case !isASCII(after) && isASCII(before) && !utf8.ValidString(text):
		return 0, otherEncoding()
	}
	return matches, nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func otherEncoding() error {
	return fail(notText, "it is not UTF-8, so writing characters beyond ASCII would corrupt it. Keep to ASCII with edit, or use iconv in bash")
}

// matchLines lists the lines on which the first few matches start.
func matchLines(text, part string) string {
	var lines []string
	for line := 1; ; {
		at := strings.Index(text, part)
		if at < 0 {
			return strings.Join(lines, ", ")
		}
		if len(lines) == 20 {
			return strings.Join(lines, ", ") + " and more"
		}
		lines = append(lines, strconv.Itoa(line+strings.Count(text[:at], "\n")))
		line, text = line+strings.Count(text[:at+1], "\n"), text[at+1:]
	}
}

// explainMiss tells the model how to get old_string right without reading the file again.
func explainMiss(text, part string) string {
	if strings.ContainsRune(part, utf8.RuneError) && !utf8.ValidString(text) {
		return "It holds \uFFFD, which only stands for bytes that are not UTF-8: match the text beside them."
	}
	span := strings.Count(strings.TrimSpace(part), "\n") + 1
	if line := findIgnoringSpace(text, part); line > 0 {
		return "It differs only in white space from this:\n" + excerpt(text, line, span)
	}
	if findIgnoringSpace(text, withoutLineNumbers(part)) > 0 {
		return `Leave out the "N: " prefixes: they are not in the file.`
	}
	opening, _, _ := strings.Cut(strings.TrimSpace(part), "\n")
	if opening != "" && strings.Count(text, opening) == 1 {
		return "Its first line is there, but the file goes on differently:\n" + excerpt(text, findIgnoringSpace(text, opening), span)
	}
	return "Read the file again and copy the text exactly."
}

// findIgnoringSpace returns the line on which part starts if white space does not count, or 0.
func findIgnoringSpace(text, part string) int {
	squeeze := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return -1
			}
			return r
		}, text)
	}
	at, number := strings.Index(squeeze(text), squeeze(part)), 0
	if at < 0 || strings.TrimSpace(part) == "" {
		return 0
	}
	for line := range strings.Lines(text) {
		number++
		if at -= len(squeeze(line)); at < 0 {
			break
		}
	}
	return number
}

func withoutLineNumbers(text string) string {
	var bare strings.Builder
	for line := range strings.Lines(text) {
		bare.WriteString(strings.TrimPrefix(strings.TrimLeft(line, " 0123456789"), ":"))
	}
	return bare.String()
}

// excerpt shows a few lines of text as read would.
func excerpt(text string, first, lines int) string {
	view := window{limit: min(lines, 30)}
	for line := range strings.Lines(text) {
		if view.lines++; view.lines >= first && !view.full {
			view.add([]byte(line))
		}
	}
	return strings.TrimSuffix(string(view.text), "\n")
}
