package llm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
)

const baseURLHint = "check --base-url (most local servers need /v1 at its end), --protocol and --model"

// serverError classifies what a server said. Status is 0 for an error inside a reply.
// Body may be any text: gateways answer in their own shapes, or in HTML.
func serverError(status int, body string) *core.Error {
	field := func(path string) string { return gjson.Get(body, path).Str }
	message := cmp.Or(field("error.message"), field("error"), field("message"), field("error_msg"), field("detail"), strings.TrimSpace(body), http.StatusText(status))
	if upstream := field("error.metadata.raw"); upstream != "" { // OpenRouter's own message names no cause
		message += ": " + upstream
	}
	wording := strings.ToLower(strings.Join([]string{message, field("error.type"), field("error.code")}, " "))

	lead := fmt.Sprintf("HTTP %d", status)
	if status == 0 {
		lead, status = "error in the reply", impliedStatus(body, wording)
	}
	code := classify(status, wording)
	failure := &core.Error{Code: code, Message: lead + ": " + message, Hint: hintFor(code)}
	switch {
	case mentions(wording, "enable-auto-tool-choice", "tool-call-parser"):
		failure.Hint = "start vLLM with --enable-auto-tool-choice and --tool-call-parser"
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		failure.Hint = "redirects are not followed: give the final address as --base-url"
	case status == http.StatusRequestEntityTooLarge:
		failure.Hint = "attach less, or start a new session: images and files are sent again with every request"
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		failure.Hint = baseURLHint
	}
	return failure
}

// impliedStatus is the status that an error would have had, had the reply not begun.
func impliedStatus(body, wording string) int {
	switch code := cmp.Or(gjson.Get(body, "error.code").Int(), gjson.Get(body, "code").Int()); {
	case code >= 400 && code < 600:
		return int(code)
	case mentions(wording, "authentication_error", "permission_error"):
		return http.StatusUnauthorized
	case mentions(wording, "rate_limit"):
		return http.StatusTooManyRequests
	case mentions(wording, "invalid_request", "not_found_error"):
		return http.StatusBadRequest
	default:
		return http.StatusInternalServerError
	}
}

// classify puts wording ahead of status: spent credit can come as 429, and overflow as 500.
func classify(status int, wording string) core.Code {
	switch {
	case status == http.StatusPaymentRequired || isAboutCredit(wording):
		return core.Quota
	case mentions(wording, "maximum context length", "context_length_exceeded", "exceed_context_size", "available context size", "prompt is too long", "exceeds the context window"):
		return core.ContextWindow
	case mentions(wording, "content exists risk", "content_filter", "content_policy", "requires moderation", "was flagged"):
		return core.ContentFilter
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return core.Auth
	case status == http.StatusTooManyRequests:
		return core.RateLimit
	case status == http.StatusRequestTimeout || status >= http.StatusInternalServerError:
		return core.Server
	default:
		return core.InvalidRequest
	}
}

func isAboutCredit(wording string) bool {
	wording = strings.ReplaceAll(wording, "_", " ")
	spent := mentions(wording, "quota", "usage limit") && mentions(wording, "insufficient", "exceeded", "exhausted", "reached")
	return spent && !mentions(wording, "per minute", "per second") ||
		mentions(wording, "insufficient balance", "insufficient credit", "credit balance", "billing error", "余额不足")
}

func mentions(wording string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(wording, phrase) })
}

func hintFor(code core.Code) string {
	switch code {
	case core.Auth:
		return "check that DEEPSEEK_API_KEY is a valid key for this endpoint"
	case core.Quota:
		return "top up the account, or use another key"
	case core.RateLimit:
		return "run fewer tasks at once, or try again later"
	case core.ContextWindow:
		return "split the task, start a new session, or use a model with a larger context"
	case core.ContentFilter:
		return "reword the task, or keep the refused text out of the model's reach"
	case core.InvalidRequest:
		return "check that the server offers this --model, and supports --effort if it is set"
	default:
		return "the fault is on the provider's side: try again later"
	}
}
