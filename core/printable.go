package core

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Printable spells out whatever could steer a terminal or reorder what it shows,
// and bytes that are not UTF-8. Newlines and tabs stay.
func Printable(text string) string {
	var shown strings.Builder
	copied := 0
	for at := 0; at < len(text); {
		if c := text[at]; ' ' <= c && c <= '~' || c == '\n' || c == '\t' {
			at++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case r < ' ', r == utf8.RuneError && size == 1:
			fmt.Fprintf(&shown, `%s\x%02x`, text[copied:at], text[at])
			copied = at + size
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&shown, `%s\u%04x`, text[copied:at], r)
			copied = at + size
		}
		at += size
	}
	if copied == 0 {
		return text
	}
	return shown.String() + text[copied:]
}

// OneLine makes a name safe to show, and keeps it from passing for more lines.
func OneLine(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Printable(name), "\n", `\n`), "\t", `\t`)
}

// Columns is how much of a terminal's line text takes up.
func Columns(text string) (columns int) {
	for _, r := range text {
		columns += runeColumns(r)
	}
	return columns
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) { // accents and joiners
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Counted gives "1 step" or "12,345 steps".
func Counted(n int, noun string) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	if n != 1 {
		noun += "s"
	}
	return digits + " " + noun
}
