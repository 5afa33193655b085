package notice

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
)

func TestTheHostTellsTheFormat(t *testing.T) {
	for host, want := range map[string]string{
		"open.feishu.cn": "feishu", "Open.LarkSuite.com:443": "feishu", "qyapi.weixin.qq.com": "wecom",
		"hooks.slack.com": "slack", "hooks.slack.com.example": "json",
	} {
		if got := formatOf(&url.URL{Host: host}); got != want {
			t.Errorf("%s has the format %s, want %s", host, got, want)
		}
	}
}

func TestRetryAfterSetsThePause(t *testing.T) {
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "3600": maxRetryAfter * time.Second, "soon": 0, "-1": 0} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		defer server.Close()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
		err := post(request, []byte("{}"), "")
		var got time.Duration
		if pause, ok := errors.AsType[*backoff.RetryAfterError](err); ok {
			got = pause.Duration
		}
		if _, final := errors.AsType[*backoff.PermanentError](err); err == nil || final || got != want {
			t.Errorf("Retry-After %s: a pause of %s with %v, want %s", header, got, err, want)
		}
	}
}
