package billing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"dshkit/core"
	"dshkit/core/llm"
)

// DefaultProvider is dsh's name for DeepSeek's own service.
const DefaultProvider = "deepseek-official"

// Request is one attempt to get a reply from a model, as a log or the ledger has it.
type Request struct {
	Time     time.Time // when it began
	Model    string
	Provider string
	Usage    *llm.Usage // nil if the record does not say
}

// PriceName is what a price file calls the model. Another provider's never takes DeepSeek's price unasked.
func (r Request) PriceName() string {
	if r.Provider == "" || r.Provider == DefaultProvider || r.Provider == "deepseek" {
		return r.Model
	}
	return r.Provider + "/" + r.Model
}

// Plausible reports whether one request can have used so much. A negative count, or
// one that overflows a sum, would hide what other requests cost.
func Plausible(u llm.Usage) bool {
	const most = 1 << 32
	return min(u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens) >= 0 &&
		max(u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens) <= most
}

// Pricing prices the requests of a session's log.
type Pricing struct {
	Prices   *Prices
	Replays  Replays
	Currency core.Currency
}

// Bill is what some requests cost.
type Bill struct {
	Cost         *core.Money `json:"cost"`                  // nil if a model has no price, or no paid request states its usage
	Unpriced     []string    `json:"unpriced,omitempty"`    // those models
	Unmetered    int         `json:"unmetered,omitzero"`    // paid requests that state no usage, and so are missing from Cost
	PriceWarning string      `json:"priceWarning,omitzero"` // why Cost may be wrong

	known  core.Money
	priced bool // known is the cost of at least one request
}

// Nothing is the Bill of no requests.
func (p Pricing) Nothing() Bill { return Bill{known: core.Money{Currency: p.Currency}}.Plus(Bill{}) }

// Bill prices a request at the time that it began. One that a cassette answered is free.
func (p Pricing) Bill(request Request) Bill {
	var bill Bill
	switch {
	case p.Replays.Answered(request):
	case request.Usage == nil:
		bill.Unmetered = 1
	default:
		tariff, _ := p.Prices.Tariff(request.PriceName(), request.Time)
		if bill.known, bill.priced = tariff.Cost(*request.Usage, p.Currency); bill.priced {
			bill.PriceWarning = tariff.Warning()
		} else {
			bill.Unpriced = []string{cmp.Or(request.PriceName(), "unknown")}
		}
	}
	return bill.Plus(Bill{known: core.Money{Currency: p.Currency}})
}

// Plus returns the sum of two bills in one currency.
func (b Bill) Plus(more Bill) Bill {
	for _, model := range more.Unpriced {
		if !slices.Contains(b.Unpriced, model) {
			b.Unpriced = append(slices.Clip(b.Unpriced), model)
		}
	}
	switch {
	case more.priced && b.priced:
		b.known.Amount = b.known.Amount.Add(more.known.Amount)
	case more.priced || b.known.Currency == "":
		b.known, b.priced = more.known, more.priced
	}
	b.Unmetered, b.PriceWarning, b.Cost = b.Unmetered+more.Unmetered, cmp.Or(b.PriceWarning, more.PriceWarning), nil
	if b.known.Currency != "" && len(b.Unpriced) == 0 && (b.priced || b.Unmetered == 0) {
		b.Cost = new(b.known)
	}
	return b
}

// Price is the cost with its currency, or why it is not known.
func (b Bill) Price() string {
	switch {
	case len(b.Unpriced) > 0:
		return "unknown (no price for " + strings.Join(b.Unpriced, ", ") + ")"
	case b.Cost == nil:
		return "unknown (the log states no usage)"
	case b.Unmetered > 0:
		return fmt.Sprintf("at least %s %s (no usage for %s)", b.Cost.Amount.RoundDown(4).StringFixed(4), b.Cost.Currency, core.Counted(b.Unmetered, "request"))
	}
	return Rounded(b.Cost.Amount) + " " + string(b.Cost.Currency)
}

// Rounded gives an amount to four places, and never shows a cost as zero.
func Rounded(amount decimal.Decimal) string {
	if text := amount.StringFixed(4); text != "0.0000" || !amount.IsPositive() {
		return text
	}
	return "<0.0001"
}
