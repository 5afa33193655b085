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

// Base is a base URL taken apart. People give it with or without the folders and the path that an API adds.
type Base struct {
	Root          url.URL // with none of those
	Anthropic, V1 bool    // which of the folders it had
}

// IsDeepSeek reports whether b is DeepSeek's own service.
func (b Base) IsDeepSeek() bool { return strings.EqualFold(b.Root.Hostname(), deepSeekHost) }

// Base reports a usage error if e cannot be used. The error quotes neither
// the URL nor the key: a password cannot be picked out of a URL that does not parse.
func (e Endpoint) Base() (Base, error) {
	given, err := url.Parse(cmp.Or(strings.TrimSpace(e.BaseURL), DefaultBaseURL))
	switch {
	case err != nil || given.Hostname() == "" || given.Scheme != "http" && given.Scheme != "https":
		return Base{}, core.Errorf(core.Usage, "the base URL is not an http or https address").
			WithHint("write --base-url or DEEPSEEK_BASE_URL like %s or http://localhost:11434/v1", DefaultBaseURL)
	case e.Protocol != "" && e.Protocol != Chat && e.Protocol != Messages:
		return Base{}, core.Errorf(core.Usage, "%q is not a protocol", e.Protocol).WithHint("use %s or %s", Chat, Messages)
	case strings.ContainsFunc(e.key(), func(r rune) bool { return r < ' ' || r > '~' }):
		return Base{}, core.Errorf(core.Usage, "the API key holds a character that no key has").WithHint("copy DEEPSEEK_API_KEY again")
	case e.IdleTimeout < 0:
		return Base{}, core.Errorf(core.Usage, "the idle timeout %s is negative", e.IdleTimeout).WithHint("write --idle-timeout like 120s")
	}
	base := Base{Root: *given}
	path := strings.TrimSuffix(strings.TrimRight(given.Path, "/"), "/chat/completions")
	if strings.HasSuffix(path, "/v1/messages") {
		path = strings.TrimSuffix(path, "/messages")
	}
	path, base.V1 = strings.CutSuffix(path, "/v1")
	base.Root.Path, base.Anthropic = strings.CutSuffix(path, "/anthropic")
	return base, nil
}

// Validate reports a usage error if e cannot be used.
func (e Endpoint) Validate() error {
	_, err := e.Base()
	return err
}

// NeedsKey reports whether a request with no key is sure to be refused.
func NeedsKey(endpoint Endpoint, model string) bool {
	base, err := endpoint.Base()
	return isHosted(model) || err == nil && base.IsDeepSeek()
}

func (e Endpoint) key() string { return strings.TrimSpace(e.Key) }

// resolve returns the URL that requests are posted to, and the protocol spoken there. Protocol may be empty.
func (b Base) resolve(protocol Protocol) (url.URL, Protocol) {
	if protocol == "" && b.Anthropic {
		protocol = Messages
	}
	target := b.Root
	switch {
	case protocol == Messages && b.IsDeepSeek():
		target.Path = "/anthropic/v1/messages"
	case protocol == Messages && b.Anthropic:
		target.Path += "/anthropic/v1/messages"
	case protocol == Messages:
		target.Path += "/v1/messages"
	case b.V1 && !b.Anthropic:
		target.Path += "/v1/chat/completions"
	default:
		target.Path += "/chat/completions"
	}
	return target, cmp.Or(protocol, Chat)
}
