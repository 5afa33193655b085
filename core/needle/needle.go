// Package needle speeds up searches with package regexp, which is a hundred times slower than
// a scan for one byte unless the pattern opens with a literal. Required finds the text that
// every match must hold, so that a search can scan for that. A Matcher then tests the lines that have it.
package needle

import (
	"bytes"
	"iter"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Set is needles of which every match holds at least one. The nil Set lets everything through.
type Set []needle

// Usable says whether a character of a pattern may be part of a needle.
type Usable func(r rune, fold bool) bool

// maxNeedles keeps a long alternation from costing more than it saves.
const maxNeedles = 64

// Required returns the needles of re, or nil if it knows none.
func Required(re *syntax.Regexp, usable Usable) Set {
	switch re.Op {
	case syntax.OpLiteral:
		return literalNeedles(re.Rune, re.Flags&syntax.FoldCase != 0, usable)
	case syntax.OpCapture, syntax.OpPlus:
		return Required(re.Sub[0], usable)
	case syntax.OpRepeat:
		if re.Min > 0 {
			return Required(re.Sub[0], usable)
		}
	case syntax.OpConcat:
		var best []needle
		for _, part := range re.Sub {
			best = better(best, Required(part, usable))
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, branch := range re.Sub {
			needles := Required(branch, usable)
			if all = append(all, needles...); needles == nil || len(all) > maxNeedles {
				return nil
			}
		}
		return all
	}
	return nil
}

// literalNeedles picks the best stretch of usable characters in a literal.
func literalNeedles(literal []rune, fold bool, usable Usable) []needle {
	var best []needle
	for len(literal) > 0 {
		end := slices.IndexFunc(literal, func(r rune) bool { return !usable(r, fold) })
		if end < 0 {
			end = len(literal)
		}
		if end > 0 {
			best = better(best, []needle{newNeedle([]byte(string(literal[:end])), fold)})
		}
		literal = literal[min(end+1, len(literal)):]
	}
	return best
}

// Fixed reports whether r matches only itself, or its other ASCII case. U+FFFD
// also matches bad bytes, and "k" and "s" fold to the Kelvin sign and the long s.
func Fixed(r rune, fold bool) bool {
	if fold {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			if max(r, other) >= utf8.RuneSelf {
				return false
			}
		}
	}
	return r != utf8.RuneError
}

// better prefers the set whose shortest needle is longer, as it lets fewer lines through.
func better(a, b []needle) []needle {
	if shortest(b) > shortest(a) {
		return b
	}
	return a
}

func shortest(needles []needle) int {
	if needles == nil {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
}

// Index returns where the first needle stands in data, or -1. The nil Set gives 0.
func (needles Set) Index(data []byte) int {
	if needles == nil {
		return 0
	}
	first := nowhere
	for _, n := range needles {
		first = min(first, n.index(data, 0))
	}
	if first == nowhere {
		return -1
	}
	return first
}

// Lines yields the start and end of each line of data that holds a needle,
// or of every line if there are no needles.
func (needles Set) Lines(data []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		next := slices.Repeat([]int{-1}, len(needles))
		for start := 0; start < len(data); {
			hit := start
			if needles != nil {
				for i := range needles {
					if next[i] < start {
						next[i] = needles[i].index(data, start)
					}
				}
				if hit = slices.Min(next); hit == nowhere {
					return
				}
				start += bytes.LastIndexByte(data[start:hit], '\n') + 1
			}
			end := len(data)
			if i := bytes.IndexByte(data[hit:], '\n'); i >= 0 {
				end = hit + i + 1
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}
