package core

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// errNotPositive refuses the values that other tools take to mean "no limit".
var errNotPositive = errors.New("must be more than zero")

// OneOf returns the choice that value names, in whatever case. Its error continues a sentence that names the flag or key.
func OneOf(value string, choices []string) (string, error) {
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		return choices[i], nil
	}
	last := len(choices) - 1
	return "", fmt.Errorf("must be %s or %s, not %q", strings.Join(choices[:last], ", "), choices[last], value)
}

func count(field *int, value string) (err error) {
	if *field, err = strconv.Atoi(value); err != nil {
		return fmt.Errorf("must be a whole number, not %q", value)
	}
	return positive(*field > 0)
}

func duration(field *time.Duration, value string) (err error) {
	if *field, err = time.ParseDuration(value); err != nil && !strings.HasPrefix(value, "-") {
		return fmt.Errorf("must be a time with a unit, such as 90s, 15m or 2h, not %q", value)
	}
	return positive(*field > 0)
}

// age is a duration, or a number of days.
func age(field *time.Duration, value string) (err error) {
	if days, ok := strings.CutSuffix(value, "d"); ok {
		n, errDays := strconv.ParseInt(days, 10, 17) // which a duration can hold
		*field, err = time.Duration(n)*24*time.Hour, errDays
	} else {
		*field, err = time.ParseDuration(value)
	}
	if err != nil {
		return fmt.Errorf("must be a time with a unit, such as 12h or 30d, not %q", value)
	}
	return positive(*field > 0)
}

func size(field *int64, value string) error {
	units := map[string]float64{"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
	number := strings.TrimRightFunc(value, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	unit, known := units[strings.ToLower(value[len(number):])]
	if err != nil || !known {
		return fmt.Errorf("must be a size with a unit, such as 500MB or 4GiB, not %q", value)
	}
	*field = int64(min(n*unit, 1<<62))
	return positive(*field > 0)
}

func costLimit(field **Money, value string) error {
	if strings.EqualFold(value, "none") {
		*field = nil
		return nil
	}
	cost, err := ParseMoney(value)
	if err != nil && value != "0" && !strings.HasPrefix(value, "-") {
		return fmt.Errorf("must be an amount with a currency, such as 2CNY or 0.50USD, not %q", value)
	}
	*field = &cost
	return positive(cost.Amount.IsPositive())
}

func positive(is bool) error {
	if !is {
		return errNotPositive
	}
	return nil
}

// endpoint never quotes the value, which may hold a password.
func endpoint(field *string, value string) error {
	if parsed, err := url.Parse(value); err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("must be a URL that starts with http:// or https://")
	}
	*field = value
	return nil
}
