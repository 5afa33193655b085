package render

import (
	"strings"
	"unicode/utf8"
)

// These bounds keep the work in step with the size of the diff.
const (
	lookAhead = 4  // added lines that are tried for each removed one
	maxWords  = 64 // between the first and the last difference; more are emphasized as one
)

// emphasize pairs removed lines with added lines that resemble them, and marks the words that differ.
func emphasize(rows []row) {
	for removed, added := range blocks(rows) {
		for i := 0; i < len(removed) && removed[i].sign == '-'; i++ {
			for j := range min(len(added), lookAhead) {
				if emphasizePair(&removed[i], &added[j]) {
					added = added[j+1:]
					break
				}
			}
		}
	}
}

type extent struct{ from, to int }

// emphasizePair does nothing, and says so, if the lines have too little in common.
func emphasizePair(a, b *row) bool {
	head, tail := commonEnds(a.text, b.text)
	var roomA, roomB [maxWords]extent
	wordsA, wordsB := splitWords(roomA[:0], a.text, head, len(a.text)-tail), splitWords(roomB[:0], b.text, head, len(b.text)-tail)
	wordsA, wordsB = dropCommon(a.text, b.text, wordsA, wordsB)
	if changed := inkOf(a.text, wordsA) + inkOf(b.text, wordsB); 5*changed > 3*(ink(a.text)+ink(b.text)) {
		return false
	}
	a.emphasize(wordsA)
	b.emphasize(wordsB)
	return true
}

// emphasize also covers a lone space between two words.
func (r *row) emphasize(words []extent) {
	for i, word := range words {
		if i > 0 && r.text[words[i-1].to:word.from] == " " {
			word.from--
		}
		for at := word.from; at < word.to; at++ {
			r.marks[at] |= emphasis
		}
	}
}

// commonEnds measures the whole words with which both lines start, and end.
func commonEnds(a, b string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for insideWord(a, head) || insideWord(b, head) {
		head--
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for insideWord(a, len(a)-tail) || insideWord(b, len(b)-tail) {
		tail--
	}
	return head, tail
}

// insideWord takes each character beyond ASCII for a word, since Chinese has no spaces.
func insideWord(text string, at int) bool {
	return 0 < at && at < len(text) && (!utf8.RuneStart(text[at]) || isWordByte(text[at-1]) && isWordByte(text[at]))
}

// splitWords fills words, whose last one takes all that there is no room for.
func splitWords(words []extent, text string, from, to int) []extent {
	for at := from; at < to; at++ {
		if at > from && (insideWord(text, at) || len(words) == cap(words)) {
			words[len(words)-1].to++
		} else {
			words = append(words, extent{at, at + 1})
		}
	}
	return words
}

// dropCommon removes a longest common subsequence of words from both lists.
func dropCommon(a, b string, wordsA, wordsB []extent) (restA, restB []extent) {
	if len(wordsA) == 0 || len(wordsB) == 0 {
		return wordsA, wordsB
	}
	same := func(i, j int) bool { return a[wordsA[i].from:wordsA[i].to] == b[wordsB[j].from:wordsB[j].to] }
	var longest [maxWords + 1][maxWords + 1]uint8 // of the words from i and from j on
	for i := len(wordsA) - 1; i >= 0; i-- {
		for j := len(wordsB) - 1; j >= 0; j-- {
			if longest[i][j] = max(longest[i+1][j], longest[i][j+1]); a[wordsA[i].from] == b[wordsB[j].from] && same(i, j) {
				longest[i][j] = longest[i+1][j+1] + 1
			}
		}
	}
	restA, restB = wordsA[:0], wordsB[:0]
	i, j := 0, 0
	for i < len(wordsA) && j < len(wordsB) {
		switch {
		case same(i, j):
			i, j = i+1, j+1
		case longest[i+1][j] >= longest[i][j+1]:
			restA, i = append(restA, wordsA[i]), i+1
		default:
			restB, j = append(restB, wordsB[j]), j+1
		}
	}
	return append(restA, wordsA[i:]...), append(restB, wordsB[j:]...)
}

// ink counts the bytes that are not blank.
func ink(text string) int { return len(text) - strings.Count(text, " ") - strings.Count(text, "\t") }

func inkOf(text string, words []extent) (total int) {
	for _, word := range words {
		total += ink(text[word.from:word.to])
	}
	return total
}
