package inspect

import (
	"crypto/sha256"
	"fmt"

	"dshkit/core/change"
)

// A pair is one thing in both recordings. It is nil on the side that lacks it.
type pair struct{ a, b *part }

// The keys by which parts are paired, the surest first.
func byContent(p *part) string { return p.digest() }
func byTitle(p *part) string   { return p.kind + "\x00" + p.title }
func bySort(p *part) string    { return p.kind + "\x00" + p.sort }

// align pairs the parts that agree in the first key, in order, and those between them by the other keys.
func align(a, b []*part, keys ...func(*part) string) (pairs []pair) {
	if len(keys) == 0 || len(a) == 0 || len(b) == 0 {
		for _, removed := range a {
			pairs = append(pairs, pair{a: removed})
		}
		for _, added := range b {
			pairs = append(pairs, pair{b: added})
		}
		return pairs
	}
	i, j := 0, 0
	for _, at := range inCommon(keyLines(a, keys[0]), keyLines(b, keys[0]), len(a)) {
		pairs = append(append(pairs, align(a[i:at[0]], b[j:at[1]], keys[1:]...)...), pair{a[at[0]], b[at[1]]})
		i, j = at[0]+1, at[1]+1
	}
	return append(pairs, align(a[i:], b[j:], keys[1:]...)...)
}

func keyLines(parts []*part, key func(*part) string) (lines []byte) {
	for _, p := range parts {
		lines = fmt.Appendf(lines, "%x\n", sha256.Sum256([]byte(key(p))))
	}
	return lines
}

// inCommon returns the positions of the lines that a diff keeps. There are count lines in a.
func inCommon(a, b []byte, count int) (kept [][2]int) {
	i, j := 0, 0
	keepUntil := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			kept = append(kept, [2]int{i, j})
		}
	}
	for _, hunk := range change.Diff(a, b) {
		keepUntil(hunk.OldStart - 1)
		for _, line := range hunk.Lines {
			switch line[0] {
			case '-':
				i++
			case '+':
				j++
			default:
				keepUntil(i + 1)
			}
		}
	}
	keepUntil(count)
	return kept
}
