package billing_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
)

const (
	flash   = "deepseek-flash"
	peak    = "2027-01-04T01:00"
	offPeak = "2027-01-04T04:00"
)

func instant(text string) time.Time {
	at, err := time.Parse("2006-01-02T15:04", text)
	if err != nil {
		panic(err)
	}
	return at.In(time.FixedZone("far west", -11*60*60)) // the user's zone must not matter
}

func sampleUsage() llm.Usage {
	return llm.Usage{CacheReadTokens: 1_000_000, InputTokens: 100_000, OutputTokens: 10_000}
}

func cost(prices *billing.Prices, model, at string, currency core.Currency) string {
	money, ok := prices.Cost(model, sampleUsage(), instant(at), currency)
	if !ok {
		return "none"
	}
	return money.Amount.String()
}

func load(t *testing.T, text string) (*billing.Prices, error) {
	path := filepath.Join(t.TempDir(), "my prices.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return billing.LoadPrices(path)
}

func TestBuiltInPrices(t *testing.T) {
	prices, err := billing.LoadPrices("")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ model, at, cny, usd string }{
		{flash, peak, "0.32", "0.048"},
		{flash, offPeak, "0.16", "0.024"},
		{flash, "2026-09-10T03:59", "none", "none"},
		{"deepseek-v4-pro", offPeak, "0.735", "0.1078"},
		{"deepseek-v4-pro", "2026-07-01T02:00", "0.385", "0.055825"},
		{"deepseek-v4-flash", "2026-07-01T02:00", "0.14", "0.0196"},
		{"deepseek-v4-flash", "2026-09-10T03:59", "0.49", "0.0712"},
		{"deepseek-v4-flash", "2026-09-10T04:00", "0.16", "0.024"},
		{"deepseek-v4-flash-vision-exp", peak, "0.32", "0.048"},
		{"deepseek/deepseek-flash", peak, "none", "none"},
		{"DeepSeek-Flash", peak, "none", "none"},
	} {
		if cny, usd := cost(prices, test.model, test.at, core.CNY), cost(prices, test.model, test.at, core.USD); cny != test.cny || usd != test.usd {
			t.Errorf("%+v: got %s, %s", test, cny, usd)
		}
	}
}

func TestPeakHours(t *testing.T) {
	const high, low = "1.47", "0.735"
	want := map[string]string{
		"2026-08-22T01:30": high, // a Saturday, before weekends became off-peak
		"2026-08-23T01:30": low,
		"2026-10-01T02:00": low, // holidays on weekdays
		"2027-01-01T02:00": low,
		"2026-10-10T02:00": low, // a Saturday that is worked
		"2027-01-04T00:59": low,
		"2027-01-04T01:00": high,
		"2027-01-04T04:00": low,
		"2027-01-04T06:00": high,
		"2027-02-04T09:59": high,
		"2027-02-15T01:00": high,
	}
	for at := instant("2027-02-04T10:00"); at.Before(instant("2027-02-15T01:00")); at = at.Add(time.Hour) {
		want[at.UTC().Format("2006-01-02T15:04")] = low // the Spring Festival
	}
	for at, amount := range want {
		if got := cost(nil, "deepseek-v4-pro", at, core.CNY); got != amount {
			t.Errorf("%s: got %s, want %s", at, got, amount)
		}
	}
}

func TestPriceFile(t *testing.T) {
	const file = `holidays:
  2028: [01-03]
models:
  本地-v3.2: &local
    USD: {miss: 0.1, output: 1}
  twin: *local
  free: {CNY: {miss: 0, output: 0}}
  gateway/flash: {sameAs: deepseek-v4-flash}
  deepseek-flash:
    - CNY: {hit: 1, miss: 0, output: 0}
    - from: 2028-01-01T00:00:00+08:00
      CNY: {hit: 2, miss: 0, output: 0}
      peakFactor: 1.5`
	for _, text := range []string{file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n")} {
		prices, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		for _, test := range []struct {
			model, at string
			currency  core.Currency
			want      string
		}{
			{"本地-v3.2", peak, core.USD, "0.12"},
			{"本地-v3.2", peak, core.CNY, "none"},
			{"twin", peak, core.USD, "0.12"},
			{"free", peak, core.CNY, "0"},
			{"gateway/flash", peak, core.CNY, "1"},
			{flash, peak, core.USD, "none"},
			{flash, "2028-01-03T02:00", core.CNY, "2"},
			{flash, "2028-01-04T02:00", core.CNY, "3"},
			{"deepseek-v4-pro", "2027-01-01T02:00", core.CNY, "0.735"},
		} {
			if got := cost(prices, test.model, test.at, test.currency); got != test.want {
				t.Errorf("%+v: got %s", test, got)
			}
		}
	}
	if got := cost(nil, flash, peak, core.CNY); got != "0.32" {
		t.Errorf("the built-in table changed: %s", got)
	}
}

func TestBadPriceFiles(t *testing.T) {
	for text, want := range map[string]string{
		"models:\n\ta: b": "line 2",
		"- a":             "line 1: expected keys",
		"model: {}":       `line 1: unknown key "model"`,
		"models:\n  a:\n    EUR: {miss: 1, output: 1}":           `line 3: unknown key "EUR"`,
		"models:\n  a:\n    CNY: {miss: 1}":                      "line 3: a price needs both miss and output",
		"models:\n  a:\n    CNY: {miss: -1, output: 1}":          `line 3: "-1" is not an amount`,
		"models:\n  a:\n    CNY: {miss: 1e999999, output: 1}":    `line 3: "1e999999" is not an amount`,
		"models:\n  a:\n    CNY: {miss: 1, miss: 2}":             `line 3: "miss" is given twice`,
		"models:\n  a: {}":                                       "line 2: a price needs CNY",
		"models:\n  a: {sameAs: b}":                              "line 2: sameAs names b",
		"models:\n  a: {sameAs: b, peakFactor: 2}":               "line 2: sameAs cannot stand",
		"models:\n  deepseek-flash: {sameAs: deepseek-v4-flash}": "line 2: sameAs leads from deepseek-flash back",
		"models:\n  a: {from: March}":                            `line 2: "March" is not a time`,
		"models:\n  a:\n  - sameAs: b\n  - sameAs: c":            "line 4: each price of a needs a later",
		"holidays:\n  2028: [02-30]":                             `line 2: "02-30" is not a day`,
		"models:\n  a: {}\n  b: {}\n c: {}":                      "line 4: did not find expected key",
		"holidays:\n  2028: 01-01":                               "line 2: expected a list",
		"peak:\n  hours: [12-9]":                                 `line 2: "12-9" is not a range`,
	} {
		_, err := load(t, text)
		if core.AsError(err).ExitStatus() != core.ExitUsage || !strings.Contains(err.Error(), "my prices.yaml: "+want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	if _, err := load(t, strings.Repeat("#", 2<<20)); !core.HasCode(err, core.TooLarge) {
		t.Errorf("a large file: %v", err)
	}
	if _, err := billing.LoadPrices(filepath.Join(t.TempDir(), "absent")); !core.HasCode(err, core.BadConfig) {
		t.Errorf("a missing file: %v", err)
	}
}

func BenchmarkReadTable(b *testing.B) {
	for b.Loop() {
		if _, err := billing.LoadPrices("prices.yaml"); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAliasesCountAsWhatTheyStandFor(t *testing.T) {
	many := "holidays:\n  2000: &days [" + strings.Repeat("01-01,", 5000) + "]\n  2001: *days\n  2002: *days\n  2003: *days\n"
	for _, text := range []string{many, "models: &all {m: *all}"} {
		if _, err := load(t, text); !core.HasCode(err, core.TooLarge) {
			t.Errorf("%.30q: got %v", text, err)
		}
	}
}

func TestEveryDocumentOfAPriceFileIsRead(t *testing.T) {
	prices, err := load(t, "---\nholidays: {2028: []}\n---\nholidays: {2029: []}\n---\n")
	if err != nil || prices.Warning(instant("2029-06-01T00:00")) != "" {
		t.Errorf("2029 is not listed: %v", err)
	}
}
