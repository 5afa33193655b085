package headless

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/headless/mcp"
)

const (
	maxDepth  = 3
	maxAtOnce = 8 // agents at work in one run; one that waits for its children is not
)

// team is what the agents of one run share. Its lock guards the rest.
type team struct {
	*actingLock
	stepsLeft int
	working   int
}

func newTeam(task agent.Task) *team {
	return &team{actingLock: newActingLock(task.Tap != nil), stepsLeft: task.Spec.Limits.MaxSteps, working: 1}
}

func (t *team) takeStep() bool {
	t.stepsLeft--
	return t.stepsLeft >= 0
}

// each calls do for every number below count, in parallel as far as there is room, and always with the lock held.
// The caller works too, so that a deep tree cannot wait for itself.
func (t *team) each(count int, do func(int)) {
	next, helping, allDone := 0, 0, make(chan struct{})
	workers := min(count, 1+maxAtOnce-t.working)
	work := func() {
		for next < count {
			next++
			do(next - 1)
		}
	}
	callerWaits := false
	for range workers - 1 {
		place := t.queue()
		helping, t.working = helping+1, t.working+1
		go func() {
			t.acquire(place)
			work()
			if helping--; helping == 0 && callerWaits {
				close(allDone) // the lock passes to the caller
				return
			}
			t.working--
			t.release()
		}()
	}
	work()
	if callerWaits = helping > 0; callerWaits {
		t.working--
		t.release()
		<-allDone
	}
}

// member is one agent of a team.
type member struct {
	*team
	depth  int
	box    *mcp.Box
	live   agent.Toolbox // beneath the Tap, with all the caller's restrictions
	skills skills
	result agent.Result
}

// toolbox is the built-in tools and the subagent tool, of which a call is only checked here.
type toolbox struct {
	*mcp.Box
	member  *member
	overlap bool // commands may run beside the calls of other agents
}

func (m *member) toolbox(task agent.Task) agent.Toolbox {
	box := toolbox{Box: m.box, member: m, overlap: task.Tap == nil && task.Gate == nil}
	return m.skills.offeredWith(withVision(box, task, &m.result))
}

// Specs is the same at every depth, so that all agents share a cached prefix.
func (t toolbox) Specs(ctx context.Context) ([]llm.ToolSpec, error) {
	specs, err := t.Box.Specs(ctx)
	return append(specs, llm.ToolSpec{
		Name: agent.SubagentTool,
		Description: "Give a separable task to a new agent with your tools and workspace, and get its answer. " +
			"It sees only the prompt. Calls in one reply run in parallel: keep them to different files.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"description":{"type":"string","description":"A few words"},` +
			`"prompt":{"type":"string"}},"required":["description","prompt"]}`),
	}), err
}

func (t toolbox) Call(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
	if call.Name == agent.SubagentTool {
		return t.member.check(call), nil
	}
	if t.overlap && (call.Name == "bash" || call.Name == "job_output") {
		defer t.member.yield()()
	}
	return t.Box.Call(ctx, call)
}

func (m *member) check(call llm.ToolCall) agent.Output {
	switch {
	case m.depth >= maxDepth:
		return agent.Output{IsError: true, Text: fmt.Sprintf("Error: subagents go at most %d deep; do this yourself", maxDepth)}
	case !gjson.Valid(call.Arguments) || strings.TrimSpace(gjson.Get(call.Arguments, "prompt").Str) == "":
		return agent.Output{IsError: true, Code: "INVALID_ARGS", Text: "Error: subagent takes a JSON object whose prompt is the whole task, as text"}
	}
	return agent.Output{}
}
