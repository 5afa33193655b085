// Package headless is the agent: it works on a task with nobody watching, and stops by itself.
// Run sets a turn up, and loop.run is the loop.
package headless

import (
	"cmp"
	"context"
	"errors"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/mcp"
)

// Run carries out one turn. It is an agent.Runner.
func Run(ctx context.Context, task agent.Task) (agent.Result, error) {
	ctx, cancel := task.Spec.Limits.WithTimeout(ctx)
	defer cancel()

	return (&member{team: newTeam(task), box: mcp.New(task, builtInTools(task))}).work(ctx, task)
}

// work is the turn of one agent: the first, or a subagent.
func (m *member) work(ctx context.Context, task agent.Task) (agent.Result, error) {
	m.result = agent.Result{Model: task.Spec.Model, Usage: &llm.Usage{}}
	result := &m.result
	task = task.Listening(func(event agent.Event) { tally(result, event) })
	if err := m.prepare(task); err != nil {
		return *result, err
	}

	builtIn, lazy := m.box, mcp.NewLazy(task.History)
	model, tools := m.model(task, meteredModel(task)), cmp.Or(task.Tools, m.toolbox(task))
	tools = lazy.Answering(permitting(task, maskingWebhook(task, tools)))
	m.live = tools
	if task.Tap != nil {
		tools = task.Tap.Tools(task.Lane, tools)
	}
	tools = lazy.Hiding(tools)
	model = countingFailures(model, result)

	verifier, answer := newVerifier(task, builtIn.Box, result), ""
	briefing, work, err := verifier.begin(ctx)
	if work {
		task.Emit(agent.TurnStarted{Session: task.Session.ID, Turn: task.Session.Turns + 1})
		loop := newLoop(m, task, model, tools)
		loop.verifier, loop.pending = verifier, append(loop.pending, briefing...)
		answer, err = loop.run(ctx)
	}
	takenBack, closeErr := builtIn.Close()
	deny(task, "bash", takenBack)
	closeErr = errors.Join(closeErr, verifier.protector.finish(context.WithoutCancel(ctx)))
	if err = task.AlsoFailed(err, closeErr); err == nil {
		result.Answer = &answer
	}
	if work {
		task.Emit(agent.TurnEnded{Err: core.AsError(err)})
	}
	return *result, err
}

// countingFailures adds the tokens of an attempt that ends the run, which are paid for but in no event.
func countingFailures(model llm.Model, result *agent.Result) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		reply, err := model.Complete(ctx, request)
		if err != nil {
			addUsage(result, reply.Usage)
		}
		return reply, err
	})
}

func addUsage(result *agent.Result, usage *llm.Usage) {
	if result.Usage != nil && usage != nil {
		*result.Usage = result.Usage.Plus(*usage)
	}
}

func tally(result *agent.Result, event agent.Event) {
	switch event := event.(type) {
	case agent.Replied:
		result.Steps++
		if event.Reply.Usage == nil {
			result.Usage = nil
		}
		addUsage(result, event.Reply.Usage)
	case agent.Compacted:
		if event.Summary != "" && event.Usage == nil {
			result.Usage = nil
		}
		addUsage(result, event.Usage)
	case agent.CallStarted:
		result.ToolCalls++
	case agent.Retried:
		result.Retries++
		addUsage(result, event.Retry.Usage)
	case agent.Denied:
		result.Denied = append(result.Denied, event.Denial)
	}
}
