package session

import (
	"cmp"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// conversation is a whole log, read for its messages.
type conversation struct {
	state
	appended  int // messages, replaced ones too
	surface   []node
	completed map[int]bool // by turn
}

// node is a message and where it was logged.
type node struct {
	llm.Message
	by   author
	seq  int64
	turn int
	data jsontext.Value // of a result that a compaction would shorten
}

func readConversation(r *Reader) (*conversation, error) { return readConversationTo(r, math.MaxInt) }

// readConversationTo stops where a turn ends.
func readConversationTo(r *Reader, turn int) (*conversation, error) {
	r.validate = true
	c := &conversation{completed: map[int]bool{}}
	for event := range r.Events() {
		if event.Type == typeTurnStart && c.Turn == turn {
			break
		}
		c.seq, c.time = event.Seq+event.Span, cmp.Or(event.at, c.time)
		c.follow(r, event)
		if c.appended > maxMessages {
			return c, tooMany(r.path, "messages")
		}
		if event.Type == typeTurnEnd && c.Turn == turn {
			break
		}
	}
	if len(c.surface) > 0 && c.surface[0].Role == llm.System {
		c.head = new(c.surface[0].seq)
	}
	return c, cmp.Or(r.Err(), r.damage())
}

func (c *conversation) follow(r *Reader, event Event) {
	switch event.Type {
	case typeTurnStart:
		c.enterTurn()
	case typeStepStart:
		c.enterStep()
	case typeStepEnd:
		c.stepOpen, c.calls = false, nil
	case typeTurnEnd:
		c.turnOpen, c.stepOpen, c.calls = false, false, nil
		c.completed[c.Turn] = event.field("reason.kind").Str == endCompleted
	case typeTitle:
		c.titled = true
	case typeRequest:
		c.request = jsontext.Value(event.field("header").Raw)
	case typeCall:
		c.startCall(event.field("callId").Str, event.Seq)
	default:
		if role := roleIn(event.Type); role != "" {
			c.addMessage(r, event, role)
		}
	}
}

func (c *conversation) addMessage(r *Reader, event Event, role llm.Role) {
	var logged row[messageData]
	if !r.Decode(event, &logged) {
		return
	}
	added := node{seq: event.Seq, turn: c.Turn}
	added.Message, added.by = logged.Data.decode(role)
	restoreImages(&added.Message, logged.Data.logged().Content, r.path)
	if role == llm.Tool && len(added.Text) > agent.LongResult {
		added.data = jsontext.Value(gjson.GetBytes(event.Row, "data").Raw)
	}
	if replaces(logged.SurfaceOp) {
		if !c.replace(logged.SurfaceOp, added) {
			r.reportf("the %q event replaces messages that are not there", event.Type)
		}
		return
	}
	c.appended, c.surface = c.appended+1, append(c.surface, added)
	switch role {
	case llm.Assistant:
		c.expectCalls(added.Calls)
	case llm.Tool:
		c.finishCall(added.CallID)
	}
}

func replaces(op jsontext.Value) bool { return op.Kind() == '{' }

// replace puts added in place of a span of the surface. The span goes by
// position, since earlier replacements leave seqs out of order.
func (c *conversation) replace(op jsontext.Value, added node) bool {
	position := func(key string) int {
		seq := gjson.GetBytes(op, key+"Seq")
		if !seq.Exists() {
			seq = gjson.GetBytes(op, key) // up to v2
		}
		return slices.IndexFunc(c.surface, func(n node) bool { return seq.Exists() && n.seq == seq.Int() })
	}
	first, last := position("start"), position("end")
	if first < 0 || last < first {
		return false
	}
	added.turn = c.surface[first].turn
	c.surface = slices.Replace(c.surface, first, last+1, added)
	return true
}

// history is the surface in the form that servers insist on: each reply's calls are
// answered directly after it, and nothing else is a tool's result.
func (c *conversation) history() []node {
	surface := slices.Clone(c.surface)
	for _, call := range c.calls {
		result, _ := lostResult(call.ID, call.started != nil)
		surface = append(surface, node{Message: result, turn: c.Turn})
	}
	var history []node
	for i, n := range surface {
		if n.Role != llm.Tool && !n.empty() {
			history = append(append(history, n), resultsOf(n, surface[i+1:])...)
		}
	}
	return history
}

// resultsOf picks the results of reply's calls from what follows it, and makes up those that are missing.
func resultsOf(reply node, following []node) []node {
	var results []node
	open := slices.Clone(reply.Calls)
	for _, n := range following {
		if len(open) == 0 || n.Role == llm.Assistant {
			break
		}
		if i := slices.IndexFunc(open, func(call llm.ToolCall) bool { return call.ID == n.CallID }); n.Role == llm.Tool && i >= 0 {
			results, open = append(results, n), slices.Delete(open, i, i+1)
		}
	}
	for _, call := range open {
		result, _ := lostResult(call.ID, true)
		results = append(results, node{Message: result, turn: reply.turn})
	}
	return results
}

// empty reports whether n says nothing to a model, as a placeholder or a notice about tools does not.
func (n node) empty() bool {
	return n.Role != llm.Tool && n.Text == "" && n.Reasoning == "" && len(n.Calls) == 0 && len(n.Images) == 0
}

func messagesOf(nodes []node) []llm.Message {
	var messages []llm.Message
	for _, n := range nodes {
		if !n.empty() {
			messages = append(messages, n.Message)
		}
	}
	return messages
}
