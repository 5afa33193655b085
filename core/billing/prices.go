// Package billing prices requests and keeps the ledger of what was paid. Start with prices.go for the
// dated price table, budget.go for metering a live run, and bill.go for pricing a logged one.
package billing

import (
	_ "embed" // for the price table
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"dshkit/core"
	"dshkit/core/llm"
)

const (
	maxPriceFileBytes = 1 << 20
	beijingOffset     = 8 * time.Hour
	priceFileHint     = "docs/costs.md shows the form of a price file"
)

//go:embed prices.yaml
var builtInYAML string

var builtIn = sync.OnceValue(func() *table {
	t := &table{models: map[string][]period{}, holidays: map[int][]dateRange{}}
	if err := t.apply(builtInYAML); err != nil {
		panic("prices.yaml: " + err.Error())
	}
	return t
})

// Prices says what each model cost at each time. Nil stands for the built-in table.
type Prices struct {
	overridden *table
}

type table struct {
	models          map[string][]period // oldest first
	holidays        map[int][]dateRange // by year
	peakHours       []hourRange
	weekendsOffFrom time.Time
}

// period is a model's price from one instant until the next period's.
type period struct {
	from       time.Time
	rates      map[core.Currency]rate
	peakFactor decimal.Decimal
	sameAs     string // another model, whose prices hold instead
	line       int
}

// rate is the off-peak price of a million tokens.
type rate struct{ hit, miss, write, output decimal.Decimal }

type (
	hourRange struct{ start, end int }  // end is left out
	dateRange struct{ first, last int } // days of the year, both included
)

// LoadPrices returns the built-in prices, changed by overrideFile unless that is "".
func LoadPrices(overrideFile string) (*Prices, error) {
	if overrideFile == "" {
		return &Prices{}, nil
	}
	data, err := core.ReadNamed(overrideFile, maxPriceFileBytes)
	if core.HasCode(err, core.TooLarge) {
		return nil, err
	} else if err != nil {
		return nil, core.Errorf(core.BadConfig, "cannot read the price file: %w", err).WithHint("correct its path in the settings")
	}
	t := *builtIn()
	t.models, t.holidays = maps.Clone(t.models), maps.Clone(t.holidays)
	if err := t.apply(core.DecodeText(data)); errors.Is(err, errTooManyValues) {
		return nil, core.Errorf(core.TooLarge, "%s: %w", overrideFile, err).WithHint(priceFileHint)
	} else if err != nil {
		return nil, core.Errorf(core.BadConfig, "%s: %w", overrideFile, err).WithHint(priceFileHint)
	}
	return &Prices{&t}, nil
}

func (p *Prices) table() *table {
	if p == nil || p.overridden == nil {
		return builtIn()
	}
	return p.overridden
}

// Cost prices a request that began at the given time. It reports false if
// a model of exactly this name had no price in currency then.
func (p *Prices) Cost(model string, usage llm.Usage, at time.Time, currency core.Currency) (core.Money, bool) {
	tariff, _ := p.Tariff(model, at)
	return tariff.Cost(usage, currency)
}

// Tariff is the price of a model at some time. Requests with equal tariffs can be summed, and priced once.
type Tariff struct {
	period *period // nil: no price
	peak   bool
	doubt  int // a year for which the table has no holidays, or 0
}

// Tariff returns what a request to model cost at the given time, and a later time before which that does not change.
func (p *Prices) Tariff(model string, at time.Time) (tariff Tariff, holdsUntil time.Time) {
	t := p.table()
	period, holdsUntil := t.periodOf(model, at, nextHour(at))
	return Tariff{period, t.isPeak(at), t.unlistedYear(at)}, holdsUntil
}

// Warning says why the price may be wrong, or is "".
func (t Tariff) Warning() string {
	if t.period == nil {
		return ""
	}
	return warningFor(t.doubt)
}

// OffPeak is the same price outside peak hours.
func (t Tariff) OffPeak() Tariff { return Tariff{period: t.period} }

// Cost reports false if there is no price in currency.
func (t Tariff) Cost(usage llm.Usage, currency core.Currency) (core.Money, bool) {
	if t.period == nil {
		return core.Money{}, false
	}
	rate, listed := t.period.rates[currency]
	if !listed {
		return core.Money{}, false
	}
	amount := decimal.Sum(
		rate.hit.Mul(decimal.NewFromInt(usage.CacheReadTokens)),
		rate.miss.Mul(decimal.NewFromInt(usage.InputTokens)),
		rate.write.Mul(decimal.NewFromInt(usage.CacheWriteTokens)),
		rate.output.Mul(decimal.NewFromInt(usage.OutputTokens)),
	).Shift(-6)
	if t.peak {
		amount = amount.Mul(t.period.peakFactor)
	}
	return core.Money{Amount: amount, Currency: currency}, true
}

// periodOf follows sameAs, which apply has checked for circles. It brings until forward to the start of the next period.
func (t *table) periodOf(model string, at, until time.Time) (*period, time.Time) {
	periods := t.models[model]
	for i := len(periods) - 1; i >= 0; i-- {
		switch p := &periods[i]; {
		case !at.Before(p.from) && p.sameAs != "":
			return t.periodOf(p.sameAs, at, until)
		case !at.Before(p.from):
			return p, until
		case p.from.Before(until):
			until = p.from
		}
	}
	return nil, until
}

// Tier says whether peak prices hold, and until when.
type Tier struct {
	Peak  bool       `json:"peak"`
	Until *time.Time `json:"until"` // nil if nothing changes within a year
}

// Tier returns the tier at the given time, with Until in that time's zone.
func (p *Prices) Tier(at time.Time) Tier {
	t := p.table()
	tier := Tier{Peak: t.isPeak(at)}
	for hour, end := nextHour(at), at.AddDate(1, 0, 0); hour.Before(end); hour = nextHour(hour) {
		if t.isPeak(hour) != tier.Peak {
			tier.Until = &hour
			break
		}
	}
	return tier
}

// nextHour is when Beijing's clock next strikes.
func nextHour(at time.Time) time.Time { return at.Truncate(time.Hour).Add(time.Hour) }

// Warning says why prices at the given time may be wrong, or is "".
func (p *Prices) Warning(at time.Time) string { return warningFor(p.table().unlistedYear(at)) }

func warningFor(unlistedYear int) string {
	if unlistedYear == 0 {
		return ""
	}
	return fmt.Sprintf("the price table has no holidays for %d, so costs may be too high or out of date: upgrade dshkit, or add the year to a price file", unlistedYear)
}

// beijing reads as the clock does in China, which keeps no summer time.
func beijing(at time.Time) time.Time { return at.UTC().Add(beijingOffset) }

func (t *table) isPeak(at time.Time) bool {
	local := beijing(at)
	day, hour := local.YearDay(), local.Hour()
	weekend := local.Weekday() == time.Saturday || local.Weekday() == time.Sunday
	holiday := slices.ContainsFunc(t.holidays[local.Year()], func(r dateRange) bool { return r.first <= day && day <= r.last })
	if holiday || weekend && !at.Before(t.weekendsOffFrom) {
		return false
	}
	return slices.ContainsFunc(t.peakHours, func(r hourRange) bool { return r.start <= hour && hour < r.end })
}

// unlistedYear is the year of at in Beijing if that comes after the first with peak hours and has no holidays listed, or else 0.
func (t *table) unlistedYear(at time.Time) int {
	const firstPeakYear = 2026
	year := beijing(at).Year()
	if _, listed := t.holidays[year]; listed || year < firstPeakYear || len(t.peakHours) == 0 {
		return 0
	}
	return year
}
