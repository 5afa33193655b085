package llm

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"dshkit/core"
)

// What an Endpoint uses in place of its zero values.
const (
	DefaultBaseURL     = "https://" + deepSeekHost
	DefaultIdleTimeout = 2 * time.Minute
)

const deepSeekHost = "api.deepseek.com"

// Validate reports a usage error if e cannot be used. The error quotes neither
// the URL nor the key: a password cannot be picked out of a URL that does not parse.
func (e Endpoint) Validate() error {
	_, _, err := e.resolve()
	return err
}

// NeedsKey reports whether a request with no key is sure to be refused.
func NeedsKey(endpoint Endpoint, model string) bool {
	target, _, err := endpoint.resolve()
	return isHosted(model) || err == nil && isDeepSeek(target)
}

// isHosted reports whether model is one that DeepSeek's service offers.
func isHosted(model string) bool {
	switch model {
	case "deepseek-flash", "deepseek-v4-pro", "deepseek-v4-flash", "deepseek-v4-flash-vision-exp":
		return true
	default:
		return false
	}
}

func isDeepSeek(target *url.URL) bool { return strings.EqualFold(target.Hostname(), deepSeekHost) }

func (e Endpoint) key() string { return strings.TrimSpace(e.Key) }

// resolve returns the URL that requests are posted to, and the protocol spoken there.
func (e Endpoint) resolve() (*url.URL, Protocol, error) {
	target, err := url.Parse(cmp.Or(strings.TrimSpace(e.BaseURL), DefaultBaseURL))
	switch {
	case err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https":
		return nil, "", core.Errorf(core.Usage, "the base URL is not an http or https address").
			WithHint("write --base-url or DEEPSEEK_BASE_URL like %s or http://localhost:11434/v1", DefaultBaseURL)
	case e.Protocol != "" && e.Protocol != Chat && e.Protocol != Messages:
		return nil, "", core.Errorf(core.Usage, "%q is not a protocol", e.Protocol).WithHint("use %s or %s", Chat, Messages)
	case strings.ContainsFunc(e.key(), func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, "", core.Errorf(core.Usage, "the API key holds a character that no key has").WithHint("copy DEEPSEEK_API_KEY again")
	case e.IdleTimeout < 0:
		return nil, "", core.Errorf(core.Usage, "the idle timeout %s is negative", e.IdleTimeout).WithHint("write --idle-timeout like 120s")
	}
	base := strings.TrimSuffix(strings.TrimRight(target.Path, "/"), "/chat/completions")
	root := strings.TrimSuffix(base, "/v1")
	origin, anthropic := strings.CutSuffix(root, "/anthropic")
	switch {
	case e.Protocol == Messages && isDeepSeek(target):
		target.Path = "/anthropic/v1/messages"
		return target, Messages, nil
	case e.Protocol == Messages || e.Protocol == "" && anthropic:
		target.Path = root + "/v1/messages"
		return target, Messages, nil
	case anthropic:
		base = origin
	}
	target.Path = base + "/chat/completions"
	return target, Chat, nil
}
