package commands

import (
	"cmp"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/billing/usage"
)

const maxUsageDays = 36500

func usageCommand() *command {
	return &command{
		name:    "usage",
		summary: "Print what dsh and dshkit have spent",
		description: `Reads dsh's logs and dshkit's ledger, offline, and prices each request at its own time.
			Days are those of your time zone. A model with no price is listed, never guessed.

			With --max, spending more is over_budget (exit 1). So is not being able to tell.`,
		examples: []string{
			`dshkit usage`,
			`dshkit usage --days 7 --by project`,
			`dshkit usage --days 1 --max 20CNY && dshkit run "update the changelog"`,
			`dshkit usage --html usage.html`,
		},
		flags: []cli.Flag{
			&cli.IntFlag{Name: "days", Usage: "cover the last `N` days, today included", Value: 30},
			&cli.StringFlag{Name: "since", Usage: "begin with `DATE`, such as 2027-01-31"},
			&cli.StringFlag{Name: "until", Usage: "end with `DATE`"},
			oneOf(cli.StringFlag{Name: "by", Usage: "group by `WHAT`: day, model, session or project", Value: string(usage.ByDay)}, usage.Groupings()...),
			&cli.StringFlag{Name: "max", Usage: "fail if more than `AMOUNT` is spent, such as 20CNY"},
			&cli.StringFlag{Name: "html", Usage: "also write a page with charts to `FILE`"},
		},
		settings: []string{"currency", "prices"},
		run:      showUsage,
	}
}

type usagePlan struct {
	source   usage.Source
	period   usage.Period
	by       usage.By
	currency core.Currency
	limit    *core.Money
	html     string
}

func showUsage(in *invocation) (report, error) {
	plan, err := planUsage(in)
	if err != nil {
		return nil, err
	}
	history, err := usage.Load(in.ctx, plan.source, plan.period)
	if err != nil {
		return nil, err
	}
	found := usageReport{history.Report(plan.by, plan.currency)}
	warnOfPrices(in, found.PriceWarning)
	for _, damage := range found.Unread {
		in.warn("not all of %s could be read: %s", core.OneLine(damage.Path), damage.Reason)
	}
	if plan.html != "" {
		err = plan.writePage(in, history)
	}
	if err == nil && plan.limit != nil {
		err = history.AtMost(*plan.limit)
	}
	return found, err
}

func planUsage(in *invocation) (usagePlan, error) {
	limit, badAmount := in.money("max")
	period, badPeriod := usagePeriod(in)
	settings, err := in.settings()
	plan := usagePlan{period: period, by: usage.By(in.flags.String("by")), currency: settings.Currency, limit: limit, html: in.path(in.flags.String("html"))}
	if err = cmp.Or(badAmount, badPeriod, err); err != nil {
		return plan, err
	}
	prices, err := billing.LoadPrices(settings.Prices)
	plan.source = usage.Source{
		Homes: homesOf(settings), Prices: prices, Now: in.env.Now(),
		Secrets:   secretsByProject(in, settings),
		OwnTitles: plan.by == usage.BySession || plan.html != "",
	}
	if err == nil && plan.html != "" {
		_, err = in.outputPath(in.flags.String("html"))
	}
	return plan, err
}

func usagePeriod(in *invocation) (usage.Period, error) {
	zone, err := in.zone()
	days := in.flags.Int("days")
	switch {
	case err != nil:
		return usage.Period{}, err
	case days < 1 || days > maxUsageDays:
		return usage.Period{}, in.command.usageError("--days must be from 1 to %d", maxUsageDays)
	case in.flags.IsSet("days") && (in.flags.IsSet("since") || in.flags.IsSet("until")):
		return usage.Period{}, in.command.usageError("--days cannot go with --since or --until")
	}
	readDate := func(flag string, into *time.Time) (err error) {
		if !in.flags.IsSet(flag) {
			return nil
		}
		if *into, err = time.Parse(time.DateOnly, in.flags.String(flag)); err != nil {
			return in.command.usageError("--%s must be a date such as 2027-01-31, not %q", flag, in.flags.String(flag))
		}
		return nil
	}
	period := usage.Ending(in.env.Now().In(zone), days)
	err = readDate("until", &period.Last)
	period = period.Final(days)
	if err = cmp.Or(err, readDate("since", &period.First)); err == nil && period.First.After(period.Last) {
		err = in.command.usageError("--since is after the last day, %s", period.Last.Format(time.DateOnly))
	}
	return period, err
}

func (p usagePlan) writePage(in *invocation, history *usage.History) (err error) {
	recent := history
	if charted := p.period.Final(usage.ChartDays); charted != p.period {
		if recent, err = usage.Load(in.ctx, p.source, charted); err != nil {
			return err
		}
	}
	return core.WriteOutput(p.html, func(w io.Writer) error { return history.WritePage(w, recent, p.by, p.currency) })
}

// money reads a flag that holds an amount. It is nil if the flag was not given.
func (in *invocation) money(flag string) (*core.Money, error) {
	if !in.flags.IsSet(flag) {
		return nil, nil
	}
	amount, err := core.ParseMoney(in.flags.String(flag))
	return &amount, err
}
