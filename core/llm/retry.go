package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dshkit/core"
)

const (
	maxRetries = 5
	// longestWait keeps an absurd Retry-After from overflowing into no wait at all.
	longestWait = 365 * 24 * time.Hour
)

// WithRetries asks model again after failures that may pass. It calls notify, if
// not nil, before each wait. The Reply is that of the last attempt.
func WithRetries(model Model, notify func(Retry)) Model {
	return ModelFunc(func(ctx context.Context, req Request) (Reply, error) {
		var reply Reply
		err := retry(ctx, func() (err error) {
			reply, err = model.Complete(ctx, req)
			return err
		}, func(failed Retry) {
			failed.Usage, reply = reply.Usage, Reply{}
			if notify != nil {
				notify(failed)
			}
		})
		return reply, err
	})
}

func retry(ctx context.Context, attempt func() error, notify func(Retry)) error {
	delays := backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 2, MaxInterval: 10 * time.Second, RandomizationFactor: 0.1}
	for number := 1; ; number++ {
		err := attempt()
		if !mayPass(err) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if number > maxRetries {
			return core.AsError(fmt.Errorf("%w; gave up after %d attempts", err, number))
		}
		delay, tooLong := delayAfter(ctx, err, delays.NextBackOff())
		if tooLong != nil {
			return tooLong
		}
		notify(Retry{Number: number, Max: maxRetries, Delay: delay, Err: err})
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func mayPass(err error) bool {
	return (core.HasCode(err, core.RateLimit) || core.HasCode(err, core.Server) || core.HasCode(err, core.Transport)) && !errors.Is(err, ErrTooLarge)
}

// delayAfter prefers the server's Retry-After to usual, and fails if that wait would outlast ctx.
func delayAfter(ctx context.Context, err error, usual time.Duration) (time.Duration, error) {
	asked, ok := errors.AsType[*backoff.RetryAfterError](err)
	if !ok {
		return usual, nil
	}
	if deadline, limited := ctx.Deadline(); limited && asked.Duration > time.Until(deadline) {
		return 0, core.AsError(fmt.Errorf("%w; the server asks for a wait of %s, which would pass the deadline", err, asked.Duration.Round(time.Millisecond))).
			WithHint("run again after that wait, or raise --timeout")
	}
	return asked.Duration, nil
}

// parseRetryAfter turns a header's seconds or date into the cause that delayAfter looks for. Anything else gives nil.
func parseRetryAfter(value string) error {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return &backoff.RetryAfterError{Duration: time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second))}
	}
	if date, err := http.ParseTime(value); err == nil {
		return &backoff.RetryAfterError{Duration: max(time.Until(date), 0)}
	}
	return nil
}
