package exchange

import (
	"cmp"
	"slices"
	"sort"
)

// queues hands out equal requests in recorded order. It is one sorted list, which takes
// a fifth of the memory of a map of queues: most requests equal no other.
type queues struct {
	all    []queued
	sorted bool
	passed map[digest]int // how many at the start of a queue are known to be used
}

type queued struct {
	id digest
	*stub
}

func (q *queues) add(id digest, s *stub) { q.all, q.sorted = append(q.all, queued{id, s}), false }

// of returns the queue of the requests with this digest.
func (q *queues) of(id digest) []queued {
	if !q.sorted {
		slices.SortFunc(q.all, func(a, b queued) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.step, b.step)) })
		q.sorted, q.passed = true, map[digest]int{}
	}
	start := sort.Search(len(q.all), func(i int) bool { return q.all[i].id >= id })
	end := sort.Search(len(q.all), func(i int) bool { return q.all[i].id > id })
	return q.all[start:end]
}

// first returns the stub whose turn it is, or nil.
func (q *queues) first(id digest) *stub {
	queue := q.of(id)
	for i := q.passed[id]; i < len(queue); i++ {
		if s := queue[i].stub; !s.used || s.failed && i == len(queue)-1 {
			if i > 0 {
				q.passed[id] = i
			}
			return s
		}
	}
	return nil
}
