package usage

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/session"
)

// stillWriting is how long after its last change a log may end in mid-frame without being damaged.
const stillWriting = 5 * time.Minute

// Source says where spending is recorded and how to price it.
type Source struct {
	Homes   session.Homes
	Prices  *billing.Prices
	Now     time.Time
	Secrets func(project string) *redact.Redactor // a title may quote a prompt

	OwnTitles bool // also read dshkit's logs, which add nothing but their titles
}

// History is the requests of a period, summed as far as every report allows.
type History struct {
	source    Source
	period    Period
	cells     map[cell]*sum
	titles    map[string]*session.Entry // by session
	unread    []billing.Damage
	unmetered int // whole replies in the ledger whose usage is unknown
}

type payer struct{ session, project string }

// A cell holds requests that no report tells apart.
type cell struct {
	payer
	model  string // as prices name it
	day    time.Time
	tariff billing.Tariff
}

type sum struct {
	requests, unknown int
	usage             llm.Usage
}

func (s *sum) add(other sum) {
	s.requests, s.unknown, s.usage = s.requests+other.requests, s.unknown+other.unknown, s.usage.Plus(other.usage)
}

// Load reads a period's requests: dsh's from its logs, and dshkit's from the ledger, which outlives them.
func Load(ctx context.Context, source Source, period Period) (*History, error) {
	h := &History{source: source, period: period, cells: map[cell]*sum{}, titles: map[string]*session.Entry{}}
	entries, skipped, err := source.Homes.Catalog(ctx, session.Scope{Source: session.FromDsh})
	if err != nil {
		return nil, err
	}
	h.noteDamage(entries, skipped)

	seen, meter := copiesAmong(entries), meter{History: h}
	since, until := period.around()
	damage, err := billing.ReadLedger(ctx, source.Homes.Own, since, until, func(paid billing.Payment) {
		by, request := payer{project: paid.Project}, billing.Request{Time: paid.Time, Model: paid.Model, Usage: paid.Usage}
		if paid.Session != nil {
			by.session = *paid.Session
		}
		seen.note(by.session, request)
		meter.count(by, request)
		if paid.Usage == nil && period.has(period.dayOf(paid.Time)) {
			h.unmetered++
		}
	})
	if err != nil {
		return nil, err
	}
	h.unread = append(h.unread, damage...)

	meter.replays, damage, err = billing.ReadReplays(ctx, source.Homes.Own, since, until)
	h.unread = append(h.unread, damage...)
	for _, entry := range entries {
		for request := range seen.fresh(entry) {
			meter.count(payer{entry.Header.ID, entry.Header.Cwd}, request)
		}
	}
	if h.noteTitles(entries); err == nil && source.OwnTitles {
		entries, _, err = source.Homes.Catalog(ctx, session.Scope{Source: session.FromDshkit})
		h.noteTitles(entries)
	}
	return h, err
}

func (h *History) noteTitles(entries []session.Entry) {
	for i, entry := range entries {
		if h.titles[entry.Header.ID] == nil && entry.Name(nil) != "" {
			h.titles[entry.Header.ID] = &entries[i]
		}
	}
}

// noteDamage names the logs that may hold more of the period's requests than could be read.
func (h *History) noteDamage(entries []session.Entry, skipped []session.Skipped) {
	stale := func(written time.Time) bool { return h.period.dayOf(written).Before(h.period.First) }
	for _, log := range skipped {
		if !strings.HasPrefix(log.Path, filepath.Clean(h.source.Homes.Dsh)+string(filepath.Separator)) {
			continue // the user's notes, which hold no requests
		}
		if info, err := os.Stat(log.Path); err != nil || info.IsDir() || !stale(info.ModTime()) {
			h.unread = append(h.unread, billing.Damage(log))
		}
	}
	for _, entry := range entries {
		live := h.source.Now.Sub(entry.Written) < stillWriting
		at := slices.IndexFunc(entry.Problems, func(p session.Problem) bool { return !p.Torn || !live })
		if at >= 0 && !stale(entry.Written) && !h.period.dayOf(time.UnixMilli(entry.Header.CreatedAt)).After(h.period.Last) {
			h.unread = append(h.unread, billing.Damage{Path: entry.Path, Reason: entry.Problems[at].String()})
		}
	}
}

func slot[K comparable, V any](in map[K]*V, key K) *V {
	value := in[key]
	if value == nil {
		value = new(V)
		in[key] = value
	}
	return value
}

// AtMost fails unless the period is known to have cost no more than limit, in the limit's currency.
func (h *History) AtMost(limit core.Money) error {
	report := h.Report(ByModel, limit.Currency)
	unsure := func(cause string) *core.Error {
		return core.Errorf(core.OverBudget, "the budget of %s may be passed: %s", limit, cause)
	}
	switch spent := report.Total.Cost; {
	case spent != nil && spent.Amount.GreaterThan(limit.Amount):
		return core.Errorf(core.OverBudget, "%s is spent, which is over the budget of %s", spent, limit).WithHint("see where it went with --by project or --by session")
	case len(report.Unpriced) > 0:
		return unsure(report.Unpriced[0].Key + " has no price in " + string(limit.Currency)).WithHint("give it a price in a price file (docs/costs.md); 0 is a price")
	case h.unmetered > 0:
		return unsure("the server did not report the usage of " + core.Counted(h.unmetered, "answered request")).WithHint("use an endpoint that reports usage")
	case len(h.unread) > 0:
		return unsure("not all of " + h.unread[0].Path + " could be read").WithHint("mend a log with `dshkit session repair --in-place`, or remove a ledger's damaged line")
	}
	return nil
}
