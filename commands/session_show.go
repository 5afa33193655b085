package commands

import (
	"cmp"
	"fmt"
	"slices"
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
	Events          int64            `json:"events"`
	InheritedEvents int64            `json:"inheritedEvents"`
	Models          []string         `json:"models"`
	Cost            *core.Money      `json:"cost"`
	UnknownUsage    int              `json:"unknownUsage"` // requests that are missing from Usage and Cost
	Children        []*sessionDetail `json:"children"`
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
	pricing, errPricing := pricingOf(in, settings, entry.Header)
	if errPricing != nil {
		return nil, errPricing
	}
	secrets := secretsIn(in, settings, entry.Header.Cwd)
	byID := map[string]*sessionDetail{}
	describe := func(e session.Entry) *sessionDetail {
		detail := &sessionDetail{sessionFacts: factsOf(e, secrets), Events: e.Events, InheritedEvents: e.Inherited}
		detail.Models = modelsOf(e.Requests)
		detail.Cost, detail.UnknownUsage = costOfRequests(e.Requests, pricing)
		byID[e.Header.ID] = detail
		return detail
	}
	root := describe(entry)
	for _, child := range session.Children(path) {
		parent := cmp.Or(byID[child.Header.ParentSession], root)
		parent.Children = append(parent.Children, describe(homes.DescribeChild(child)))
	}
	if core.HasCode(err, core.BadSession) {
		return root, nil // its problems say so
	}
	return root, err
}

func modelsOf(requests []session.Request) (models []string) {
	for _, request := range requests {
		if request.Model != "" && !slices.Contains(models, request.Model) {
			models = append(models, request.Model)
		}
	}
	return models
}

// pricingOf prepares to price a session and its subagents.
func pricingOf(in *invocation, settings core.Settings, header session.Header) (billing.Pricing, error) {
	prices, errPrices := billing.LoadPrices(settings.Prices)
	replays, _, err := billing.ReadReplays(in.ctx, settings.Home, time.UnixMilli(header.CreatedAt).AddDate(0, 0, -1), in.env.Now())
	return billing.Pricing{Prices: prices, Replays: replays, Currency: settings.Currency}, cmp.Or(errPrices, err)
}

// costOfRequests counts the requests that do not say what they used, and prices the rest.
// The cost is nil if a model has no price, or if no paid request says.
func costOfRequests(requests []session.Request, pricing billing.Pricing) (_ *core.Money, unknown int) {
	total, known, unpriced := core.Money{Currency: pricing.Currency}, false, false
	for _, request := range requests {
		switch {
		case pricing.Free(request.Provider, request.Time, request.Usage):
		case request.Usage == nil:
			unknown++
		default:
			cost, priced := pricing.Cost(request.Provider, request.Model, request.Time, *request.Usage)
			total.Amount, known, unpriced = total.Amount.Add(cost.Amount), true, unpriced || !priced
		}
	}
	if unpriced || unknown > 0 && !known {
		return nil, unknown
	}
	return &total, unknown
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
	line("updated", d.Updated.Local().Format(minuteLayout))
	line("directory", orDash(d.Cwd))
	line("log", fmt.Sprintf("%s (v%d)", core.OneLine(d.Path), d.Generation))
	line("work", counted(d.Turns, "turn")+", "+counted(d.Prompts, "prompt")+", "+counted(d.ToolCalls, "tool call"))
	line("models", cmp.Or(core.OneLine(strings.Join(d.Models, ", ")), "-"))
	line("tokens", fmt.Sprintf("%d in, %d from the cache, %d out", d.Usage.InputTokens+d.Usage.CacheWriteTokens, d.Usage.CacheReadTokens, d.Usage.OutputTokens))
	line("cost", d.costText())
	for _, problem := range d.Problems {
		line("problem", paint(problem, color.FgYellow))
	}
	if len(d.Children) > 0 {
		out.printf("\nSubagents\n")
		d.writeChildren(out, "  ")
	}
}

func (d *sessionDetail) costText() string {
	switch {
	case d.Cost == nil:
		return "unknown"
	case d.UnknownUsage > 0:
		return fmt.Sprintf("at least %s (no usage for %s)", d.Cost, counted(d.UnknownUsage, "request"))
	}
	return d.Cost.String()
}

func (d *sessionDetail) writeChildren(out *stream, indent string) {
	for _, child := range d.Children {
		out.printf("%s%s  %s  %s, cost %s  %s\n", indent, shortSessionID(child.ID), paintStatus(child.Status),
			counted(child.ToolCalls, "tool call"), child.costText(), clip(orDash(child.Title), 60))
		child.writeChildren(out, indent+"  ")
	}
}
