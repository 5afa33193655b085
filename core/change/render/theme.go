package render

import "fmt"

const (
	reset = "\x1b[m"
	// tintToEdge erases the rest of the line in the present background.
	tintToEdge = "\x1b[K"
)

func sequence(style string) string { return "\x1b[" + style + "m" }

// A theme holds colours of the 256 that terminals share.
type theme struct {
	tokens         [tokenKinds]int
	removed, added tint
}

type tint struct{ line, word int }

var (
	darkTheme  = theme{[tokenKinds]int{253, 246, 186, 141, 211, 117}, tint{52, 124}, tint{22, 28}}
	lightTheme = theme{[tokenKinds]int{235, 242, 24, 26, 125, 55}, tint{224, 217}, tint{194, 120}}
)

// A brush holds all that surrounds the numbers and the text of one kind of row.
type brush struct {
	gutter, opening, ending string
	marks                   [2 * emphasis]string
}

func brushesFor(t Terminal) map[byte]*brush {
	if !t.Color {
		return map[byte]*brush{' ': {opening: "│ ", ending: "\n"}, '-': {opening: "│-", ending: "\n"}, '+': {opening: "│+", ending: "\n"}}
	}
	colors := darkTheme
	if t.Light {
		colors = lightTheme
	}
	// Context is in the terminal's own colours, and tinted rows set both of theirs,
	// so all can be read even if the theme is the wrong one.
	context := &brush{gutter: sequence(faint), opening: "│" + reset + " ", ending: reset + "\n"}
	for m, style := range [tokenKinds]string{"", faint, yellow, blue, "35", cyan} {
		context.marks[m] = sequence("0;" + style)
	}
	context.marks[plain] = reset
	return map[byte]*brush{' ': context, '-': colors.brush("-", red, colors.removed), '+': colors.brush("+", green, colors.added)}
}

func (t theme) brush(sign, gutter string, tint tint) *brush {
	on := func(text, background int) string { return sequence(fmt.Sprintf("38;5;%d;48;5;%d", text, background)) }
	base := on(t.tokens[plain], tint.line)
	b := &brush{gutter: sequence(gutter), opening: "│" + base + sign, ending: base + tintToEdge + reset + "\n"}
	for m, color := range t.tokens {
		b.marks[m], b.marks[mark(m)|emphasis] = on(color, tint.line), on(t.tokens[plain], tint.word)
	}
	return b
}
