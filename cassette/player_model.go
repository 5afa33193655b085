package cassette

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Model implements agent.Tap.
func (p *player) Model(name string, live llm.Model) llm.Model {
	lane := p.lane(name)
	return llm.ModelFunc(func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		lane.asked, lane.next = lane.asked+1, 0
		if p.live.Model {
			return p.askLive(ctx, live, lane, request)
		}
		if lane.asked > len(lane.steps) {
			beyond := Divergence{Lane: name, Step: lane.asked, Kind: OtherCall, Where: "a further request"}
			return llm.Reply{}, cmp.Or(lane.failure, p.recordedEnding(), beyond.AsError())
		}
		recorded := lane.steps[lane.asked-1]
		if err := p.checkRequest(recorded, request); err != nil {
			return llm.Reply{}, err
		}
		return p.reply(recorded), nil
	})
}

// checkRequest compares the parts of a request that the user controls and that are new in it.
func (p *player) checkRequest(recorded step, request llm.Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	added := additions(request)
	was, now := requestParts(recorded.Add), requestParts(added)
	if p.reworded != nil {
		if _, _, differs := p.matcher.Difference(was, now); differs {
			p.reword(recorded, added)
			clear(was)
			clear(now)
		}
	}
	if recorded.Step == 1 && recorded.Lane == mainLane {
		start := p.run.start
		describeStart(was, start.spec(), start.History)
		describeStart(now, p.task.Spec, dialogue(p.task.History))
	}
	if where, diff, differs := p.matcher.Difference(was, now); differs {
		return p.differ(Divergence{Lane: childLane(recorded.Lane), Step: recorded.Step, Kind: OtherRequest, Where: where, Diff: diff})
	}
	return nil
}

func (p *player) reword(recorded step, added []addition) {
	for i := range added {
		added[i].Text = p.places.hideInFile(added[i].Text)
	}
	p.reworded[recorded.line] = added
}

// requestParts names each part as a user would look for it.
func requestParts(added []addition) map[string]string {
	parts := map[string]string{}
	for _, instructions := range added {
		parts[instructions.File] = instructions.Text
	}
	return parts
}

func describeStart(parts map[string]string, spec agent.Spec, history []pastMessage) {
	var earlier strings.Builder
	for _, said := range history {
		fmt.Fprintf(&earlier, "%s: %s\n", said.Role, said.Text)
	}
	parts["the command"] = cmp.Or(spec.Job, "run")
	parts["the task"] = strings.TrimSpace(spec.Prompt)
	for i, attached := range spec.Attachments {
		if attached.Image != nil {
			attached.Text += attached.Image.Digest()
		}
		parts[fmt.Sprintf("attachment %d", i+1)] = attached.Name + "\n" + attached.Text
	}
	parts["the earlier turns"] = earlier.String()
	parts["--skill"] = strings.Join(spec.Skills, "\n")
	parts["--plan"] = fmt.Sprint(spec.Plan)
	describeProof(parts, spec.Proof)
	parts["--model"] = spec.Model
	parts["--vision-model"] = spec.VisionModel
	parts["--effort"] = string(spec.Effort)
}

func (p *player) reply(recorded step) llm.Reply {
	message := llm.Message{
		Role: llm.Assistant, Source: llm.FromModel,
		Text: p.places.Expand(recorded.Text), Reasoning: p.places.Expand(recorded.Reasoning),
	}
	for i, call := range recorded.Calls {
		// Unique in the session, which may be resumed with a live model.
		id := fmt.Sprintf("call_%d_%d_%d", p.task.Session.Turns+1, recorded.Step, i+1)
		message.Calls = append(message.Calls, p.places.RestoreCall(call, id))
	}
	return llm.Reply{Message: message, Cut: recorded.Cut, Usage: recorded.Usage}
}

func (p *player) askLive(ctx context.Context, live llm.Model, lane *lane, request llm.Request) (llm.Reply, error) {
	reply, err := live.Complete(ctx, request)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.liveCalls++
	if err == nil && len(reply.Message.Calls) == 0 && len(lane.steps) > 0 {
		if _, diff, differs := p.matcher.Difference(lane.steps[len(lane.steps)-1].Text, reply.Message.Text); differs {
			p.note("step %d: the answer is worded differently:\n%s", lane.asked, diff)
		}
	}
	return reply, err
}
