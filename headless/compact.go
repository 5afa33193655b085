package headless

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// Shares of the window, in percent.
const (
	nearlyFull = 80
	keptWhole  = 16
)

const (
	summaryRequest = `Stop here and call no tool. The conversation above is about to be removed to make room, and only your reply will remain of it. ` +
		`The task, the instructions and loaded skills are kept for you. Write the notes that you need to go on alone: what the user asked for in earlier turns, ` +
		`what is done, which files you changed and how, what you learned, what failed and why, running jobs, and what comes next. ` +
		`Keep paths, names, commands and error messages exact, and keep what still matters from earlier notes. Be brief.`
	summaryOpen  = "Earlier work was removed to make room. These are your notes on it; go on from them.\n\n<notes>\n"
	summaryClose = "\n</notes>"
)

// compactor keeps a conversation within the model's window.
type compactor struct {
	task    agent.Task
	acting  *actingLock
	history *[]llm.Message // the loop's
	opening []llm.Message  // of this turn
	carried []llm.Message  // what the checkpoint repeats word for word

	gauge
	overflowed bool // the server has refused a request since the last compaction
	postponed  int  // the size below which a summary that failed is not tried again
}

// complete asks model, and first makes room if the request needs it. A replay makes room where its recording did.
func (c *compactor) complete(ctx context.Context, model llm.Model, request llm.Request) (llm.Reply, error) {
	if player, ok := c.task.Tap.(agent.CompactionPlayer); ok {
		if recorded, replayed := player.Compactions(c.task.Lane); replayed {
			for _, compaction := range recorded {
				c.replay(compaction)
			}
			request.Messages = *c.history
			return model.Complete(ctx, request)
		}
	}
	c.follow(request)
	if window := c.window(); window > 0 && c.tokens() > max(window*nearlyFull/100, c.postponed) {
		if err := c.shrink(ctx, request, window, window*nearlyFull/100); err != nil {
			return llm.Reply{}, err
		}
		c.postponed = 0
		if c.tokens() > window*nearlyFull/100 {
			c.postponed = min(window, (c.tokens()+window)/2)
		}
	}
	reply, err := c.send(ctx, model, request)
	if !core.HasCode(err, core.ContextWindow) || c.check(c.task.Spec.ContextWindow) != nil {
		return reply, err
	}
	// The server's window is smaller than was thought, by nobody knows how much.
	refused := c.tokens()
	c.overflowed = true
	if shrinkErr := c.shrink(ctx, request, refused, refused/2); shrinkErr != nil || c.tokens() >= refused {
		return reply, cmp.Or(shrinkErr, err)
	}
	return c.send(ctx, model, request)
}

// replay gives other agents the turns that they had while the recording waited for the model.
func (c *compactor) replay(compaction agent.Compaction) {
	for _, waited := range []bool{compaction.Overflowed, !compaction.Shorten} {
		if waited {
			c.acting.yield()()
		}
	}
	c.apply(compaction)
}

func (c *compactor) window() int {
	return cmp.Or(c.task.Spec.ContextWindow, llm.PromptRoom(c.task.Spec.Model))
}

func (c *compactor) send(ctx context.Context, model llm.Model, request llm.Request) (llm.Reply, error) {
	if err := c.check(c.task.Spec.ContextWindow); err != nil {
		return llm.Reply{}, err
	}
	request.Messages = *c.history
	reply, err := model.Complete(ctx, request)
	if err == nil {
		c.correct(reply.Usage)
	}
	return reply, err
}

// shrink brings the conversation down to target, or as near as it can.
func (c *compactor) shrink(ctx context.Context, request llm.Request, window, target int) error {
	tail := window * keptWhole / 100
	c.shorten(c.newest(tail))
	if c.tokens()-c.of(c.span(c.newest(tail))...) > target { // no summary would be enough
		c.shorten(0)
	}
	for room := window * 9 / 10; c.tokens() > target; {
		keep := max(c.newest(tail), c.beyond(room))
		if len(c.span(keep)) == 0 {
			break
		}
		compaction, err := c.summarise(ctx, request, keep)
		c.apply(compaction)
		if core.HasCode(err, core.ContextWindow) {
			room = min(room, c.tokens()) / 2
		} else if compaction.Failure != "" {
			return err
		}
	}
	return nil
}

func (c *compactor) span(keep int) []llm.Message {
	from, to := agent.Compaction{Keep: keep}.Span(*c.history)
	return (*c.history)[from:to]
}

// newest counts the last replies that fit in room with their results. The very last always counts.
func (c *compactor) newest(room int) (replies int) {
	for _, message := range slices.Backward(*c.history) {
		if room -= c.of(message); room < 0 {
			break
		}
		if agent.IsReply(message) {
			replies++
		}
	}
	return max(1, replies)
}

// beyond counts the replies that a request of at most room tokens cannot hold with their results.
func (c *compactor) beyond(room int) (replies int) {
	size := c.tokens()
	for _, message := range slices.Backward(*c.history) {
		if agent.IsReply(message) {
			replies++
		}
		if size -= c.of(message); size <= room && agent.IsReply(message) {
			break
		}
	}
	return replies
}

func (c *compactor) shorten(keep int) {
	if slices.ContainsFunc(c.span(keep), func(m llm.Message) bool { _, long := agent.Shortened(m); return long }) {
		c.apply(agent.Compaction{Keep: keep, Shorten: true})
	}
}

// summarise repeats the start of the last request, tools and all, so that the server finds it in its cache.
func (c *compactor) summarise(ctx context.Context, request llm.Request, keep int) (agent.Compaction, error) {
	compaction := agent.Compaction{Keep: keep}
	from, to := compaction.Span(*c.history)
	span := (*c.history)[from:to]
	request.Messages = append(slices.Clip((*c.history)[:to]), llm.Message{Role: llm.User, Source: agent.FromCompaction, Text: summaryRequest})
	reacquire := c.acting.yield()
	reply, err := meteredModel(c.task).Complete(ctx, request)
	reacquire()
	compaction.Usage = reply.Usage
	summary := strings.TrimSpace(reply.Message.Text)
	checkpoint, _ := c.checkpoint(summary, span)
	switch {
	case err != nil:
		compaction.Failure = "the request failed: " + string(core.AsError(err).Code)
	case reply.Cut || summary == "" || len(reply.Message.Calls) > 0:
		compaction.Failure = "the model did not write a whole summary"
	case agent.Tokens(checkpoint) >= agent.Tokens(span...):
		compaction.Failure = "the summary was no smaller than what it stood for"
	default:
		compaction.Summary = summary
	}
	return compaction, err
}

// checkpoint is the message that takes the place of span. It carries what must not be left to a summary.
func (c *compactor) checkpoint(summary string, span []llm.Message) (checkpoint llm.Message, carried []llm.Message) {
	carried = slices.Clone(c.carried)
	for _, m := range span {
		same := func(other llm.Message) bool { return other.Source == m.Source && other.Text == m.Text }
		standing := []llm.Source{llm.FromInstructions, llm.FromRuntime, agent.FromSkillCatalog}
		if m.Role == llm.User && (slices.Contains(standing, m.Source) || slices.ContainsFunc(c.opening, same)) ||
			agent.IsLoadedSkill(m) && !slices.ContainsFunc(carried, same) {
			carried = append(carried, m)
		}
	}
	checkpoint = llm.Message{Role: llm.User, Source: agent.FromCompaction, Text: summaryOpen + summary + summaryClose}
	for _, m := range carried {
		checkpoint.Text, checkpoint.Images = checkpoint.Text+"\n\n"+m.Text, append(checkpoint.Images, m.Images...)
	}
	return checkpoint, carried
}

func (c *compactor) apply(compaction agent.Compaction) {
	compaction.Overflowed, c.overflowed = c.overflowed, false
	event := agent.Compacted{Compaction: compaction}
	history := slices.Clone(*c.history) // earlier requests keep theirs
	switch from, to := compaction.Span(history); {
	case compaction.Shorten:
		for i := from; i < to; i++ {
			history[i], _ = agent.Shortened(history[i])
		}
	case compaction.Summary != "" && from < to:
		event.Checkpoint, c.carried = c.checkpoint(compaction.Summary, history[from:to])
		history = slices.Replace(history, from, to, event.Checkpoint)
	}
	*c.history = history
	c.recount(history)
	if recorder, ok := c.task.Tap.(agent.CompactionRecorder); ok {
		recorder.Compacted(c.task.Lane, compaction)
	}
	c.task.Emit(event)
}
