package render

import "fmt"

const (
	reset = "\x1b[m"
	// tintToEdge erases the rest of the line in the present background.
	tintToEdge = "\x1b[K"
)

func sequence(style string) string { return "\x1b[" + style + "m" }

type theme struct {
	tokens         [tokenKinds]int // of the 256 colours that terminals share
	removed, added tint
}

// A tint is two backgrounds: "5;N" of the 256, or "2;R;G;B".
type tint struct{ line, word string }

func themeFor(t Terminal) theme {
	onDark, onLight := [tokenKinds]int{253, 246, 186, 111, 211, 116}, [tokenKinds]int{235, 242, 94, 26, 125, 30}
	switch {
	case t.Light && t.TrueColor:
		return theme{onLight, tint{"2;255;236;234", "2;255;189;185"}, tint{"2;226;251;232", "2;163;235;181"}}
	case t.Light:
		return theme{onLight, tint{"5;224", "5;217"}, tint{"5;194", "5;120"}}
	case t.TrueColor:
		return theme{onDark, tint{"2;66;28;32", "2;135;44;48"}, tint{"2;22;54;34", "2;30;108;55"}}
	}
	return theme{onDark, tint{"5;52", "5;124"}, tint{"5;22", "5;28"}}
}

// A brush holds all that surrounds the numbers and the text of one kind of row.
type brush struct {
	gutter, opening, ending string
	marks                   [2 * emphasis]string
	inks                    [emphasis]string // the same, where the background is already right
}

// shift gives the least that goes from one mark to another.
func (b *brush) shift(from, to mark) string {
	switch {
	case from == to:
		return ""
	case (from|to)&emphasis == 0:
		return b.inks[to]
	}
	return b.marks[to]
}

func brushesFor(t Terminal) map[byte]*brush {
	if !t.Color {
		return map[byte]*brush{' ': {opening: "│ ", ending: "\n"}, '-': {opening: "│-", ending: "\n"}, '+': {opening: "│+", ending: "\n"}}
	}
	colors := themeFor(t)
	// Context is in the terminal's own colours, and tinted rows set both of theirs,
	// so all can be read even if the theme is the wrong one.
	context := &brush{gutter: sequence(faint), opening: "│" + reset + " ", ending: reset + "\n"}
	for m, style := range [tokenKinds]string{"", faint, yellow, blue, "35", cyan} {
		context.marks[m] = sequence("0;" + style)
	}
	context.marks[plain] = reset
	copy(context.inks[:], context.marks[:])
	return map[byte]*brush{' ': context, '-': colors.brush("-", red, colors.removed), '+': colors.brush("+", green, colors.added)}
}

func (t theme) brush(sign, gutter string, tint tint) *brush {
	on := func(text int, background string) string {
		return sequence(fmt.Sprintf("38;5;%d;48;%s", text, background))
	}
	base := on(t.tokens[plain], tint.line)
	b := &brush{gutter: sequence(gutter), opening: "│" + base + sign, ending: tintToEdge + reset + "\n"}
	for m, color := range t.tokens {
		b.marks[m], b.marks[mark(m)|emphasis] = on(color, tint.line), on(t.tokens[plain], tint.word)
		b.inks[m] = sequence(fmt.Sprint("38;5;", color))
	}
	return b
}
