package billing

import (
	"time"

	"dshkit/core"
	"dshkit/core/llm"
)

// DefaultProvider is dsh's name for DeepSeek's own service.
const DefaultProvider = "deepseek-official"

// PriceName is what a price file calls a logged model. Another provider's never takes DeepSeek's price unasked.
func PriceName(provider, model string) string {
	if provider == "" || provider == DefaultProvider || provider == "deepseek" {
		return model
	}
	return provider + "/" + model
}

// Pricing prices the requests of a session's log.
type Pricing struct {
	Prices   *Prices
	Replays  Replays
	Currency core.Currency
}

// Free reports whether a cassette answered the request, be it for dshkit or for dsh.
func (p Pricing) Free(provider string, at time.Time, usage *llm.Usage) bool {
	return provider == ReplayProvider || p.Replays.Answered(at, usage)
}

// Cost is that of a paid request, if it can be known.
func (p Pricing) Cost(provider, model string, at time.Time, usage llm.Usage) (cost core.Money, known bool) {
	cost, known = p.Prices.Cost(PriceName(provider, model), usage, at, p.Currency)
	return cost, known && Plausible(usage)
}
