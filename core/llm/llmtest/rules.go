package llmtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
)

const (
	contextTokens   = 1_048_576
	maxOutputTokens = 393_216
)

// check returns the reason for which the real service would answer 400, in its key words.
func check(req Received, wire wireRequest, unreasoned map[string]bool) error {
	return cmp.Or(
		checkOptions(req.Protocol, wire),
		checkShapes(req.Protocol, wire.Messages),
		checkPairing(req.Protocol, wire.Messages),
		checkReasoning(req.Protocol, wire, unreasoned),
		checkLength(req.Body, wire),
	)
}

func (w wireRequest) thinks() bool { return w.Thinking.Type != "disabled" && w.Effort != "none" }

func (w wireRequest) forcesTool() bool {
	choice := gjson.ParseBytes(w.ToolChoice)
	return slices.Contains([]string{"required", "function", "any", "tool"}, cmp.Or(choice.Get("type").Str, choice.Str))
}

func checkOptions(protocol llm.Protocol, wire wireRequest) error {
	switch {
	case wire.Model == "":
		return errors.New("missing field `model`")
	case len(wire.Messages) == 0:
		return errors.New("empty input messages")
	case wire.MaxTokens == nil && protocol == llm.Messages:
		return errors.New("missing field `max_tokens`")
	case wire.MaxTokens != nil && (*wire.MaxTokens < 1 || *wire.MaxTokens > maxOutputTokens):
		return fmt.Errorf("the valid range of max_tokens is [1, %d]", maxOutputTokens)
	case wire.StreamOptions != nil && !wire.Stream:
		return errors.New("stream_options should be set along with stream = true")
	case wire.thinks() && wire.forcesTool():
		return errors.New("thinking mode does not support this tool_choice")
	}
	return nil
}

func checkShapes(protocol llm.Protocol, messages []wireMessage) error {
	checkShape := checkChatShape
	if protocol == llm.Messages {
		checkShape = checkBlocksShape
	}
	for i, message := range messages {
		if err := checkShape(message); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return nil
}

func checkChatShape(m wireMessage) error {
	switch {
	case !slices.Contains([]llm.Role{llm.System, "developer", llm.User, llm.Assistant, llm.Tool}, m.Role):
		return fmt.Errorf("unknown role %q", m.Role)
	case m.Content == nil && m.Role != llm.Assistant:
		return errors.New("missing field `content`")
	case m.Content == nil && len(m.Calls) == 0:
		return errors.New("invalid assistant message: content or tool_calls must be set")
	case m.Calls != nil && len(m.Calls) == 0:
		return errors.New("tool_calls must not be an empty array")
	}
	return nil
}

func checkBlocksShape(m wireMessage) error {
	if !slices.Contains([]llm.Role{llm.System, llm.User, llm.Assistant}, m.Role) {
		return fmt.Errorf("unknown role %q", m.Role)
	}
	if len(m.Content) == 0 {
		return errors.New("all messages must have non-empty content")
	}
	for _, b := range m.Content {
		if b.Type == "text" && b.Text == "" {
			return errors.New("text content blocks must be non-empty")
		}
		if b.Type == "tool_use" && b.Input.Kind() != '{' {
			return errors.New("tool_use.input must be an object")
		}
	}
	return nil
}

// pairing follows calls and their results through a history.
type pairing struct {
	protocol llm.Protocol
	open     []string
	seen     map[string]bool
}

func checkPairing(protocol llm.Protocol, messages []wireMessage) error {
	p := pairing{protocol: protocol, seen: map[string]bool{}}
	for _, message := range messages {
		for _, entry := range message.entries(protocol) {
			if err := p.add(entry); err != nil {
				return err
			}
		}
		// On Messages, one user message must hold all the results.
		if protocol == llm.Messages && message.Role == llm.User && len(p.open) > 0 {
			break
		}
	}
	return p.unanswered()
}

func (p *pairing) add(entry Message) error {
	if entry.Role == llm.Tool {
		i := slices.Index(p.open, entry.CallID)
		if i < 0 {
			return fmt.Errorf("the tool result %q must be a response to a preceding tool call", entry.CallID)
		}
		p.open = slices.Delete(p.open, i, i+1)
		return nil
	}
	if err := p.unanswered(); err != nil {
		return err
	}
	for _, call := range entry.Calls {
		if call.ID == "" || call.Name == "" || p.seen[call.ID] {
			return fmt.Errorf("tool calls must have a name and a unique id: %q", call.ID)
		}
		p.seen[call.ID], p.open = true, append(p.open, call.ID)
	}
	return nil
}

func (p *pairing) unanswered() error {
	switch ids := strings.Join(p.open, ", "); {
	case ids == "":
		return nil
	case p.protocol == llm.Messages:
		return fmt.Errorf("`tool_use` ids were found without `tool_result` blocks immediately after: %s", ids)
	default:
		return fmt.Errorf("insufficient tool messages following tool_calls message: %s", ids)
	}
}

// checkReasoning excuses only replies that this server gave with no reasoning:
// the real model always reasons, and a script need not.
func checkReasoning(protocol llm.Protocol, wire wireRequest, unreasoned map[string]bool) error {
	if len(wire.Tools) == 0 || !wire.thinks() {
		return nil
	}
	for i, message := range wire.Messages {
		if message.Role != llm.Assistant || message.hasReasoning() {
			continue
		}
		if entry := message.entries(protocol)[0]; !unreasoned[replyKey(entry.Text, entry.Calls)] {
			return fmt.Errorf("messages[%d]: the reasoning in the thinking mode must be passed back to the API", i)
		}
	}
	return nil
}

// replyKey recognises a reply when it comes back in a history.
func replyKey(text string, calls []Call) string {
	if len(calls) > 0 {
		return calls[0].ID
	}
	return text
}

func checkLength(body []byte, wire wireRequest) error {
	prompt, output := tokens(len(body)), int64(0)
	if wire.MaxTokens != nil {
		output = *wire.MaxTokens
	}
	if prompt+output <= contextTokens {
		return nil
	}
	return fmt.Errorf("this model's maximum context length is %d tokens. However, you requested %d tokens (%d in the messages, %d in the completion)",
		contextTokens, prompt+output, prompt, output)
}
