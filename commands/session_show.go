package commands

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/session"
)

func sessionShowCommand() *command {
	return &command{
		name:     "show",
		operands: "SESSION",
		summary:  "Print a session's counts, tokens, cost and subagents",
		description: `The figures are the session's own: they leave out what it inherited and what its subagents did.
			If part of the log cannot be read, "complete" is false and "problems" says what and where.`,
		examples: []string{`dshkit session show last`, `dshkit session show 4c41 --jq .usage`},
		settings: []string{"currency", "prices"},
		run:      showSession,
	}
}

type sessionDetail struct {
	sessionFacts
	Events          int64    `json:"events"`
	InheritedEvents int64    `json:"inheritedEvents"`
	Models          []string `json:"models"`
	billing.Bill
	UnknownUsage int              `json:"unknownUsage"` // Unmetered, under the name that usage has for it
	Children     []*sessionDetail `json:"children"`
}

func showSession(in *invocation) (report, error) {
	homes, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	settings, _ := in.settings() // namedLog has checked them
	entry, err := homes.Describe(path)
	if entry.Path == "" {
		return nil, err
	}
	pricing, errPricing := pricingSince(in, settings, entry.Header.CreatedAt)
	if errPricing != nil {
		return nil, errPricing
	}
	zone, _ := in.zone()                                 // the system's will do for showing a time
	secrets := secretsIn(in, settings, entry.Header.Cwd) // a subagent's title quotes what its parent wrote
	byID, priceWarning := map[string]*sessionDetail{}, ""
	describe := func(e session.Entry) *sessionDetail {
		detail := &sessionDetail{sessionFacts: factsIn(e, zone, secrets), Events: e.Events, InheritedEvents: e.Inherited}
		detail.Models, detail.Bill = e.Requests.Models(), pricing.Nothing()
		for request := range e.Requests.All() {
			detail.Bill = detail.Plus(pricing.Bill(request))
		}
		detail.UnknownUsage, priceWarning = detail.Unmetered, cmp.Or(priceWarning, detail.PriceWarning)
		byID[e.Header.ID] = detail
		return detail
	}
	root := describe(entry)
	for _, child := range session.Children(path) {
		parent := cmp.Or(byID[child.Header.ParentSession], root)
		parent.Children = append(parent.Children, describe(homes.DescribeChild(child)))
	}
	warnOfPrices(in, priceWarning)
	if core.HasCode(err, core.BadSession) {
		return root, nil // its problems say so
	}
	return root, err
}

func warnOfPrices(in *invocation, warning string) {
	if warning != "" {
		in.warn("%s", warning)
	}
}

// pricingSince prepares to price the sessions that were created at that time of a log, or later.
func pricingSince(in *invocation, settings core.Settings, created int64) (billing.Pricing, error) {
	prices, errPrices := billing.LoadPrices(settings.Prices)
	replays, _, err := billing.ReadReplays(in.ctx, settings.Home, time.UnixMilli(created).AddDate(0, 0, -1), in.env.Now())
	return billing.Pricing{Prices: prices, Replays: replays, Currency: settings.Currency}, cmp.Or(errPrices, err)
}

func (d *sessionDetail) writeText(out *stream) {
	line := func(label string, value any) { out.printf("%-9s %s\n", paint(label, color.Faint), value) }
	out.printf("%s\n", paint(orDash(d.Title), color.Bold))
	line("id", core.OneLine(d.ID))
	line("status", paintStatus(d.Status))
	if d.Failure != nil {
		line("error", core.OneLine(d.Failure.Code+": "+d.Failure.Message))
	}
	if marks := d.marks(); marks != "" {
		line("marked", marks)
	}
	if d.Parent != nil {
		line("parent", orDash(d.Parent))
	}
	line("updated", d.Updated.Format(minuteLayout))
	line("directory", orDash(d.Cwd))
	line("log", fmt.Sprintf("%s (v%d)", core.OneLine(d.Path), d.Generation))
	line("work", core.Counted(d.Turns, "turn")+", "+core.Counted(d.Prompts, "prompt")+", "+core.Counted(d.ToolCalls, "tool call"))
	line("models", cmp.Or(core.OneLine(strings.Join(d.Models, ", ")), "-"))
	line("tokens", billing.DescribeTokens(d.Usage))
	line("cost", core.OneLine(d.Price()))
	for _, problem := range d.Problems {
		line("problem", paint(problem, color.FgYellow))
	}
	if len(d.Children) > 0 {
		out.printf("\nSubagents\n")
		d.writeChildren(out, "  ")
	}
}

func (d *sessionDetail) writeChildren(out *stream, indent string) {
	for _, child := range d.Children {
		out.printf("%s%s  %s  %s, cost %s  %s\n", indent, shortSessionID(child.ID), paintStatus(child.Status),
			core.Counted(child.ToolCalls, "tool call"), core.OneLine(child.Price()), clip(orDash(child.Title), 60))
		child.writeChildren(out, indent+"  ")
	}
}
