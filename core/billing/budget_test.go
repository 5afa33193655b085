package billing_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

const sampleLine = `{"time":"2027-01-04T01:00:00Z","model":"deepseek-flash",` +
	`"usage":{"inputTokens":100000,"cacheReadTokens":1000000,"cacheWriteTokens":0,"outputTokens":10000},"session":"s","project":"/p"}`

func newConfig(t *testing.T, limit string) billing.BudgetConfig {
	config := billing.BudgetConfig{Home: filepath.Join(t.TempDir(), "home"), Now: func() time.Time { return instant(peak) }}
	if limit != "" {
		money, err := core.ParseMoney(limit)
		if err != nil {
			t.Fatal(err)
		}
		config.MaxCost = &money
	}
	return config
}

func paidTurn() llmtest.Turn { return llmtest.Turn{Text: "ok", Usage: new(sampleUsage())} }

func scripted(t *testing.T, turns ...llmtest.Turn) (llm.Model, *llmtest.Server) {
	server := llmtest.Start(llmtest.Sequence(turns...))
	t.Cleanup(server.Close)
	return llm.NewClient(llm.Endpoint{BaseURL: server.URL}), server
}

func ask(budget *billing.Budget, model llm.Model, name string) error {
	req := llm.Request{Model: name, Messages: []llm.Message{{Role: llm.User, Text: "hi"}}}
	_, err := budget.Meter(model, billing.Payer{Session: "s", Project: "/p"}).Complete(context.Background(), req)
	return err
}

func ledgerPath(config billing.BudgetConfig) string {
	return filepath.Join(config.Home, "ledger", "2027-01.jsonl")
}

func ledgerLines(t *testing.T, config billing.BudgetConfig) []string {
	data, err := os.ReadFile(ledgerPath(config))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(data))
}

func TestLimitCountsInItsOwnCurrency(t *testing.T) {
	budget := billing.NewBudget(newConfig(t, "0.096USD"))
	if got := budget.Spent().String(); got != "0 CNY" {
		t.Errorf("before any request: %s", got)
	}
	model, server := scripted(t, paidTurn(), paidTurn(), paidTurn())
	first, second, third := ask(budget, model, flash), ask(budget, model, flash), ask(budget, model, flash)
	if first != nil || second != nil || !core.HasCode(third, core.MaxCost) || len(server.Requests()) != 2 || budget.Spent().String() != "0.64 CNY" {
		t.Errorf("got %v, %v, %v and spent %v", first, second, third, budget.Spent())
	}
}

func TestEachAttemptIsPricedAtItsOwnTime(t *testing.T) {
	config, now := newConfig(t, ""), instant(peak)
	config.Now = func() time.Time { return now }
	aborted := paidTurn()
	aborted.Finish = "aborted"
	budget := billing.NewBudget(config)
	model, _ := scripted(t, aborted, llmtest.Turn{Status: 500}, paidTurn())
	for _, fails := range []bool{true, true, false} {
		if err := ask(budget, model, flash); (err != nil) != fails {
			t.Fatalf("got %v", err)
		}
		now = instant(offPeak)
	}
	if diff := cmp.Diff([]string{sampleLine, strings.Replace(sampleLine, "T01", "T04", 1)}, ledgerLines(t, config)); diff != "" || budget.Spent().String() != "0.48 CNY" {
		t.Errorf("spent %v\n%s", budget.Spent(), diff)
	}
	for path, want := range map[string]os.FileMode{config.Home: core.PrivateDir, ledgerPath(config): core.PrivateFile} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestReplyWithNoUsage(t *testing.T) {
	for limit, stops := range map[string]bool{"": false, "9CNY": true} {
		config := newConfig(t, limit)
		budget := billing.NewBudget(config)
		model, _ := scripted(t, llmtest.Turn{Text: "ok", NoUsage: true}, paidTurn())
		first, second := ask(budget, model, flash), ask(budget, model, flash)
		if first != nil || core.HasCode(second, core.MaxCost) != stops || budget.Spent() != nil || !strings.Contains(ledgerLines(t, config)[0], `"usage":null`) {
			t.Errorf("limit %q: got %v, %v and spent %v", limit, first, second, budget.Spent())
		}
	}
}

func TestModelWithNoPrice(t *testing.T) {
	model, server := scripted(t, paidTurn())
	limited := billing.NewBudget(newConfig(t, "9CNY"))
	if !core.HasCode(limited.Admit("qwen"), core.Usage) || !core.HasCode(ask(limited, model, "qwen"), core.Usage) || len(server.Requests()) > 0 {
		t.Error("a limit let it through")
	}
	free := billing.NewBudget(newConfig(t, ""))
	if err := ask(free, model, "qwen"); err != nil || free.Admit("qwen") != nil || free.Spent() != nil {
		t.Errorf("with no limit: %v, spent %v", err, free.Spent())
	}
}

func TestParallelRunsShareATornLedger(t *testing.T) {
	const torn = `{"time":"2027-01-0`
	config := newConfig(t, "")
	if err := os.MkdirAll(filepath.Dir(ledgerPath(config)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(ledgerPath(config), []byte(torn), 0o600); err != nil {
		t.Fatal(err)
	}
	model := llm.ModelFunc(func(context.Context, llm.Request) (llm.Reply, error) {
		return llm.Reply{Usage: new(sampleUsage())}, nil
	})
	budgets := []*billing.Budget{billing.NewBudget(config), billing.NewBudget(config)}
	want := []string{torn}
	var runs sync.WaitGroup
	for i := range 200 {
		want = append(want, sampleLine)
		runs.Go(func() {
			if err := ask(budgets[i%2], model, flash); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if diff := cmp.Diff(want, ledgerLines(t, config)); diff != "" || budgets[0].Spent().String() != "32 CNY" {
		t.Errorf("spent %v\n%s", budgets[0].Spent(), diff)
	}
}

func TestBrokenLedgerStopsSpendingAndLosesNoReply(t *testing.T) {
	config, requests := newConfig(t, ""), 0
	breakLedger := llm.ModelFunc(func(context.Context, llm.Request) (llm.Reply, error) {
		requests++
		if err := os.Remove(ledgerPath(config)); err != nil {
			return llm.Reply{}, err
		}
		return llm.Reply{Usage: new(sampleUsage())}, os.Mkdir(ledgerPath(config), 0o700)
	})
	budget := billing.NewBudget(config)
	if err := ask(budget, breakLedger, flash); err != nil || budget.LedgerErr() == nil || budget.Spent().String() != "0.32 CNY" {
		t.Fatalf("got %v, %v, spent %v", err, budget.LedgerErr(), budget.Spent())
	}
	for _, next := range []*billing.Budget{budget, billing.NewBudget(config)} {
		if err := ask(next, breakLedger, flash); !core.HasCode(err, core.IO) || requests != 1 {
			t.Errorf("got %v after %d requests", err, requests)
		}
	}
}

func TestWarningPastTheHolidayTable(t *testing.T) {
	extended, err := load(t, "holidays: {2028: []}")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		prices *billing.Prices
		at     string
		warns  bool
	}{{nil, "2027-12-31T15:59", false}, {nil, "2027-12-31T16:00", true}, {extended, "2028-06-01T00:00", false}} {
		warning := billing.NewBudget(billing.BudgetConfig{Prices: test.prices, Now: func() time.Time { return instant(test.at) }}).Warning()
		if strings.Contains(warning, "2028") != test.warns {
			t.Errorf("%s: got %q", test.at, warning)
		}
	}
}
