package notice

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

const (
	attempts      = 3
	attemptTime   = 5 * time.Second
	maxRetryAfter = 30 // seconds
	maxReply      = 64 << 10
)

// Send posts the notice. Its errors quote neither the URL nor the reply, which may echo it.
func Send(ctx context.Context, to core.NotifySettings, n Notice) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, nil)
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	message, codeMember := n.body(cmp.Or(to.Format, formatOf(request.URL)))
	body, err := json.Marshal(message, core.LenientJSON())
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, post(request, body, codeMember) }, backoff.WithMaxTries(attempts))
	return err
}

func post(request *http.Request, body []byte, codeMember string) error {
	ctx, cancel := context.WithTimeoutCause(request.Context(), attemptTime, fmt.Errorf("the receiver gave no answer within %s", attemptTime))
	defer cancel()
	request = request.Clone(ctx)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	// A client would follow redirects, and put the URL in its errors.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	refused := fmt.Errorf("the receiver answered with HTTP status %d", response.StatusCode)
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 { // as Slack sends
			return fmt.Errorf("%w: %w", refused, backoff.RetryAfter(min(seconds, maxRetryAfter)))
		}
		return refused
	case status >= http.StatusMultipleChoices:
		return backoff.Permanent(refused)
	case codeMember == "":
		return nil
	}
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // a broken one has no code
	switch code := gjson.GetBytes(reply, codeMember); {
	case code.Type != gjson.Number:
		return backoff.Permanent(fmt.Errorf("the receiver's answer has no %s, so it may not be the service that the format is for", codeMember))
	case code.Int() != 0:
		return refusal(codeMember, code.Int())
	}
	return nil
}

// refusal explains the codes that Feishu and WeCom send with HTTP status 200. Theirs do not overlap.
func refusal(member string, code int64) error {
	err := fmt.Errorf("the receiver refused it with %s %d", member, code)
	switch code {
	case -1, 11232, 45009: // Feishu is often busy on the hour and the half hour, when cron jobs run
		return fmt.Errorf("%w: it is busy", err)
	case 19021:
		err = fmt.Errorf("%w: the bot asks for a signature; give it the keyword dshkit instead", err)
	case 19022:
		err = fmt.Errorf("%w: the bot does not allow this machine's IP address", err)
	case 19024:
		err = fmt.Errorf("%w: add dshkit to the bot's keywords", err)
	case 93000:
		err = fmt.Errorf("%w: no bot has that URL", err)
	}
	return backoff.Permanent(err)
}
