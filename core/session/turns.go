package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/llm"
)

// Log is a session turn by turn, as it happened: no compaction applied, no failed attempts.
type Log struct {
	Header Header
	Turns  []*Turn
	Torn   *Problem // set if the log breaks off
}

// Turn is one run of the loop.
type Turn struct {
	Number    int
	Started   int64
	Inherited bool // copied from another session
	ByDshkit  bool
	ReadOnly  bool
	Model     string
	Effort    llm.Effort

	Messages []llm.Message // all of them, in order
	Steps    []*Step
	End      *Reason // nil while the turn is open
}

// Step is one reply and what came of it.
type Step struct {
	Given   []llm.Message // what joined the conversation since the reply before, results aside
	Reply   llm.Reply
	Results []*Result // by call; nil for one that has none
}

// Result is what a tool gave.
type Result struct {
	Call    llm.ToolCall
	Dir     string // where the call's relative paths start
	Text    string
	IsError bool
	Code    string
	Time    int64
	Meta    string   // JSON that the tool logged beside its text
	Nested  []Result // of the calls that this one made
}

// dshkit's statement of where it works is what tells its turns from dsh's.
const (
	ownFactsOpening = "Workspace: "
	ownReadOnlyFact = "You can write only in $TMPDIR"
)

// ReadTurns reads the log at path. Any damage but a torn end is an error.
func ReadTurns(path string) (*Log, error) { return readTurnsIn(path, "") }

func readTurnsIn(path, folder string) (*Log, error) {
	r, err := openIn(path, folder)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	r.validate = true

	t := turnReader{Log: Log{Header: r.Header}, dir: r.Header.Cwd, nested: map[string][]Result{}}
	for event := range r.Events() {
		if t.follow(r, event); t.messages > MaxMessages {
			return nil, core.Errorf(core.TooLarge, "%s has more than %d messages", path, MaxMessages)
		}
	}
	if err := cmp.Or(r.Err(), r.damage()); err != nil {
		return nil, err
	}
	if len(r.Problems) > 0 {
		t.Torn = &r.Problems[0]
	}
	return &t.Log, nil
}

type turnReader struct {
	Log
	open     *Turn
	latest   Turn // the settings in force, which a log states only when they change
	dir      string
	given    []llm.Message
	nested   map[string][]Result // by the id of the outermost call
	messages int
}

func (t *turnReader) follow(r *Reader, event Event) {
	field := func(path string) gjson.Result { return gjson.GetBytes(event.Row, "data."+path) }
	switch event.Type {
	case typeTurnStart:
		t.open = &Turn{Number: len(t.Turns) + 1, Started: event.time(), Inherited: event.Seq < t.Header.SeedLength, Messages: slices.Clone(t.given)}
		t.Turns = append(t.Turns, t.open)
	case typeTurnEnd:
		var logged row[turnEndData]
		if t.open != nil && r.Decode(event, &logged) {
			t.open.End = &logged.Data.Reason
		}
		t.open, t.given = nil, nil
	case typeEndSeed:
		if t.Header.IsSeeded && field("inherited").Bool() {
			for _, turn := range t.Turns {
				turn.Inherited = true
			}
		}
	case typeRequest:
		t.latest.Model, t.latest.Effort = field("header.config.model").Str, llm.Effort(field("header.config.reasoningEffort").Str)
	case "sandbox/mode":
		t.latest.ReadOnly = field("mode").Str == string(core.ReadOnly)
	case "working-directory/change":
		t.dir = field("cwd").Str
	case "tool/code-dispatch", "tool/ptc-dispatch":
		root := cmp.Or(field("rootCallId").Str, field("parentCallId").Str)
		call := llm.ToolCall{Name: field("name").Str, Arguments: field("arguments").Raw}
		t.nested[root] = append(t.nested[root], Result{
			Call: call, Dir: t.dir, Text: field("content.0.text").Str, IsError: field("isError").Bool(),
			Time: event.time(), Meta: field("meta").Raw,
		})
	case typeUser, typeSteering:
		t.addMessage(r, event, llm.User)
	case typeAssistant:
		if !field("interrupted").Bool() {
			t.addMessage(r, event, llm.Assistant)
		}
	case typeResult:
		t.addMessage(r, event, llm.Tool)
	}
}

func (e Event) time() int64 { return gjson.GetBytes(e.Row, "time").Int() }

func (t *turnReader) addMessage(r *Reader, event Event, role llm.Role) {
	var logged row[messageData]
	if !r.Decode(event, &logged) || replaces(logged.SurfaceOp) {
		return
	}
	t.messages++
	message, by := logged.Data.decode(role)
	if role == llm.User {
		t.give(message)
	}
	if t.open == nil {
		return
	}
	if !(node{Message: message}).empty() {
		t.open.Messages = append(t.open.Messages, message)
	}
	switch role {
	case llm.Assistant:
		t.addReply(llm.Reply{Message: message, Usage: statedUsage(event)}, by)
	case llm.Tool:
		t.addResult(message, event)
	}
}

func (t *turnReader) give(message llm.Message) {
	t.given = append(t.given, message)
	if message.Source != llm.FromRuntime {
		return
	}
	if t.latest.ByDshkit = strings.HasPrefix(message.Text, ownFactsOpening); t.latest.ByDshkit {
		t.latest.ReadOnly = strings.Contains(message.Text, ownReadOnlyFact)
	}
}

func (t *turnReader) addReply(reply llm.Reply, by author) {
	turn := t.open
	if len(turn.Steps) == 0 {
		turn.ByDshkit, turn.ReadOnly = t.latest.ByDshkit, t.latest.ReadOnly
		turn.Model, turn.Effort = cmp.Or(t.latest.Model, by.Model), t.latest.Effort
	}
	turn.Steps = append(turn.Steps, &Step{Given: t.given, Reply: reply, Results: make([]*Result, len(reply.Message.Calls))})
	t.given = nil
}

func (t *turnReader) addResult(message llm.Message, event Event) {
	if len(t.open.Steps) == 0 {
		return
	}
	step := t.open.Steps[len(t.open.Steps)-1]
	for i, call := range step.Reply.Message.Calls {
		if call.ID == message.CallID && step.Results[i] == nil {
			step.Results[i] = &Result{
				Call: call, Dir: t.dir, Text: message.Text, IsError: message.IsError, Code: gjson.GetBytes(event.Row, "data.error.code").Str,
				Time: event.time(), Meta: gjson.GetBytes(event.Row, "data.meta").Raw, Nested: t.nested[call.ID],
			}
			delete(t.nested, call.ID)
			return
		}
	}
}

// Err undoes ReasonOf, as far as a log allows. An ending that only dsh knows has its kind as its code.
func (r Reason) Err() *core.Error {
	switch {
	case r.Kind == endCompleted:
		return nil
	case r.Kind == endMaxTokens:
		return core.Errorf(core.MaxTokens, "the model's reply was cut off at its output limit")
	case r.Error == nil:
		return core.Errorf(core.Code(r.Kind), "%s", r.Kind)
	case r.Error.Code == "CONTEXT_WINDOW_EXCEEDED":
		return core.Errorf(core.ContextWindow, "%s", r.Error.Message)
	}
	return core.Errorf(core.Code(strings.ToLower(r.Error.Code)), "%s", r.Error.Message)
}
