package billing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"gopkg.in/yaml.v3"

	"dshkit/core"
)

const maxPriceValues = 20_000

var errTooManyValues = errors.New("a price file may hold at most 20,000 keys and values, with each alias written out")

// apply reads a price file into t. Each model, year and peak setting in it replaces t's.
// It walks YAML nodes so that prices stay exact and every fault has a line.
func (t *table) apply(text string) error {
	room := maxPriceValues
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return t.checkAliases()
		case err != nil:
			line, cause := core.YAMLFault(text, err)
			return fmt.Errorf("line %d: %s", line, cause)
		case !fitsIn(&room, &document):
			return errTooManyValues
		}
		if err := t.readDocument(document.Content[0]); err != nil {
			return err
		}
	}
}

func (t *table) readDocument(node *yaml.Node) error {
	return readFields(node, fields{
		"models":   func(n *yaml.Node) error { return eachPair(n, t.readModel) },
		"holidays": func(n *yaml.Node) error { return eachPair(n, t.readYear) },
		"peak":     t.readPeak,
	})
}

func (t *table) readPeak(node *yaml.Node) error {
	return readFields(node, fields{
		"hours":           into(&t.peakHours, listOf(readHours)),
		"weekendsOffFrom": into(&t.weekendsOffFrom, readInstant),
	})
}

func readHours(node *yaml.Node) (hourRange, error) {
	first, last, _ := strings.Cut(node.Value, "-")
	start, startErr := strconv.Atoi(first)
	end, endErr := strconv.Atoi(last)
	if startErr != nil || endErr != nil || start >= end || end > 24 {
		return hourRange{}, faultAt(node, "%q is not a range of hours such as 9-12", node.Value)
	}
	return hourRange{start, end}, nil
}

func (t *table) readYear(key, node *yaml.Node) error {
	year, err := time.Parse("2006", key.Value)
	if err != nil {
		return faultAt(key, "%q is not a year", key.Value)
	}
	t.holidays[year.Year()], err = listOf(func(item *yaml.Node) (dateRange, error) {
		from, to, _ := strings.Cut(item.Value, "..")
		first, firstErr := time.Parse(time.DateOnly, key.Value+"-"+from)
		last, lastErr := time.Parse(time.DateOnly, key.Value+"-"+cmp.Or(to, from))
		if firstErr != nil || lastErr != nil || last.Before(first) {
			return dateRange{}, faultAt(item, "%q is not a day such as 06-09 or a range such as 10-01..10-07", item.Value)
		}
		return dateRange{first.YearDay(), last.YearDay()}, nil
	})(node)
	return err
}

func (t *table) readModel(name, node *yaml.Node) error {
	if node.Kind == yaml.MappingNode { // one period needs no list
		node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
	}
	periods, err := listOf(readPeriod)(node)
	if err != nil {
		return err
	}
	for i := 1; i < len(periods); i++ {
		if !periods[i].from.After(periods[i-1].from) {
			return fmt.Errorf("line %d: each price of %s needs a later `from` than the one before it", periods[i].line, name.Value)
		}
	}
	t.models[name.Value] = periods
	return nil
}

func readPeriod(node *yaml.Node) (period, error) {
	p := period{rates: map[core.Currency]rate{}, peakFactor: decimal.NewFromInt(1), line: node.Line}
	rateIn := func(currency core.Currency) func(*yaml.Node) error {
		return func(n *yaml.Node) (err error) {
			p.rates[currency], err = readRate(n)
			return err
		}
	}
	err := readFields(node, fields{
		"from":       into(&p.from, readInstant),
		"CNY":        rateIn(core.CNY),
		"USD":        rateIn(core.USD),
		"peakFactor": into(&p.peakFactor, readAmount),
		"sameAs":     into(&p.sameAs, func(n *yaml.Node) (string, error) { return n.Value, nil }),
	})
	switch {
	case err != nil:
		return p, err
	case p.sameAs == "" && len(p.rates) == 0:
		return p, faultAt(node, "a price needs CNY, USD or sameAs")
	case p.sameAs != "" && (len(p.rates) > 0 || !p.peakFactor.Equal(decimal.NewFromInt(1))):
		return p, faultAt(node, "sameAs cannot stand beside CNY, USD or peakFactor")
	}
	return p, nil
}

func readRate(node *yaml.Node) (rate, error) {
	var hit, miss, write, output *decimal.Decimal
	optional := func(n *yaml.Node) (*decimal.Decimal, error) {
		amount, err := readAmount(n)
		return &amount, err
	}
	err := readFields(node, fields{"hit": into(&hit, optional), "miss": into(&miss, optional), "write": into(&write, optional), "output": into(&output, optional)})
	if err != nil {
		return rate{}, err
	}
	if miss == nil || output == nil {
		return rate{}, faultAt(node, "a price needs both miss and output")
	}
	return rate{hit: *cmp.Or(hit, miss), miss: *miss, write: *cmp.Or(write, miss), output: *output}, nil
}

func readAmount(node *yaml.Node) (decimal.Decimal, error) {
	const longest = 40
	if len(node.Value) <= longest && !strings.ContainsAny(node.Value, "-eE") { // a huge number would make sums endless
		if amount, err := decimal.NewFromString(node.Value); err == nil {
			return amount, nil
		}
	}
	return decimal.Zero, faultAt(node, "%.*q is not an amount such as 0.15", longest, node.Value)
}

func readInstant(node *yaml.Node) (time.Time, error) {
	instant, err := time.Parse(time.RFC3339, node.Value)
	if err != nil {
		return instant, faultAt(node, "%q is not a time such as 2027-03-01T00:00:00+08:00", node.Value)
	}
	return instant, nil
}

func (t *table) checkAliases() error {
	for _, model := range slices.Sorted(maps.Keys(t.models)) {
		for _, p := range t.models[model] {
			if _, known := t.models[p.sameAs]; p.sameAs != "" && !known {
				return fmt.Errorf("line %d: sameAs names %s, which has no price", p.line, p.sameAs)
			}
			if t.leadsTo(p.sameAs, model, map[string]bool{}) {
				return fmt.Errorf("line %d: sameAs leads from %s back to itself", p.line, model)
			}
		}
	}
	return nil
}

func (t *table) leadsTo(model, goal string, seen map[string]bool) bool {
	if model == "" || seen[model] {
		return false
	}
	seen[model] = true
	return model == goal || slices.ContainsFunc(t.models[model], func(p period) bool { return t.leadsTo(p.sameAs, goal, seen) })
}
