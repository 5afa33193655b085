package change

import (
	"slices"
	"strings"
)

// stretch is a hunk as something to do: at a line, counted from 0, put some lines in place of others.
type stretch struct {
	at       int
	from, to []string
}

// stretches turns hunks into what takes the old content to the new, or the reverse.
func stretches(hunks []NamedHunk, reverse bool) []stretch {
	all := make([]stretch, len(hunks))
	for i, hunk := range hunks {
		old, updated := hunk.side('-'), hunk.side('+')
		if all[i] = (stretch{hunk.OldStart - min(hunk.OldLines, 1), old, updated}); reverse {
			all[i] = stretch{hunk.NewStart - min(hunk.NewLines, 1), updated, old}
		}
	}
	return all
}

// side gives the context and the lines with one mark, as they stand in the file.
func (h Hunk) side(mark byte) []string {
	var lines []string
	for i, line := range h.Lines {
		if line[0] != ' ' && line[0] != mark {
			continue
		}
		if i+1 == len(h.Lines) || h.Lines[i+1] != noNewline {
			line += "\n"
		}
		lines = append(lines, line[1:])
	}
	return lines
}

// splice carries out stretches that are in order and known to fit.
func splice(content []byte, all []stretch) []byte {
	lines := splitLines(content)
	var spliced []string
	used := 0
	for _, s := range all {
		spliced = append(append(spliced, lines[used:s.at]...), s.to...)
		used = s.at + len(s.from)
	}
	return []byte(strings.Join(append(spliced, lines[used:]...), ""))
}

// relocate finds stretches of base again in current, which has moved on. Each
// must be there whole, and beyond doubt: a twin elsewhere could be taken for it.
func relocate(all []stretch, base, current []byte) ([]stretch, bool) {
	old, now := splitLines(base), splitLines(current)
	since := replacements(old, now)
	moved := slices.Clone(all)
	for i, s := range all {
		end := s.at + len(s.from)
		for _, r := range since {
			if r.oldTo <= s.at {
				moved[i].at = s.at + r.newTo - r.oldTo
			} else if r.oldFrom < end {
				return nil, false
			}
		}
		if len(since) == 0 {
			continue
		}
		// Where the text has twins, they must all be there still, and this one have the same rank among them.
		before, after := occurrences(old, s.from), occurrences(now, s.from)
		if len(before) != len(after) || slices.Index(before, s.at) != slices.Index(after, moved[i].at) {
			return nil, false
		}
		unended := len(s.to) > 0 && !strings.HasSuffix(s.to[len(s.to)-1], "\n")
		if len(s.from) == 0 || unended && moved[i].at+len(s.from) < len(now) {
			return nil, false
		}
	}
	return moved, true
}

func occurrences(lines, run []string) (at []int) {
	for i := 0; i+len(run) <= len(lines); i++ {
		if slices.Equal(lines[i:i+len(run)], run) {
			at = append(at, i)
		}
	}
	return at
}
