package billing

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"dshkit/core"
)

// AwaitOffPeak returns once model is at its off-peak price, and announces each wait.
func (b *Budget) AwaitOffPeak(ctx context.Context, model string, announce func(until time.Time)) error {
	prices := b.config.Prices
	if tariff, _ := prices.Tariff(model, b.config.Now()); tariff.period == nil || !tariff.period.peakFactor.GreaterThan(decimal.NewFromInt(1)) {
		return core.Errorf(core.Usage, "--off-peak does nothing for %q, which has no peak price", model).WithHint("drop --off-peak")
	}
	// Timers stand still while a machine is suspended, so only the clock says when the wait is over.
	glance := time.NewTicker(time.Second)
	defer glance.Stop()
	var announced time.Time
	for {
		switch tier := prices.Tier(b.config.Now()); {
		case !tier.Peak:
			return nil
		case tier.Until == nil:
			return core.Errorf(core.Usage, "--off-peak would wait for ever: the price file has no off-peak hours").WithHint("drop --off-peak")
		case !tier.Until.Equal(announced):
			announced = *tier.Until
			announce(announced)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-glance.C:
		}
	}
}
