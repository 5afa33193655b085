package headless

import (
	"context"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/headless/sandbox"
	"dshkit/headless/tools"
)

// LiveModel is the real model, with what applies only to requests that are really sent.
func LiveModel(task agent.Task) llm.Model {
	var model llm.Model = llm.NewClient(task.Grant.Endpoint)
	model = withoutImages(model, task.Spec)
	if task.Budget != nil {
		model = task.Budget.Meter(model, billing.Payer{Session: task.Session.ID, Project: task.Root})
	}
	model = llm.WithRetries(model, func(retry llm.Retry) { task.Emit(agent.Retried{Retry: retry}) })
	if window := task.Spec.ContextWindow; window > 0 {
		model = withinWindow(model, window)
	}
	return model
}

// withinWindow stops a conversation that has outgrown the model, because some
// servers would drop its oldest messages, the task among them, and say nothing.
func withinWindow(model llm.Model, window int) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		if tokens := estimateTokens(request); tokens > window {
			return llm.Reply{}, core.Errorf(core.ContextWindow, "the conversation, about %d tokens, no longer fits the context window of %d", tokens, window).
				WithHint("split the task, or use a model with a larger --context-window")
		}
		return model.Complete(ctx, request)
	})
}

func estimateTokens(request llm.Request) int {
	const bytesPerToken, bytesPerEntry = 4, 16
	size := 0
	for _, tool := range request.Tools {
		size += bytesPerEntry + len(tool.Description) + len(tool.Parameters)
	}
	for _, message := range request.Messages {
		size += bytesPerEntry + len(message.Text) + len(message.Reasoning)
		for _, call := range message.Calls {
			size += bytesPerEntry + len(call.Arguments)
		}
	}
	return size / bytesPerToken
}

func builtInTools(task agent.Task) *tools.Box {
	return tools.New(tools.Config{
		Dir:        task.Dir,
		Redirect:   task.Redirect,
		Gate:       task.Gate,
		Vars:       task.Grant.Vars,
		Changes:    task.Changes,
		Effects:    task.Tap != nil,
		Images:     canLook(task.Spec),
		Hidden:     task.OwnFiles(),
		Permission: task.Grant.Permission,
		Home:       task.Grant.Home,
		Sandbox: sandbox.New(sandbox.Policy{
			Mode:      task.Grant.Permission,
			Workspace: task.Dir,
			Original:  task.Original,
			Checkout:  checkoutOf(task),
			AddDirs:   task.Grant.AddDirs,
			Temp:      task.Temp,
			Cache:     task.CacheDir(),
			Home:      task.Grant.Home,
			Vars:      task.Grant.Vars,
			SessionID: task.Session.ID,
		}),
	})
}

func checkoutOf(task agent.Task) string {
	if task.Worktree == nil {
		return ""
	}
	return task.Worktree.Path
}
