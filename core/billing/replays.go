package billing

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"dshkit/core/llm"
)

// ReplayProvider is who answered, in the log of a run that dshkit replayed.
const ReplayProvider = "dshkit-replay"

// A replay is a time in which a cassette answered a program. dsh logs such replies as if it had paid for them.
type replay struct {
	Start    time.Time   `json:"start"`
	End      time.Time   `json:"end"`
	Reported []llm.Usage `json:"reported"`
}

func (r replay) valid() bool { return !r.Start.IsZero() }

func replaysIn(home string) ledger { return ledger{filepath.Join(home, "replays")} }

// NoteReplay records that from start to end, replies which reported these usages were free.
func NoteReplay(home string, start, end time.Time, reported []llm.Usage) error {
	if len(reported) == 0 {
		return nil
	}
	return replaysIn(home).append(start, replay{start.UTC().Truncate(time.Millisecond), end.UTC(), reported})
}

// Replays tells replayed requests from paid ones.
type Replays struct{ during map[llm.Usage][]replay }

// ReadReplays reads what NoteReplay wrote, as ReadLedger reads payments.
func ReadReplays(ctx context.Context, home string, since, until time.Time) (Replays, []Damage, error) {
	during := map[llm.Usage][]replay{}
	damage, err := readMonths(ctx, replaysIn(home).dir, since, until, func(r replay) {
		for _, usage := range r.Reported {
			during[usage] = append(during[usage], r)
		}
	})
	return Replays{during}, damage, err
}

// Answered reports whether a cassette answered the request, be it for dshkit or for dsh.
func (r Replays) Answered(request Request) bool {
	covers := func(r replay) bool { return !request.Time.Before(r.Start) && !request.Time.After(r.End) }
	return request.Provider == ReplayProvider || len(r.during) > 0 && request.Usage != nil && slices.ContainsFunc(r.during[*request.Usage], covers)
}
