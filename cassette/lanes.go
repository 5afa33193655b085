package cassette

import (
	"context"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// childLane is a lane's name as an agent or a report has it, where the first agent's is empty.
func childLane(name string) string {
	if name == mainLane {
		return ""
	}
	return name
}

// Delegate implements agent.Tap.
func (r *recorder) Delegate(lane string, index int, _ llm.ToolCall) agent.Delegation {
	r.mu.Lock()
	defer r.mu.Unlock()
	return agent.Delegation{
		Lane:     agent.ChildLane(lane, len(r.lanes[lane]), index),
		Answered: func(output agent.Output) { r.answered(lane, output) },
	}
}

func (r *recorder) answered(lane string, output agent.Output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	step := r.lanes[lane][len(r.lanes[lane])-1]
	step.outputs, r.order = append(step.outputs, output), append(r.order, lane)
}

// inOrder returns the lane of each reply and result, as they happened.
// Effects build on each other across lanes, so this is the order of the file.
func (r *recorder) inOrder() []string {
	if r.order != nil {
		return r.order
	}
	var order []string // an imported run has one lane
	for _, step := range r.lanes[""] {
		order = append(order, make([]string, 1+len(step.outputs))...)
	}
	return order
}

// Delegate implements agent.Tap.
func (p *player) Delegate(name string, index int, call llm.ToolCall) agent.Delegation {
	lane := p.lane(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	at, found := lane.asked-1, true
	if p.live.Model {
		at, index, found = p.likeliestChild(lane, call)
	}
	if !found || p.run.start.Effects != "" { // an imported run has only the child's answer
		return agent.Delegation{}
	}
	asked := &lane.steps[at]
	child := agent.Delegation{Lane: agent.ChildLane(name, asked.Step, index), Answered: func(agent.Output) { lane.next++ }}
	var failure error
	if child.MayLoop = index >= len(asked.results); !child.MayLoop {
		recorded := &asked.results[index]
		if code := core.Code(recorded.Code); agent.IsOwnFailure(code) {
			failure = core.Errorf(code, "%s", strings.TrimPrefix(p.places.Expand(recorded.Result), agent.ChildFailed))
			child.MayLoop = code == core.Loop
		} else if recorded.IsError { // it was refused
			return agent.Delegation{}
		}
		lane.used[recorded] = true
	}
	p.lanes[child.Lane] = newLane(p.run.lanes[child.Lane], failure)
	p.started[child.Lane] = true
	return child
}

func newLane(steps []step, failure error) *lane {
	return &lane{steps: steps, used: map[*result]bool{}, failure: failure}
}

// likeliestChild finds the recorded call that a live model's stands for: an equal one, or else
// the next, since a prompt is prose. The child is still held to the calls of that lane.
func (p *player) likeliestChild(lane *lane, call llm.ToolCall) (at, index int, found bool) {
	key := agent.CallKey(call, p.task.Dir)
	for i, asked := range lane.steps {
		for j, stored := range asked.Calls {
			taken := p.started[agent.ChildLane(childLane(asked.Lane), asked.Step, j)] || j < len(asked.results) && lane.used[&asked.results[j]]
			switch {
			case stored.Name != agent.SubagentTool || taken:
			case agent.CallKey(p.places.RestoreCall(stored, ""), p.task.Dir) == key:
				return i, j, true
			case !found:
				at, index, found = i, j, true
			}
		}
	}
	if found {
		p.note("step %d: the prompt of a subagent is worded differently", lane.asked)
	}
	return at, index, found
}

// switchLane settles the replayed calls of the lane that acted last before another acts,
// so that each agent has seen the files as they were when it read them.
func (p *player) switchLane(ctx context.Context, name string, live agent.Toolbox) (err error) {
	if len(p.live.Tools) > 0 && p.actingTools != nil && p.acting != name {
		err = p.files.catchUp(ctx, p.actingTools)
	}
	p.acting, p.actingTools = name, live
	return err
}
