package exchange

import (
	"cmp"
	"slices"
)

// withoutRetried lists exchanges as they began, less each failure that was asked again.
func withoutRetried(all []*exchange) []*exchange {
	kept := slices.SortedFunc(slices.Values(all), func(a, b *exchange) int { return cmp.Compare(a.began, b.began) })
	last := map[digest]*exchange{}
	for _, x := range kept {
		if x.failed || last[x.whole.loose] != nil {
			last[x.whole.loose] = x
		}
	}
	return slices.DeleteFunc(kept, func(x *exchange) bool { return x.failed && last[x.whole.loose] != x })
}

// overlap reports whether the program had two requests open at once. If so,
// their order was chance, and must not show in the cassette.
func overlap(exchanges []*exchange) bool {
	var ended int64
	for _, x := range exchanges {
		if x.began < ended {
			return true
		}
		if !x.failed { // a program need not read a failure to its end
			ended = max(ended, x.ended)
		}
	}
	return false
}

// sortByContent takes exchanges as they began. It puts each conversation together,
// the longest first. Equal requests keep their order where one waited for another.
func sortByContent(exchanges []*exchange) {
	type wave struct{ began, ended int64 }
	weights, waves := map[digest]int{}, map[digest]wave{}
	for _, x := range exchanges {
		if weights[x.opening] += 2; x.tools {
			weights[x.opening]++
		}
		current := waves[x.whole.loose]
		if x.began > current.ended {
			current.began = x.began
		}
		current.ended = max(current.ended, x.ended)
		x.began, waves[x.whole.loose] = current.began, current
	}
	slices.SortStableFunc(exchanges, func(a, b *exchange) int {
		return cmp.Or(
			weights[b.opening]-weights[a.opening], cmp.Compare(a.opening, b.opening), cmp.Compare(a.length, b.length),
			cmp.Compare(a.whole.loose, b.whole.loose), cmp.Compare(a.began, b.began), cmp.Compare(a.whole.exact, b.whole.exact), cmp.Compare(a.answer, b.answer),
		)
	})
}
