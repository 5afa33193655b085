package core

import (
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// Currency is an ISO 4217 code.
type Currency string

// The currencies in which DeepSeek lists prices.
const (
	CNY Currency = "CNY"
	USD Currency = "USD"
)

// Money is an exact amount. In JSON the amount is a decimal string.
type Money struct {
	Amount   decimal.Decimal `json:"amount"`
	Currency Currency        `json:"currency"`
}

// ParseMoney reads an amount such as "2CNY" or "0.50 usd".
func ParseMoney(text string) (Money, error) {
	parts := regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) ?(CNY|USD)$`).FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return Money{}, Errorf(Usage, "%q is not an amount of money", text).WithHint("write it like 2CNY or 0.50USD")
	}
	return Money{Amount: decimal.RequireFromString(parts[1]), Currency: Currency(parts[2])}, nil
}

func (m Money) String() string { return m.Amount.String() + " " + string(m.Currency) }
