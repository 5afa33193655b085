package headless

import (
	"context"

	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/headless/sandbox"
	"dshkit/headless/tools"
)

// LiveModel is the real model, for a request that stands alone.
func LiveModel(task agent.Task) llm.Model {
	model := meteredModel(task)
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		var size gauge
		size.follow(request)
		if err := size.check(task.Spec.ContextWindow); err != nil {
			return llm.Reply{}, err
		}
		return model.Complete(ctx, request)
	})
}

// meteredModel is the real model, with what applies only to requests that are really sent.
func meteredModel(task agent.Task) llm.Model {
	var model llm.Model = llm.NewClient(task.Grant.Endpoint)
	model = fittingImages(model, task.Spec)
	if task.Budget != nil {
		model = task.Budget.Meter(model, billing.Payer{Session: task.Session.ID, Project: task.Root})
	}
	return llm.WithRetries(model, func(retry llm.Retry) { task.Emit(agent.Retried{Retry: retry}) })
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
		Sandbox:    sandbox.New(policyOf(task)),
	})
}

func policyOf(task agent.Task) sandbox.Policy {
	return sandbox.Policy{
		Mode:      task.Grant.Permission,
		Workspace: task.Dir,
		Original:  task.Original,
		Checkout:  checkoutOf(task),
		NoNetwork: task.Grant.NoNetwork,
		AddDirs:   task.Grant.AddDirs,
		Temp:      task.Temp,
		Cache:     task.CacheDir(),
		Home:      task.Grant.Home,
		Secrets:   task.Grant.Secrets,
		Vars:      task.Grant.Vars,
		SessionID: task.Session.ID,
	}
}

func checkoutOf(task agent.Task) string {
	if task.Worktree == nil {
		return ""
	}
	return task.Worktree.Path
}
