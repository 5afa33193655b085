package billing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/shopspring/decimal"

	"dshkit/core"
	"dshkit/core/llm"
)

// Balance is what an account has left.
type Balance struct {
	Available bool     `json:"available"` // whether the server will take requests
	Credits   []Credit `json:"balances"`  // by currency
}

// Credit is the balance in one currency. Amounts are decimals, as the server wrote them.
type Credit struct {
	Currency core.Currency `json:"currency"`
	Total    string        `json:"total"`
	Granted  string        `json:"granted"`
	ToppedUp string        `json:"toppedUp"`
}

// FetchBalance asks the endpoint, and tells notify of each retry.
func FetchBalance(ctx context.Context, endpoint llm.Endpoint, notify func(llm.Retry)) (balance Balance, err error) {
	err = llm.NewClient(endpoint).Account(ctx, "/user/balance", func(document []byte) (err error) {
		if balance, err = parseBalance(document); err != nil {
			return core.Errorf(core.InvalidRequest, "the answer is not a balance: %w", err)
		}
		return nil
	}, notify)
	if core.HasCode(err, core.InvalidRequest) {
		err = core.AsError(err).WithHint("give DeepSeek's own address as --base-url: redirects are not followed, and few gateways report a balance")
	}
	return balance, err
}

func parseBalance(document []byte) (Balance, error) {
	var wire struct {
		Available *bool `json:"is_available"`
		Infos     []struct {
			Currency core.Currency `json:"currency"`
			Total    string        `json:"total_balance"`
			Granted  string        `json:"granted_balance"`
			ToppedUp string        `json:"topped_up_balance"`
		} `json:"balance_infos"`
	}
	if err := json.Unmarshal(document, &wire); err != nil {
		return Balance{}, errors.New("it is not JSON of the expected shape")
	}
	if wire.Available == nil {
		return Balance{}, errors.New("it has no is_available")
	}
	balance, plain := Balance{Available: *wire.Available}, regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?$`)
	for _, info := range wire.Infos {
		if info.Currency == "" || balance.in(info.Currency) >= 0 {
			return Balance{}, errors.New("a currency is missing, or listed twice")
		}
		for _, amount := range []string{info.Total, info.Granted, info.ToppedUp} {
			if !plain.MatchString(amount) {
				return Balance{}, fmt.Errorf("%q is not an amount of %s", amount, info.Currency)
			}
		}
		balance.Credits = append(balance.Credits, Credit(info))
	}
	slices.SortFunc(balance.Credits, func(a, b Credit) int { return cmp.Compare(a.Currency, b.Currency) })
	return balance, nil
}

func (b Balance) in(currency core.Currency) int {
	return slices.IndexFunc(b.Credits, func(c Credit) bool { return c.Currency == currency })
}

// AtLeast fails unless the account can be used and is known to hold least, in that currency alone.
func (b Balance) AtLeast(least core.Money) error {
	at := b.in(least.Currency)
	switch {
	case at >= 0 && decimal.RequireFromString(b.Credits[at].Total).LessThan(least.Amount):
		return core.Errorf(core.LowBalance, "the balance of %s %s is below %s", b.Credits[at].Total, least.Currency, least).WithHint("top up the account")
	case !b.Available:
		return core.Errorf(core.LowBalance, "the server says that the balance is too low for requests").WithHint("top up the account")
	case len(b.Credits) == 0:
		return core.Errorf(core.Server, "the server listed no balance, so it cannot be compared with %s", least).WithHint("try again later")
	case at < 0:
		var held []string
		for _, credit := range b.Credits {
			held = append(held, credit.Total+" "+string(credit.Currency))
		}
		return core.Errorf(core.LowBalance, "the account has no balance in %s, only %s", least.Currency, strings.Join(held, " and ")).
			WithHint("give --min in the account's currency: amounts are never converted")
	}
	return nil
}
