package llm_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

func TestWhatIsRetried(t *testing.T) {
	tests := map[string]struct {
		turn    llmtest.Turn
		retried bool
	}{
		"rate limit":   {llmtest.Turn{Status: 429}, true},
		"server":       {llmtest.Turn{Status: 503}, true},
		"cut":          {llmtest.Turn{Body: stream(`{"choices":[{"delta":{"content":"half"}}]}`)}, true},
		"empty":        {llmtest.Turn{Body: chatDeltas()}, true},
		"bad request":  {llmtest.Turn{Status: 400}, false},
		"key":          {llmtest.Turn{Status: 401}, false},
		"balance":      {llmtest.Turn{Status: 402}, false},
		"quota as 429": {llmtest.Turn{Status: 429, Body: "You exceeded your current quota"}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.turn.RetryAfter = "0"
			server := start(t, test.turn, llmtest.Turn{Text: "whole"})
			var delays []time.Duration
			model := llm.WithRetries(llm.NewClient(llm.Endpoint{BaseURL: server.URL}), func(r llm.Retry) { delays = append(delays, r.Delay) })
			reply, err := model.Complete(t.Context(), question())
			if test.retried && (reply.Message.Text != "whole" || !slices.Equal(delays, []time.Duration{0})) || !test.retried && (err == nil || delays != nil) {
				t.Errorf("got %+v, %v after %v", reply, err, delays)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	tests := map[string]struct{ least, most time.Duration }{ // zero: it passes the deadline
		"30":   {30 * time.Second, 30 * time.Second},
		"1.5":  {1500 * time.Millisecond, 1500 * time.Millisecond},
		"soon": {450 * time.Millisecond, 551 * time.Millisecond},
		"-1":   {450 * time.Millisecond, 551 * time.Millisecond},
		time.Now().Add(30 * time.Minute).UTC().Format(http.TimeFormat): {time.Minute, 30 * time.Minute},
		"86400": {},
		"1e300": {},
	}
	for header, test := range tests {
		t.Run(header, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			var delay time.Duration
			server := start(t, llmtest.Turn{Status: 429, RetryAfter: header})
			_, err := llm.WithRetries(llm.NewClient(llm.Endpoint{BaseURL: server.URL}), func(r llm.Retry) {
				delay = r.Delay
				cancel()
			}).Complete(ctx, question())
			if delay < test.least || delay > test.most {
				t.Errorf("a wait of %s", delay)
			}
			if test.most == 0 {
				wantFailure(t, err, core.RateLimit, "pass the deadline", "Too Many Requests")
			} else if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRetriesBackOffAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		usage, attempts := &llm.Usage{InputTokens: 1}, 0
		failing := llm.ModelFunc(func(context.Context, llm.Request) (llm.Reply, error) {
			attempts++
			return llm.Reply{Usage: usage}, core.Errorf(core.Server, "down").WithHint("wait")
		})
		_, err := llm.WithRetries(failing, func(r llm.Retry) {
			usual := 250 * time.Millisecond << r.Number
			if (r.Delay-usual).Abs() > usual/9 || r.Number != attempts || r.Max != 5 || r.Usage != usage {
				t.Errorf("%+v", r)
			}
		}).Complete(t.Context(), question())
		wantFailure(t, err, core.Server, "down; gave up after 6 attempts")
		if attempts != 6 {
			t.Errorf("%d attempts", attempts)
		}
	})
}
