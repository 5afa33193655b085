package usage

import (
	"iter"

	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/session"
)

// copies keeps a session that is recorded in several places from counting twice: a log may be
// copied to another project, or from our home to dsh's, and then go on in either place.
type copies map[string]*records // by session

type records struct {
	logs    int
	counted map[fingerprint]int
}

// A fingerprint has no time, on which a log and the ledger need not agree.
type fingerprint struct {
	model string
	usage llm.Usage
}

func fingerprintOf(request billing.Request) fingerprint {
	if request.Usage == nil {
		return fingerprint{model: request.Model}
	}
	return fingerprint{request.Model, *request.Usage}
}

func copiesAmong(entries []session.Entry) copies {
	c := make(copies, len(entries))
	for _, entry := range entries {
		slot(c, entry.Header.ID).logs++
	}
	return c
}

// note takes in a request that was counted from the ledger.
func (c copies) note(id string, request billing.Request) {
	if known := c[id]; known != nil {
		known.add(fingerprintOf(request))
	}
}

func (r *records) add(key fingerprint) {
	if r.counted == nil {
		r.counted = map[fingerprint]int{}
	}
	r.counted[key]++
}

// fresh returns those of a log's requests that no earlier record of its session holds.
func (c copies) fresh(entry session.Entry) iter.Seq[billing.Request] {
	known := c[entry.Header.ID]
	if known.logs == 1 && known.counted == nil {
		return entry.Requests.All()
	}
	return func(yield func(billing.Request) bool) {
		here := map[fingerprint]int{}
		for request := range entry.Requests.All() {
			key := fingerprintOf(request)
			if here[key]++; here[key] > known.counted[key] {
				if known.add(key); !yield(request) {
					return
				}
			}
		}
	}
}
