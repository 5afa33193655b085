package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

// By is what a report's rows stand for.
type By string

// The ways to group.
const (
	ByDay     By = "day"
	ByModel   By = "model"
	BySession By = "session"
	ByProject By = "project"
)

// Groupings lists every By.
func Groupings() []By { return []By{ByDay, ByModel, BySession, ByProject} }

// noKey stands for a name that was not recorded, such as the session of a run that kept no log.
const noKey = "(none)"

// Report is what a period cost.
type Report struct {
	Since    string           `json:"since"`
	Until    string           `json:"until"`
	By       By               `json:"by"`
	Total    Figures          `json:"total"`
	Savings  Savings          `json:"savings"`
	Rows     []Row            `json:"rows"`     // days in order; anything else with the dearest first
	Unpriced []Row            `json:"unpriced"` // by model
	Unread   []billing.Damage `json:"unread"`

	PriceWarning string `json:"priceWarning,omitzero"` // why the costs may be wrong
}

// Row is one day, model, session or project.
type Row struct {
	Key   string `json:"key"`
	Title string `json:"title,omitzero"` // of a session
	Figures
}

// Figures sum requests.
type Figures struct {
	Requests     int         `json:"requests"`
	Usage        llm.Usage   `json:"usage"`
	Cost         *core.Money `json:"cost"`             // of the requests that can be priced; nil if none can
	Unpriced     int         `json:"unpricedRequests"` // in Usage but not in Cost
	UnknownUsage int         `json:"unknownUsage"`     // requests that are in neither
}

// Savings compare the cost with what it might have been.
type Savings struct {
	Cache   core.Money `json:"cache"`   // what the cache's hits would have added as misses
	OffPeak core.Money `json:"offPeak"` // what peak hours added
}

// Report groups and prices the history. Tokens are summed first, so the decimals are few.
func (h *History) Report(by By, currency core.Currency) Report {
	type bucket struct {
		key, model string
		tariff     billing.Tariff
	}
	buckets := map[bucket]*sum{}
	for c, counted := range h.cells {
		slot(buckets, bucket{cmp.Or(c.key(by), noKey), cmp.Or(c.model, noKey), c.tariff}).add(*counted)
	}

	zero := core.Money{Currency: currency}
	report := Report{Since: h.period.First.Format(time.DateOnly), Until: h.period.Last.Format(time.DateOnly), By: by, Savings: Savings{zero, zero}, Unread: h.unread}
	rows, unpriced, byTariff := map[string]*Figures{}, map[string]*Figures{}, map[billing.Tariff]*sum{}
	for b, counted := range buckets {
		if priced := slot(rows, b.key).add(*counted, b.tariff, currency); !priced && counted.requests > counted.unknown {
			slot(unpriced, b.model).add(*counted, b.tariff, currency)
		}
		slot(byTariff, b.tariff).add(*counted)
	}
	for tariff, counted := range byTariff {
		report.Total.add(*counted, tariff, currency)
		report.Savings.add(counted.usage, tariff)
		report.PriceWarning = max(report.PriceWarning, tariff.Warning()) // of the latest year
	}
	if report.Total.Requests == 0 {
		report.Total.Cost = &zero
	}
	report.Rows, report.Unpriced = h.ranked(rows, by), h.ranked(unpriced, ByModel)
	return report
}

func (c cell) key(by By) string {
	switch by {
	case ByDay:
		return c.day.Format(time.DateOnly)
	case ByModel:
		return c.model
	case BySession:
		return c.session
	default:
		return c.project
	}
}

func (f *Figures) add(counted sum, tariff billing.Tariff, currency core.Currency) (priced bool) {
	f.Requests, f.UnknownUsage, f.Usage = f.Requests+counted.requests, f.UnknownUsage+counted.unknown, f.Usage.Plus(counted.usage)
	cost, priced := tariff.Cost(counted.usage, currency)
	if known := counted.requests - counted.unknown; !priced {
		f.Unpriced += known
	} else if known > 0 {
		cost.Amount = cost.Amount.Add(f.Amount())
		f.Cost = &cost
	}
	return priced
}

func (s *Savings) add(used llm.Usage, tariff billing.Tariff) {
	price := func(tariff billing.Tariff, used llm.Usage) decimal.Decimal {
		cost, _ := tariff.Cost(used, s.Cache.Currency) // without a price, nothing is known to be saved
		return cost.Amount
	}
	paid := price(tariff, used)
	uncached := llm.Usage{InputTokens: billing.PromptTokens(used), OutputTokens: used.OutputTokens}
	s.Cache.Amount = s.Cache.Amount.Add(price(tariff, uncached).Sub(paid))
	s.OffPeak.Amount = s.OffPeak.Amount.Add(paid.Sub(price(tariff.OffPeak(), used)))
}

func (h *History) ranked(figures map[string]*Figures, by By) []Row {
	var rows []Row
	for _, key := range slices.Sorted(maps.Keys(figures)) {
		row := Row{Key: key, Figures: *figures[key]}
		if entry := h.titles[key]; by == BySession && entry != nil {
			row.Title = entry.Name(h.source.Secrets(entry.Header.Cwd))
		}
		rows = append(rows, row)
	}
	if by != ByDay {
		slices.SortStableFunc(rows, func(a, b Row) int { return b.Amount().Cmp(a.Amount()) })
	}
	return rows
}

// Amount is the part of the cost that is known.
func (f Figures) Amount() decimal.Decimal {
	if f.Cost == nil {
		return decimal.Zero
	}
	return f.Cost.Amount
}
