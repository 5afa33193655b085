package cassette

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"dshkit/core"
)

// Shard is one of Count parts of a suite, from 1. The zero Shard is all of it.
type Shard struct{ Index, Count int }

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(before)
	count, countErr := strconv.Atoi(after)
	if indexErr != nil || countErr != nil || index < 1 || index > count {
		return Shard{}, core.Errorf(core.Usage, "--shard must be I/N, with I from 1 to N, not %q", text).WithHint("the first of four is 1/4")
	}
	return Shard{index, count}, nil
}

// Takes says which pieces of work, of these sizes, fall to this shard. The largest goes
// first, each to the shard that has least, so every checkout of a commit deals them alike.
func (s Shard) Takes(sizes []int) []bool {
	largestFirst := make([]int, len(sizes))
	for i := range largestFirst {
		largestFirst[i] = i
	}
	slices.SortStableFunc(largestFirst, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	loads, own := make([]int, min(max(s.Count, 1), len(sizes))), make([]bool, len(sizes))
	for _, piece := range largestFirst {
		lightest := slices.Index(loads, slices.Min(loads))
		loads[lightest] += sizes[piece]
		own[piece] = lightest+1 == max(s.Index, 1)
	}
	return own
}

// of returns this shard's part of the sorted paths.
func (s Shard) of(paths []string) (own []string) {
	if s.Count <= 1 {
		return paths
	}
	sizes := make([]int, len(paths))
	for i, path := range paths {
		sizes[i] = workIn(path)
	}
	for i, taken := range s.Takes(sizes) {
		if taken {
			own = append(own, paths[i])
		}
	}
	return own
}

// workIn is the size of a cassette's entries without their line ends, which git may
// have changed. One that will be skipped, or fail at once, is next to no work.
func workIn(path string) int {
	size := 1
	header, err := Scan(path, func(line Line) error {
		size += len(bytes.TrimSpace(line.Data))
		return nil
	})
	if err != nil || len(header.Command) > 0 || header.Partial {
		return 1
	}
	return size
}
