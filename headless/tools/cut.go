package tools

import (
	"strings"
	"unicode/utf8"
)

// maxResult is roughly the most that one call shows the model, in bytes.
const maxResult = 50 << 10

func validUTF8(text string) string { return strings.ToValidUTF8(text, string(utf8.RuneError)) }

// firstBytes is as much of the start of text as fits in n bytes without splitting a character.
func firstBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// lastBytes is as much of the end of text as fits in n bytes without splitting a character.
func lastBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	start := len(text) - n
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// withLine adds a line to text, which may lack its final newline.
func withLine(text, line string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text + line
	}
	return text + "\n" + line
}
