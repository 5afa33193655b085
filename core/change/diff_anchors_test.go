package change

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestALongReorderedTextKeepsItsLongestOrderedPart(t *testing.T) {
	var old []string
	for i := range 50_000 {
		old = append(old, strconv.Itoa(i))
	}
	reversed := slices.Clone(old)
	slices.Reverse(reversed)
	// The lines in order are the even ones, and one odd one between two of them.
	evensThenOdds := slices.Concat(everyOther(old), everyOther(reversed))
	for want, updated := range map[int][]string{1: reversed, 25_001: evensThenOdds, 49_000: slices.Concat(old[1000:], old[:1000])} {
		if kept := keptLines(t, old, updated); kept != want {
			t.Errorf("%d lines are kept, want %d", kept, want)
		}
	}
}

func TestOneMovedLineDoesNotOutweighRepeatedOnes(t *testing.T) {
	rows := slices.Repeat([]string{"0,0", "0,1"}, 2000)
	if kept := keptLines(t, append([]string{"total"}, rows...), append(slices.Clone(rows), "total")); kept != len(rows) {
		t.Errorf("%d lines are kept, want %d", kept, len(rows))
	}
}

func TestLongDiffsAreExactAmongRepeatedLines(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		old := make([]string, 2000)
		for i := range old {
			old[i] = strconv.Itoa(random.IntN(1 + int(seed*seed*10)))
		}
		updated := slices.Clone(old)
		for range 20 {
			i, j := random.IntN(len(old)), random.IntN(len(old))
			updated[i], updated[j] = updated[j], updated[i]
		}
		if kept := keptLines(t, old, updated); kept < len(old)*8/10 {
			t.Errorf("seed %d: only %d lines are kept", seed, kept)
		}
	}
}

func everyOther(lines []string) (picked []string) {
	for pair := range slices.Chunk(lines, 2) {
		picked = append(picked, pair[0])
	}
	return picked
}

// keptLines also checks that the replacements turn old into updated.
func keptLines(t *testing.T, old, updated []string) int {
	t.Helper()
	var rebuilt []string
	kept, at := len(old), 0
	for _, r := range replacements(old, updated) {
		rebuilt = append(append(rebuilt, old[at:r.oldFrom]...), updated[r.newFrom:r.newTo]...)
		kept, at = kept-(r.oldTo-r.oldFrom), r.oldTo
	}
	if !slices.Equal(append(rebuilt, old[at:]...), updated) {
		t.Error("the replacements do not give the new text")
	}
	return kept
}
