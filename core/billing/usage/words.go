package usage

import (
	"fmt"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/session"
)

// Headings name the columns that Cells fills.
func Headings(currency core.Currency) []string {
	return []string{"Requests", "Input", "Cached", "Output", string(currency)}
}

// Cells are the figures as people read them. Input is the whole prompt, and Cached the share of it that was a hit.
func (f Figures) Cells() []string {
	in, cached, out := billing.TokenCells(f.Usage)
	return []string{strconv.Itoa(f.Requests), in, cached, out, f.costText()}
}

// costText marks a cost that leaves requests out.
func (f Figures) costText() string {
	switch {
	case f.Cost == nil:
		return "?"
	case f.Unpriced+f.UnknownUsage > 0:
		return ">" + f.Cost.Amount.RoundDown(4).StringFixed(4)
	}
	return billing.Rounded(f.Cost.Amount)
}

// Label names a row on one line. A session has the start of its id, which other commands accept, and its title.
func (r Report) Label(row Row) string {
	if r.By != BySession {
		return core.OneLine(row.Key)
	}
	return core.OneLine(strings.TrimSpace(session.ShortID(row.Key) + " " + row.Title))
}

// Shares gives each row's cost as a part of the dearest row's.
func (r Report) Shares() []float64 {
	return shares(r.Rows, func(row Row) float64 { return row.Amount().InexactFloat64() })
}

func shares(rows []Row, size func(Row) float64) []float64 {
	sizes, most := make([]float64, len(rows)), 0.0
	for i, row := range rows {
		sizes[i] = size(row)
		most = max(most, sizes[i])
	}
	for i := 0; i < len(sizes) && most > 0; i++ {
		sizes[i] /= most
	}
	return sizes
}

// Sentences says what was and could have been saved, if anything.
func (s Savings) Sentences() (sentences []string) {
	say := func(what string, saved core.Money) {
		if saved.Amount.IsPositive() {
			sentences = append(sentences, fmt.Sprintf("%s %s %s.", what, billing.Rounded(saved.Amount), saved.Currency))
		}
	}
	say("Caching saved", s.Cache)
	say("Running off-peak would have saved", s.OffPeak)
	return sentences
}

// Omissions says which of the requests that were read are missing from the cost.
func (r Report) Omissions() []string {
	var omitted []string
	for _, row := range r.Unpriced {
		omitted = append(omitted, fmt.Sprintf("No price for %s: %s, %s tokens.", core.OneLine(row.Key), core.Counted(row.Unpriced, "request"), billing.Tokens(row.Usage.Total())))
	}
	if r.Total.UnknownUsage > 0 {
		omitted = append(omitted, fmt.Sprintf("No usage was reported for %s.", core.Counted(r.Total.UnknownUsage, "request")))
	}
	return omitted
}
