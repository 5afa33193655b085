package headless

import (
	"context"
	"slices"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// loop is one turn: it asks the model and runs its calls until the model has no more.
type loop struct {
	member       *member
	task         agent.Task
	model        llm.Model
	tools        agent.Toolbox
	instructions *instructions
	repeats      repeatGuard
	compactor    compactor
	verifier     *verifier

	final   *agent.Output // of a call that ends the turn
	step    int
	history []llm.Message
	pending []llm.Message // join the history when the next step starts
}

func newLoop(member *member, task agent.Task, model llm.Model, tools agent.Toolbox) *loop {
	instructions := newInstructions(task)
	l := &loop{
		member: member, task: task, model: model, tools: tools, instructions: instructions,
		repeats: repeatGuard{dir: task.Dir},
		history: slices.Clone(task.History),
		pending: opening(task, append(instructions.atStart(), member.skills.opening(task)...)),
	}
	l.compactor = compactor{task: task, acting: member.actingLock, history: &l.history}
	return l
}

func (l *loop) run(ctx context.Context) (answer string, err error) {
	for step := 1; l.member.takeStep(); step++ {
		l.step = step
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		l.task.Emit(agent.StepStarted{Step: step})
		reply, err := l.ask(ctx)
		if err == nil {
			err = l.act(ctx, reply)
		}
		l.task.Emit(agent.StepEnded{})
		if l.final != nil {
			return l.final.Text, err
		}
		if err == nil && len(reply.Message.Calls) == 0 {
			var feedback []llm.Message
			if feedback, err = l.verifier.stopped(ctx, reply.Message.Text); feedback != nil {
				l.pending = append(l.pending, feedback...)
				continue
			}
		}
		if err != nil || len(reply.Message.Calls) == 0 {
			return reply.Message.Text, err
		}
	}
	return "", core.Errorf(core.MaxSteps, "the task was not finished at the limit of steps (%d)", l.task.Spec.Limits.MaxSteps).
		WithHint("raise --max-steps")
}

func (l *loop) ask(ctx context.Context) (llm.Reply, error) {
	for _, message := range l.pending {
		at := len(l.history)
		if message.Role == llm.System {
			at = 0
		}
		l.history = slices.Insert(l.history, at, message)
		l.task.Emit(agent.MessageAdded{Message: message})
	}
	if l.step == 1 {
		l.compactor.opening = l.pending
	}
	l.pending = nil

	specs, err := l.tools.Specs(ctx)
	if err != nil {
		return llm.Reply{}, err
	}
	request := llm.Request{Model: l.task.Spec.Model, Effort: l.task.Spec.Effort, Tools: specs, Messages: l.history}
	l.task.Emit(agent.Requested{Request: request})
	reply, err := l.compactor.complete(ctx, l.model, request)
	if err != nil {
		return llm.Reply{}, err
	}
	l.history = append(l.history, reply.Message)
	l.task.Emit(agent.Replied{Reply: reply})
	return reply, nil
}

// act gives every call a result, also those that it does not run: a server
// refuses for ever a conversation in which one is missing.
func (l *loop) act(ctx context.Context, reply llm.Reply) (stop error) {
	if reply.Cut {
		stop = core.Errorf(core.MaxTokens, "the model's reply was cut off at its output limit").
			WithHint("ask for less at once, or lower --effort")
	}
	calls := reply.Message.Calls
	outputs := make([]agent.Output, len(calls))
	var children map[int]*child
	for i, call := range calls {
		l.task.Emit(agent.CallStarted{Call: call})
		if call.Name == agent.SubagentTool && children == nil && stop == nil && l.task.Tools == nil {
			children = l.delegate(ctx, calls)
		}
		if child := children[i]; child != nil {
			outputs[i], stop = child.answer(stop)
		} else {
			outputs[i], stop = l.call(ctx, call, stop)
		}
		l.history = append(l.history, outputs[i].Message(call))
		l.pending = append(l.pending, l.instructions.near(outputs[i].Path)...)
		l.pending = append(l.pending, shownBy(call, outputs[i])...)
		l.task.Emit(agent.CallFinished{Call: call, Output: outputs[i]})
		deny(l.task, call.Name, outputs[i].Denied)
		if outputs[i].Final {
			l.final = &outputs[i]
		}
	}
	if stop != nil || len(calls) == 0 || l.final != nil || l.task.Spec.Limits.Scripted {
		return stop
	}
	reminder, stop := l.repeats.check(calls, outputs)
	l.pending = append(l.pending, reminder...)
	return stop
}

func (l *loop) call(ctx context.Context, call llm.ToolCall, stop error) (agent.Output, error) {
	if stop == nil {
		stop = context.Cause(ctx)
	}
	if stop != nil {
		return agent.Output{IsError: true, Text: "Error: this call was not run: " + stop.Error()}, stop
	}
	output, err := l.tools.Call(ctx, call)
	if err != nil {
		return stopped(err), err
	}
	return output, nil
}

func stopped(cause error) agent.Output {
	return agent.Output{IsError: true, Text: "Error: this call was stopped, and may have done part of its work: " + cause.Error()}
}

func deny(task agent.Task, tool string, reasons []string) {
	for _, reason := range reasons {
		task.Emit(agent.Denied{Denial: agent.Denial{Tool: tool, Reason: reason}})
	}
}
