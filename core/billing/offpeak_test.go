package billing_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"dshkit/core/billing"
)

func TestTheWaitForOffPeakCanBeInterrupted(t *testing.T) {
	budget := billing.NewBudget(billing.BudgetConfig{Now: func() time.Time { return time.Date(2027, 1, 5, 2, 0, 0, 0, time.UTC) }})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := budget.AwaitOffPeak(ctx, "deepseek-flash", func(time.Time) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("the wait ended with %v", err)
	}
}
