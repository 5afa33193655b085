package change

import "slices"

// An anchor is the old and the new place of a line that each side has just once.
type anchor struct{ old, updated int }

// anchorsOf returns the most such lines that both sides have in the same order, as patience diff does.
func anchorsOf(a, b numbered) []anchor {
	candidates := uniqueLines(a, b)
	if len(candidates) < len(b.runes)/4 { // a few that moved would outweigh all the repeated lines
		return nil
	}
	// ends[n] is the candidate with the earliest old place that ends a chain of n+1.
	var ends []int
	previous := make([]int, len(candidates))
	for i, candidate := range candidates {
		length, _ := slices.BinarySearchFunc(ends, candidate.old, func(end, old int) int { return candidates[end].old - old })
		if length > 0 {
			previous[i] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, i)
		}
		ends[length] = i
	}
	chain := make([]anchor, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		if chain[n] = candidates[ends[n]]; n > 0 {
			ends[n-1] = previous[ends[n]]
		}
	}
	return chain
}

// uniqueLines is in the order of b.
func uniqueLines(a, b numbered) (unique []anchor) {
	type tally struct{ inA, inB, old int32 }
	tallies := make([]tally, slices.Max(a.runes)-firstRune+1)
	for i, r := range a.runes {
		tallies[r-firstRune].inA++
		tallies[r-firstRune].old = a.lines[i]
	}
	for _, r := range b.runes {
		tallies[r-firstRune].inB++
	}
	for j, r := range b.runes {
		if t := tallies[r-firstRune]; t.inA == 1 && t.inB == 1 {
			unique = append(unique, anchor{int(t.old), int(b.lines[j])})
		}
	}
	return unique
}
