package headless

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// child is a call for which a subagent runs.
type child struct {
	agent.Delegation
	call   llm.ToolCall
	output agent.Output
	stop   error // what ends the whole run
}

// delegate runs the subagents that a step's calls ask for, and returns them by the index of their call.
func (l *loop) delegate(ctx context.Context, calls []llm.ToolCall) map[int]*child {
	byIndex := map[int]*child{}
	var children []*child
	for i, call := range calls {
		if call.Name != agent.SubagentTool || !l.mayDelegate(ctx, call) {
			continue
		}
		c := &child{call: call, Delegation: agent.Delegation{Lane: agent.ChildLane(l.task.Lane, l.step, i), Answered: func(agent.Output) {}}}
		if l.task.Tap != nil {
			c.Delegation = l.task.Tap.Delegate(l.task.Lane, i, call)
		}
		if c.Lane != "" {
			byIndex[i], children = c, append(children, c)
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var emitting sync.Mutex // retries are emitted without the acting lock
	l.member.each(len(children), func(i int) {
		c := children[i]
		c.output, c.stop = l.runChild(ctx, c, &emitting)
		// The others meet a limit at their next request. What they have in flight is paid for, and is kept.
		if c.stop != nil && agent.StatusOf(c.stop) != agent.Limited {
			cancel(c.stop)
		}
	})
	for _, c := range children {
		if c.stop != nil {
			c.stop = cmp.Or(context.Cause(ctx), c.stop)
		}
	}
	return byIndex
}

// mayDelegate leaves a call that is refused to be made, and recorded, like any other.
func (l *loop) mayDelegate(ctx context.Context, call llm.ToolCall) bool {
	if l.member.check(call).IsError {
		return false
	}
	if l.task.Spec.Limits.Scripted {
		return true // the cassette knows
	}
	verdict, err := l.member.live.Call(ctx, call)
	return err == nil && !verdict.IsError
}

func (l *loop) runChild(ctx context.Context, c *child, emitting *sync.Mutex) (agent.Output, error) {
	if ctx.Err() != nil {
		return agent.Output{}, context.Cause(ctx)
	}
	task := childTask(l.task, c)
	task.Emit = func(event agent.Event) {
		switch event.(type) {
		case agent.Warned, agent.Delegated:
		default:
			event = agent.Delegated{Lane: c.Lane, Event: event}
		}
		emitting.Lock()
		defer emitting.Unlock()
		l.task.Emit(event)
	}
	m := &member{team: l.member.team, depth: l.member.depth + 1, box: l.member.box.Child(c.Lane)}
	run := m.work
	if task.LogChild != nil {
		run = task.LogChild(run)
	}
	result, err := run(ctx, task)
	l.member.include(result)
	switch failure := core.AsError(err); {
	case err == nil:
		return agent.Output{Text: cmp.Or(*result.Answer, "(the subagent finished without an answer)")}, nil
	case agent.IsOwnFailure(failure.Code):
		return agent.Output{IsError: true, Code: string(failure.Code), Text: agent.ChildFailed + failure.Message}, nil
	}
	return agent.Output{}, err
}

// childTask keeps all that the parent may do, and of what the user asked only the model and the limits.
func childTask(task agent.Task, c *child) agent.Task {
	asked := task.Spec
	task.Spec = agent.Spec{
		Prompt: gjson.Get(c.call.Arguments, "prompt").Str,
		Model:  asked.Model, VisionModel: asked.VisionModel, Effort: asked.Effort, ContextWindow: asked.ContextWindow, Limits: asked.Limits, Gated: asked.Gated,
	}
	task.Spec.Limits.Scripted = asked.Limits.Scripted && !c.MayLoop
	task.Lane, task.History, task.Session = c.Lane, nil, agent.Session{}
	return task
}

func (m *member) include(child agent.Result) {
	total := &m.result
	total.Steps, total.ToolCalls, total.Retries = total.Steps+child.Steps, total.ToolCalls+child.ToolCalls, total.Retries+child.Retries
	total.Denied = slices.Concat(total.Denied, child.Denied)
	if child.Usage == nil && child.Steps > 0 {
		total.Usage = nil
	}
	addUsage(total, child.Usage)
}

// answer gives the parent a child's result. One that was finished is worth keeping also when the run stops.
func (c *child) answer(stop error) (agent.Output, error) {
	if c.stop != nil {
		return stopped(c.stop), cmp.Or(stop, c.stop)
	}
	if stop == nil {
		c.Answered(c.output)
	}
	return c.output, stop
}
