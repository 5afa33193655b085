package llm

import (
	"context"
	"io"
	"net/http"
	"strings"

	"dshkit/core"
)

const maxAccountBytes = 1 << 20

// Account asks for a document about the key's account, such as /user/balance, and gives it to read.
// It retries as WithRetries does, and tells notify before each wait.
func (c *Client) Account(ctx context.Context, path string, read func([]byte) error, notify func(Retry)) error {
	if c.invalid != nil {
		return c.invalid
	}
	target := c.base.Root
	target.Path = strings.TrimSuffix(target.Path, "/beta") + path
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return c.explain(core.AsError(unreachable(err)), nil)
	}
	req.Header.Set("Accept", "application/json")
	chatFormat{}.setHeaders(req.Header, c.key) // a bearer token, whatever the model's protocol
	return retry(ctx, func() error {
		return c.ask(req, func(answer io.Reader) error {
			document, err := io.ReadAll(io.LimitReader(answer, maxAccountBytes+1))
			switch {
			case err != nil:
				return unreachable(err)
			case len(document) > maxAccountBytes:
				return core.Errorf(core.InvalidRequest, "the answer is larger than 1 MiB")
			}
			return read(document)
		})
	}, notify)
}
