package cassette

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Tools implements agent.Tap.
func (p *player) Tools(name string, live agent.Toolbox) agent.Toolbox {
	lane := p.lane(name)
	if name == "" {
		p.mainTools = live
	}
	return tapped{Toolbox: p.recordedTools(live), call: func(ctx context.Context, call llm.ToolCall) (agent.Output, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.live.Model && isAnsweredFreely(call.Name) {
			return answerFreely(ctx, live, call)
		}
		if err := p.switchLane(ctx, name, live); err != nil {
			return agent.Output{}, err
		}
		recorded, err := p.claim(lane, call)
		if err != nil {
			return agent.Output{}, err
		}
		if p.loadsSkill(recorded) {
			return p.checkSkill(ctx, live, call, recorded)
		}
		if p.live.matches(call.Name) && !recorded.wasRefused() {
			return p.callLive(ctx, live, call, recorded)
		}
		p.files.replayed(recorded)
		return p.output(recorded), nil
	}}
}

// isAnsweredFreely tells the tools that a live model may call as it likes, or not at all:
// a todo list is prose, and load_tools only reads the recorded list of tools.
func isAnsweredFreely(tool string) bool { return tool == "todo_write" || tool == agent.LoadTools }

func answerFreely(ctx context.Context, live agent.Toolbox, call llm.ToolCall) (agent.Output, error) {
	if call.Name == agent.LoadTools {
		return live.Call(ctx, call)
	}
	return agent.Output{Text: "Updated todo list."}, nil
}

// wasRefused tells a call that must not go live: the gate or the rule that stopped it may not be here.
func (r *result) wasRefused() bool { return r.Code == agent.GateRejected || r.Code == agent.ToolDenied }

// claim takes the recorded result of a call. Equal calls take theirs in recorded order.
func (p *player) claim(lane *lane, call llm.ToolCall) (*result, error) {
	miss := Divergence{Lane: p.acting, Step: lane.asked, Kind: OtherCall, Where: agent.Describe(call)}
	if !p.live.Model {
		results := lane.steps[lane.asked-1].results
		if lane.next++; lane.next > len(results) {
			return nil, cmp.Or(p.recordedEnding(), miss.AsError())
		}
		return &results[lane.next-1], nil
	}

	if lane.byKey == nil {
		lane.byKey = map[string][]*result{}
		for recorded := range resultsOf(lane.steps) {
			key := p.keyOf(recorded)
			lane.byKey[key] = append(lane.byKey[key], recorded)
		}
	}
	equal := lane.byKey[agent.CallKey(call, p.task.Dir)]
	if i := slices.IndexFunc(equal, func(r *result) bool { return !lane.used[r] }); i >= 0 {
		lane.used[equal[i]] = true
		return equal[i], nil
	}
	if miss.Diff = p.nearestUnused(lane, call); len(equal) > 0 {
		miss.Diff = fmt.Sprintf("-made %d times\n+made %d times", len(equal), len(equal)+1)
	}
	return nil, miss.AsError()
}

func (p *player) keyOf(recorded *result) string {
	return agent.CallKey(p.places.RestoreCall(recorded.call, ""), p.task.Dir)
}

// nearestUnused shows how a call differs from the first recorded one to the same tool that is still to come.
func (p *player) nearestUnused(lane *lane, call llm.ToolCall) string {
	nearest := ""
	for recorded := range resultsOf(lane.steps) {
		if !lane.used[recorded] && recorded.Name == call.Name {
			nearest = p.places.Hide(p.keyOf(recorded))
			break
		}
	}
	return p.matcher.diff(nearest, agent.CallKey(call, p.task.Dir))
}

func (p *player) output(recorded *result) agent.Output {
	output := agent.Output{
		Text: p.places.Expand(recorded.Result), IsError: recorded.IsError, Code: recorded.Code,
		Image: recorded.Image, Path: recorded.Path, Background: recorded.Background, Final: recorded.Final,
	}
	for _, reason := range recorded.Denied {
		output.Denied = append(output.Denied, p.places.Expand(reason))
	}
	return output
}

// callLive runs a call on the files as the cassette has left them, and checks what comes of it.
func (p *player) callLive(ctx context.Context, live agent.Toolbox, call llm.ToolCall, recorded *result) (agent.Output, error) {
	if err := p.files.catchUp(ctx, live); err != nil {
		return agent.Output{}, err
	}
	output, err := live.Call(ctx, call)
	if err != nil {
		return output, err
	}
	p.liveCalls++
	p.files.ranLive(recorded, output.Effect)

	if _, diff, differs := p.matcherFor(call).Difference(recorded.Result, output.Text); differs && !recorded.Private {
		if err := p.differ(Divergence{Lane: p.acting, Step: recorded.Step, Kind: OtherResult, Where: agent.Describe(call), Diff: diff}); err != nil {
			return output, err
		}
	}
	// With a process at work, or calls in another order, only the end state is certain.
	if !p.files.unsettled && !p.live.Model && p.run.start.Effects == "" {
		if err := p.checkFiles(p.acting, recorded.Step); err != nil {
			return output, err
		}
	}
	// The recorded text, so that the repeat guard sees what it saw then.
	if !recorded.Private {
		output.Text = p.places.Expand(recorded.Result)
	}
	return output, nil
}

// matcherFor overlooks what a call's result may differ in between two runs on the same code.
func (p *player) matcherFor(call llm.ToolCall) Matcher {
	if !isShell(call.Name) && call.Name != string(agent.Verify) {
		return p.matcher
	}
	return p.matcher.overlooking(gitMasks(gjson.Get(call.Arguments, "command").Str).apply).overlooking(p.steadyShellOutput)
}

func (p *player) steadyShellOutput(text string) string {
	text = strings.TrimSuffix(withoutMentions(text, p.unseen), "(no output)")
	return strings.TrimRight(inAnyOrder(shellMasks().apply(text)), "\n")
}

// allowForEffects decides whether live tools can be held to the run's changes to files.
func (p *player) allowForEffects() {
	switch known := p.run.start.Effects; {
	case len(p.live.Tools) == 0:
	case known == effectsUnknown:
		p.note("the cassette does not know what the run did to files: none was set back, and none is compared")
	case known == effectsAtEnd && p.replaysWrites():
		p.note("the cassette knows only the sum of the run's changes: live calls do not see those of replayed ones, and no file is compared")
	default:
		p.comparesFiles = true
	}
}

func (p *player) replaysWrites() bool {
	for recorded := range p.run.results {
		if !isReadOnly(recorded.Name) && !p.live.matches(recorded.Name) {
			return true
		}
	}
	return false
}

func (p *player) checkFiles(lane string, step int) error {
	recorded, live := p.files.sinceLastCheck()
	if where, diff, differs := p.matcher.Difference(recorded, live); differs {
		return p.differ(Divergence{Lane: lane, Step: step, Kind: OtherEffect, Where: where, Diff: diff})
	}
	return nil
}

// finishFiles settles what happened after the last result.
func (p *player) finishFiles(ctx context.Context, step int) error {
	last := &result{edits: p.run.lastEdits}
	if len(p.live.Tools) == 0 {
		p.files.unwritten = p.run.net // the same, unless a live model changed the order
		return nil
	}
	if !p.comparesFiles {
		return nil
	}
	edits, err := p.task.Changes.Step(ctx)
	if err != nil {
		return err
	}
	// A run that was stopped in mid-call left changes that no live call has made.
	if p.run.start.Effects == effectsAtEnd || p.live.Shell() && (p.run.end.Error == nil || p.files.unsettled) {
		p.files.ranLive(last, edits)
	} else {
		p.files.replayed(last)
	}
	return p.checkFiles("", step)
}
