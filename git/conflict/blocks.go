package conflict

import (
	"slices"
	"strings"
)

// Block is a stretch of the working file between conflict markers.
type Block struct {
	Number    int     `json:"number"`    // from 1, among those that are left
	StartLine int     `json:"startLine"` // of the first marker
	EndLine   int     `json:"endLine"`   // of the last
	Ours      string  `json:"ours"`
	Base      *string `json:"base"` // only in the diff3 styles
	Theirs    string  `json:"theirs"`

	unclear bool // several lines could be the one that parts the sides
}

const byteOrderMark = "\uFEFF"

func linesOf(text string) []string { return slices.Collect(strings.Lines(text)) }

// markerOf gives the character that a marker line repeats, and how often. It is 0 for any other line.
func markerOf(line string) (sign byte, size int) {
	line = strings.TrimPrefix(strings.TrimRight(line, "\r\n"), byteOrderMark)
	if line == "" || !strings.ContainsAny(line[:1], "<|=>") {
		return 0, 0
	}
	label := strings.TrimLeft(line, line[:1])
	if label != "" && (line[0] == '=' || label[0] != ' ') {
		return 0, 0
	}
	return line[0], len(line) - len(label)
}

func (f *File) blocksIn(text string) (blocks []Block) {
	lines, ours, theirs := linesOf(text), plain(f.Ours.text()), plain(f.Theirs.text())
	opening, start := strings.Repeat("<", f.MarkerSize), -1
	mayQuote := strings.Contains(ours, opening) || strings.Contains(theirs, opening)
	for i, line := range lines {
		switch sign, size := markerOf(line); {
		case size != f.MarkerSize:
		case sign == '<':
			start = i
		case sign == '>' && start >= 0:
			whole := plain(strings.Join(lines[start:i+1], ""))
			quoted := mayQuote && (strings.Contains(ours, whole) || strings.Contains(theirs, whole)) // as in a page on conflicts
			if block, ok := f.split(lines[start+1:i], ours, theirs); ok && !quoted {
				block.Number, block.StartLine, block.EndLine = len(blocks)+1, start+1, i+1
				blocks = append(blocks, block)
			}
			start = -1
		}
	}
	return blocks
}

// plain makes text comparable whatever checking it out did to its line ends.
func plain(text string) string { return strings.TrimSuffix(withLF(text), "\n") }

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// split parts the lines between two markers. The underline of a heading can look
// like the marker in the middle, and then the sides tell which one is.
func (f *File) split(lines []string, ours, theirs string) (Block, bool) {
	var readings []Block
	baseAt := -1
	for i, line := range lines {
		switch sign, size := markerOf(line); {
		case size != f.MarkerSize:
		case sign == '|' && baseAt < 0:
			baseAt, readings = i, nil
		case sign == '=':
			block := Block{Ours: strings.Join(lines[:i], ""), Theirs: strings.Join(lines[i+1:], "")}
			if baseAt >= 0 {
				block.Ours, block.Base = strings.Join(lines[:baseAt], ""), new(strings.Join(lines[baseAt+1:i], ""))
			}
			readings = append(readings, block)
		}
	}
	switch len(readings) {
	case 0:
		return Block{}, false
	case 1:
		return readings[0], true
	}
	fitting := slices.DeleteFunc(slices.Clone(readings), func(b Block) bool {
		return !strings.Contains(ours, plain(b.Ours)) || !strings.Contains(theirs, plain(b.Theirs)) ||
			b.Base != nil && !strings.Contains(plain(f.Base.text()), plain(*b.Base))
	})
	if len(fitting) == 1 {
		return fitting[0], true
	}
	readings[0].unclear = true
	return readings[0], true
}

// leftovers gives the numbers of the lines that are markers, and that no side has as its own text.
func (f *File) leftovers(text string) (numbers []int) {
	own := map[string]int{}
	for line := range strings.Lines(f.Ours.text() + "\n" + f.Theirs.text()) {
		if sign, _ := markerOf(line); sign != 0 {
			own[plain(line)]++
		}
	}
	for i, line := range linesOf(text) {
		// Git makes the markers of a conflict within a conflict longer.
		if sign, size := markerOf(line); size == f.MarkerSize || size > f.MarkerSize && (sign == '<' || sign == '>') {
			if own[plain(line)]--; own[plain(line)] < 0 {
				numbers = append(numbers, i+1)
			}
		}
	}
	return numbers
}

// replace returns text with what choice picks in place of each of blocks.
func (f *File) replace(text string, blocks []Block, choice Choice) string {
	lines := linesOf(text)
	for _, block := range blocks {
		lineEnd := "\n"
		if strings.HasSuffix(lines[block.StartLine-1], "\r\n") {
			lineEnd = "\r\n"
		}
		picked, last := block.Theirs, f.Theirs
		switch choice.Take {
		case Ours:
			picked, last = block.Ours, f.Ours
		case Both:
			if picked = block.Ours + strings.TrimPrefix(block.Theirs, byteOrderMark); block.Ours == "" {
				picked = block.Theirs
			}
		case Given:
			if picked, last = strings.TrimPrefix(string(choice.Content), byteOrderMark), f.Ours; picked != "" {
				picked = strings.ReplaceAll(plain(picked)+"\n", "\n", lineEnd)
			}
			if strings.HasPrefix(block.Ours, byteOrderMark) { // it belongs to the file
				picked = byteOrderMark + picked
			}
		default:
		}
		// Git ends a last line that had no end, to put a marker after it.
		if block.EndLine == len(lines) && last.text() != "" && !strings.HasSuffix(last.text(), "\n") {
			picked = strings.TrimSuffix(picked, lineEnd)
		}
		clear(lines[block.StartLine:block.EndLine])
		lines[block.StartLine-1] = picked
	}
	return strings.Join(lines, "")
}
