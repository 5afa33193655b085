package headless

import (
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// gauge knows the size of a conversation in tokens, and looks at each message once.
type gauge struct {
	counted         int // messages
	messages, tools int // estimates
	missed          int // by how much the estimate fell short of the last reported usage
}

func (g *gauge) tokens() int { return g.messages + g.tools + g.missed }

// follow takes in what a request has gained.
func (g *gauge) follow(request llm.Request) {
	g.messages += agent.Tokens(request.Messages[g.counted:]...)
	g.counted, g.tools = len(request.Messages), 0
	for _, tool := range request.Tools {
		g.tools += agent.TokensOf(len(tool.Description) + len(tool.Parameters))
	}
}

// correct only ever adds: a server that drops messages reports too few.
func (g *gauge) correct(usage *llm.Usage) {
	if usage != nil {
		g.missed = max(0, int(usage.Total()-usage.OutputTokens)-g.messages-g.tools)
	}
}

// of gives the size of some of the messages, with their share of the correction.
func (g *gauge) of(messages ...llm.Message) int {
	return int(int64(agent.Tokens(messages...)) * int64(g.tokens()) / int64(max(1, g.messages+g.tools)))
}

// recount follows a history that was rewritten.
func (g *gauge) recount(history []llm.Message) {
	before := max(1, g.messages+g.tools)
	g.counted, g.messages = len(history), agent.Tokens(history...)
	g.missed = int(int64(g.missed) * int64(g.messages+g.tools) / int64(before))
}

// check stops a request that has outgrown the stated window, if there is one, because some
// servers would drop its oldest messages, the task among them, and say nothing.
func (g *gauge) check(window int) error {
	if window == 0 || g.tokens() <= window {
		return nil
	}
	return core.Errorf(core.ContextWindow, "the conversation, about %d tokens, cannot be made to fit the context window of %d", g.tokens(), window).
		WithHint("split the task, or use a model with a larger --context-window")
}
