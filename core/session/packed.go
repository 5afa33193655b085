package session

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"dshkit/core/billing"
	"dshkit/core/llm"
)

// Requests is a list of requests, packed into about 12 bytes each. Its fields are exported for the cache alone.
type Requests struct {
	Count   int
	Latest  int64 // the time of the last one
	Authors []author
	Varints []byte // for each: the time since the one before, its author, 1 if it has a usage, and then the four counts
}

func (r *Requests) add(request billing.Request) {
	put := func(numbers ...int64) {
		for _, n := range numbers {
			r.Varints = binary.AppendVarint(r.Varints, n)
		}
	}
	if by := (author{request.Provider, request.Model}); len(r.Authors) == 0 || by != r.Authors[len(r.Authors)-1] {
		r.Authors = append(r.Authors, by)
	}
	put(request.Time.UnixMilli()-r.Latest, int64(len(r.Authors)-1))
	r.Count, r.Latest = r.Count+1, request.Time.UnixMilli()
	if u := request.Usage; u != nil {
		put(1, u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens)
	} else {
		put(0)
	}
}

// Models lists those that were asked, each once.
func (r Requests) Models() (models []string) {
	for _, by := range r.Authors {
		if by.Model != "" && !slices.Contains(models, by.Model) {
			models = append(models, by.Model)
		}
	}
	return models
}

// All unpacks the requests one at a time, in the order of the log.
func (r Requests) All() iter.Seq[billing.Request] {
	return func(yield func(billing.Request) bool) {
		rest, began := r.Varints, int64(0)
		next := func() int64 {
			n, size := binary.Varint(rest)
			rest = rest[size:]
			return n
		}
		for range r.Count {
			began += next()
			by := r.Authors[next()]
			request := billing.Request{Time: time.UnixMilli(began), Model: by.Model, Provider: by.Provider}
			if next() == 1 {
				request.Usage = &llm.Usage{InputTokens: next(), CacheReadTokens: next(), CacheWriteTokens: next(), OutputTokens: next()}
			}
			if !yield(request) {
				return
			}
		}
	}
}
