package billing

import (
	"cmp"
	"context"
	"sync"
	"time"

	"dshkit/core"
	"dshkit/core/llm"
)

// BudgetConfig sets up a Budget.
type BudgetConfig struct {
	Prices    *Prices          // nil: the built-in table
	Home      string           // dshkit's state folder; "" keeps no ledger
	Currency  core.Currency    // of Spent; "": CNY
	MaxCost   *core.Money      // nil: no limit
	Allowance *core.Allowance  // of each project, over all its runs in Home's ledger; nil: no limit
	Now       func() time.Time // nil: the system's clock
	Within    *Budget          // a wider one, with no Home, that is checked and charged too
}

// Payer says whom the ledger charges.
type Payer struct {
	Session string // empty when no log is kept
	Project string
}

// Budget meters what runs spend. It is safe for concurrent use.
type Budget struct {
	config BudgetConfig
	ledger ledger

	mu        sync.Mutex
	spent     tally               // in config.Currency
	limited   tally               // in the currency of config.MaxCost
	accounts  map[string]*account // by project
	probed    bool
	ledgerErr error
}

// tally sums costs in one currency.
type tally struct {
	core.Money
	unknown bool // some request's cost is missing from the sum
}

// NewBudget returns a Budget with nothing spent. It touches no file until the first request.
func NewBudget(config BudgetConfig) *Budget {
	if config.Now == nil {
		config.Now = time.Now
	}
	b := &Budget{config: config, ledger: ledgerIn(config.Home), accounts: map[string]*account{}}
	b.spent.Currency = cmp.Or(config.Currency, core.CNY)
	if config.MaxCost != nil {
		b.limited.Currency = config.MaxCost.Currency
	}
	return b
}

// Admit reports a usage error if there is a limit and model's cost cannot be counted against it.
func (b *Budget) Admit(model string) error { return b.admit(model, b.config.Now()) }

func (b *Budget) admit(model string, at time.Time) error {
	if allowance := b.config.Allowance; allowance != nil {
		if err := b.countable(model, at, &allowance.Limit, "--budget"); err != nil {
			return err
		}
	}
	return b.countable(model, at, b.config.MaxCost, "--max-cost")
}

func (b *Budget) countable(model string, at time.Time, limit *core.Money, flag string) error {
	if limit == nil {
		return nil
	}
	if _, priced := b.config.Prices.Cost(model, llm.Usage{}, at, limit.Currency); priced {
		return nil
	}
	return core.Errorf(core.Usage, "the cost limit of %s cannot be kept: %q has no price in %s", limit, model, limit.Currency).
		WithHint("give the model a price in a price file (docs/costs.md), or drop %s", flag)
}

// Meter checks the budget before each request to model, and charges payer after it.
// It belongs inside llm.WithRetries, so that it sees every attempt.
func (b *Budget) Meter(model llm.Model, payer Payer) llm.Model {
	var session *string
	if payer.Session != "" {
		session = &payer.Session
	}
	return llm.ModelFunc(func(ctx context.Context, req llm.Request) (llm.Reply, error) {
		start := b.config.Now()
		if err := b.allow(req.Model, start); err != nil {
			return llm.Reply{}, err
		}
		if err := b.withinAllowance(payer.Project, start); err != nil {
			return llm.Reply{}, err
		}
		reply, err := model.Complete(ctx, req)
		if err == nil || reply.Usage != nil {
			b.charge(Payment{Time: start.UTC(), Model: req.Model, Usage: reply.Usage, Session: session, Project: payer.Project})
		}
		return reply, err
	})
}

func (b *Budget) allow(model string, at time.Time) error {
	if wider := b.config.Within; wider != nil {
		if err := wider.allow(model, at); err != nil {
			return err
		}
	}
	if err := b.admit(model, at); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch limit := b.config.MaxCost; {
	case limit != nil && b.limited.unknown:
		return core.Errorf(core.MaxCost, "the cost limit of %s cannot be kept: the server did not say what a reply used", limit).
			WithHint("use an endpoint that reports usage, or drop --max-cost")
	case limit != nil && b.limited.Amount.GreaterThanOrEqual(limit.Amount):
		return core.Errorf(core.MaxCost, "the cost limit of %s is reached: %s is spent", limit, b.limited.Money).
			WithHint("raise --max-cost")
	case !b.probed && b.config.Home != "":
		if err := b.ledger.probe(at); err != nil {
			return err
		}
		b.probed = true
	}
	return b.ledgerErr
}

// charge cannot fail: the reply is paid for, so a fault in the ledger stops the next request instead.
func (b *Budget) charge(paid Payment) {
	if wider := b.config.Within; wider != nil {
		wider.charge(paid)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.add(b.config.Prices, paid)
	if b.config.MaxCost != nil {
		b.limited.add(b.config.Prices, paid)
	}
	if b.config.Home != "" {
		b.ledgerErr = cmp.Or(b.ledgerErr, b.ledger.append(paid.Time, paid))
	}
}

func (t *tally) add(prices *Prices, paid Payment) {
	if paid.Usage == nil {
		t.unknown = true
		return
	}
	cost, priced := prices.Cost(paid.Model, *paid.Usage, paid.Time, t.Currency)
	t.Amount, t.unknown = t.Amount.Add(cost.Amount), t.unknown || !priced
}

// Spent is the cost of the requests so far, or nil if that of any is unknown.
func (b *Budget) Spent() *core.Money {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent.unknown {
		return nil
	}
	return new(b.spent.Money)
}

// LedgerErr says why a paid request is missing from the ledger, if one is.
// Ask after a run: a fault at its last request has no later request to stop.
func (b *Budget) LedgerErr() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledgerErr
}

// Warning says why costs may be wrong today, or is "".
func (b *Budget) Warning() string { return b.config.Prices.Warning(b.config.Now()) }
