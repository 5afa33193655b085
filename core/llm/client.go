package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"dshkit/core"
	"dshkit/core/sse"
)

const (
	maxErrorBody  = 64 << 10
	maxErrorRunes = 600
	// A stand-in such as "x" for a local server is no secret, and hiding it would garble every word.
	minSecretBytes = 4
	drainTimeout   = 250 * time.Millisecond
)

// Client is a Model behind an HTTP endpoint. Each Complete is one attempt.
// It is safe for concurrent use, and fastest when it serves one conversation.
type Client struct {
	invalid  error // why the endpoint cannot be used
	base     Base
	url      url.URL
	protocol Protocol
	format   wireFormat
	key      string
	idle     time.Duration
	http     *http.Client
	encoder  encoder
}

// connections are shared by all clients, or a batch would leave one open for every task that it has run.
var connections = sync.OnceValue(func() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DisableCompression:  true, // a compressor would hold keep-alives back
		TLSHandshakeTimeout: DefaultIdleTimeout,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 64,
		// Without pings, retries would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
})

// Transport reaches model endpoints, through any proxy that the environment names. It follows no redirect.
func Transport() http.RoundTripper { return connections() }

// NewClient returns a client that connects on its first request.
func NewClient(endpoint Endpoint) *Client {
	c := &Client{format: chatFormat{}, key: endpoint.key(), idle: cmp.Or(endpoint.IdleTimeout, DefaultIdleTimeout)}
	c.base, c.invalid = endpoint.Base()
	c.url, c.protocol = c.base.resolve(endpoint.Protocol)
	if c.protocol == Messages {
		c.format = messagesFormat{}
	}
	c.http = &http.Client{
		// A redirect would take the key and the conversation to a host that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     connections(),
	}
	return c
}

// Complete asks the model once. Beside an error, the Reply holds only the usage that the server reported.
func (c *Client) Complete(ctx context.Context, req Request) (Reply, error) {
	if c.invalid != nil {
		return Reply{}, c.invalid
	}
	payload, err := c.encoder.encode(c.format, req)
	if err != nil {
		return Reply{}, core.Errorf(core.InvalidRequest, "the request cannot be sent: %w", err)
	}
	post, err := c.newPost(ctx, payload)
	if err != nil {
		return Reply{}, c.explain(core.AsError(unreachable(err)), nil)
	}
	var reply Reply
	err = c.ask(post, func(answer io.Reader) (err error) {
		reply, err = ReadReply(c.protocol, answer)
		return err
	})
	if err == nil {
		completeCalls(reply.Message.Calls, req.Messages)
	}
	return reply, err
}

// ask makes one attempt, and gives the body of a good answer to read.
func (c *Client) ask(req *http.Request, read func(io.Reader) error) error {
	req.Header.Set("User-Agent", "dshkit")
	header, err := c.exchange(req, read)
	switch {
	case err == nil:
		return nil
	case req.Context().Err() != nil:
		return context.Cause(req.Context())
	default:
		return c.explain(core.AsError(err), header)
	}
}

// exchange sends req and reads the answer, giving up after a silence of c.idle.
func (c *Client) exchange(req *http.Request, read func(io.Reader) error) (http.Header, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	silence := time.AfterFunc(c.idle, func() {
		cancel(core.Errorf(core.Transport, "the server sent nothing for %s", c.idle).WithHint("if the model is only slow, raise --idle-timeout"))
	})
	defer silence.Stop()

	resp, err := c.http.Do(req.WithContext(ctx))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), unreachable(err))
	}
	defer resp.Body.Close()
	silence.Reset(c.idle)
	stream := &watchedReader{resp.Body, func() { silence.Reset(c.idle) }}
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(stream, maxErrorBody)) // the status counts even if its body is lost
		return resp.Header, c.refusal(resp.StatusCode, string(text))
	}
	if err := read(stream); err != nil {
		if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
			err = core.Errorf(core.InvalidRequest, "the answer is a web page").WithHint(baseURLHint)
		}
		return resp.Header, cmp.Or(context.Cause(ctx), err)
	}
	// Only a body that is read to its end leaves the connection for the next step.
	silence.Reset(drainTimeout)
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.Header, nil
}

func (c *Client) newPost(ctx context.Context, payload body) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), payload.open())
	if err != nil {
		return nil, err
	}
	req.ContentLength = payload.size()
	req.GetBody = func() (io.ReadCloser, error) { return payload.open(), nil }
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", sse.ContentType)
	c.format.setHeaders(req.Header, c.key)
	return req, nil
}

// watchedReader sees every byte, and so the keep-alive comments that the event parser drops.
type watchedReader struct {
	io.Reader
	heard func()
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.heard()
	}
	return n, err
}

func unreachable(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper quotes the whole URL
	}
	return core.Errorf(core.Transport, "no answer: %v", err).WithHint("check the network, and that --base-url names a running server")
}

func (c *Client) refusal(status int, text string) error {
	failure := serverError(status, text)
	if status == http.StatusUnauthorized && c.key == "" {
		failure.Code, failure.Hint = core.NoAPIKey, "this endpoint needs a key: set DEEPSEEK_API_KEY"
	}
	return failure
}

// explain says where a failure came from, in one line with no secret, and keeps the server's Retry-After.
func (c *Client) explain(failure *core.Error, header http.Header) error {
	words := []rune(strings.Join(strings.Fields(c.conceal(failure.Message)), " "))
	if len(words) > maxErrorRunes {
		words = append(words[:maxErrorRunes], '…')
	}
	failure.Message = c.url.Host + ": " + string(words)
	if id := cmp.Or(header.Get("Request-Id"), header.Get("X-Request-Id"), header.Get("X-Deepseek-Request-Id"), header.Get("X-Ds-Trace-Id")); id != "" {
		failure.Message += fmt.Sprintf(" (request id %.100s)", c.conceal(id))
	}
	if !errors.Is(failure.Cause, ErrTooLarge) {
		failure.Cause = parseRetryAfter(header.Get("Retry-After")) // the first cause may quote a secret
	}
	return failure
}

// conceal removes our credentials from text, since servers quote those that they refuse.
func (c *Client) conceal(text string) string {
	password, _ := c.url.User.Password()
	for _, secret := range []string{c.key, password} {
		if len(secret) >= minSecretBytes {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
