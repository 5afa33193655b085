package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

func balanceCommand() *command {
	return &command{
		name:    "balance",
		summary: "Print the account's balance and the price tier",
		description: `Each currency is shown as the server gives it; none is added to another or converted.
			With --min, a balance that is too low is low_balance (exit 1).`,
		examples: []string{
			`dshkit balance`,
			`dshkit balance --min 10CNY --quiet || echo "top up"`,
			`dshkit balance --jq .tier.peak`,
		},
		flags:    []cli.Flag{&cli.StringFlag{Name: "min", Usage: "fail if less than `AMOUNT` is left, such as 10CNY"}},
		settings: []string{"base-url", "timeout", "idle-timeout", "prices"},
		run:      showBalance,
	}
}

type balanceReport struct {
	billing.Balance
	Tier         billing.Tier `json:"tier"`
	PriceWarning string       `json:"priceWarning,omitzero"` // why Tier may be wrong
	now          time.Time
}

func showBalance(in *invocation) (report, error) {
	least, badAmount := in.money("min")
	zone, badZone := in.zone()
	settings, err := in.settings()
	if err = cmp.Or(badAmount, badZone, err); err != nil {
		return nil, err
	}
	prices, err := billing.LoadPrices(settings.Prices)
	if err != nil {
		return nil, err
	}
	balance, err := fetchBalance(in, settings)
	if err != nil {
		return nil, err
	}
	now := in.env.Now().In(zone)
	tier := prices.Tier(now)
	warning := cmp.Or(prices.Warning(now), prices.Warning(*cmp.Or(tier.Until, &now)))
	warnOfPrices(in, warning)
	if least != nil {
		err = balance.AtLeast(*least)
	}
	return balanceReport{balance, tier, warning, now}, err
}

func fetchBalance(in *invocation, settings core.Settings) (billing.Balance, error) {
	key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome)
	if err != nil {
		return billing.Balance{}, err
	}
	timedOut := core.Errorf(core.Timeout, "no balance came within %s", settings.Timeout).WithHint("try again later, or raise --timeout")
	ctx, cancel := context.WithTimeoutCause(in.ctx, settings.Timeout, timedOut)
	defer cancel()
	endpoint := llm.Endpoint{BaseURL: settings.BaseURL, Key: key.Value, IdleTimeout: settings.IdleTimeout}
	return billing.FetchBalance(ctx, endpoint, func(retry llm.Retry) {
		in.warn("%s; retry %d of %d in %s", retry.Err, retry.Number, retry.Max, retry.Delay.Round(100*time.Millisecond))
	})
}

func (b balanceReport) writeText(out *stream) {
	for _, credit := range b.Credits {
		parts := fmt.Sprintf("%s granted, %s topped up", credit.Granted, credit.ToppedUp)
		out.printf("%s %10s  %s\n", credit.Currency, paint(credit.Total, color.Bold), paint(parts, color.Faint))
	}
	if len(b.Credits) == 0 {
		out.printf("The server listed no balance.\n")
	}
	if !b.Available {
		out.printf("%s\n", paint("The balance is too low for requests.", color.FgRed))
	}
	tier := paint("Off-peak", color.FgGreen)
	if b.Tier.Peak {
		tier = paint("Peak", color.FgYellow)
	}
	out.printf("%s prices", tier)
	if until := b.Tier.Until; until != nil {
		out.printf(" until %s, in %s", until.Format("Mon 2006-01-02 15:04 MST"), countdown(until.Sub(b.now)))
	}
	out.printf(".\n")
}

// countdown gives "2d 3h 5m".
func countdown(left time.Duration) string {
	minutes := int((left + time.Minute - 1) / time.Minute)
	text := fmt.Sprintf("%dd %dh %dm", minutes/(24*60), minutes/60%24, minutes%60)
	return strings.TrimPrefix(strings.TrimPrefix(text, "0d "), "0h ")
}
