package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/llm"
)

// Log is a session turn by turn, as it happened: no compaction applied.
type Log struct {
	Header Header
	Turns  []*Turn
	Torn   *Problem // set by ReadTurns if the log breaks off

	Summary   Summary  // as Summarize gives it, less the problems
	Timeline  []*Turn  // Turns, and with Number 0 whatever happened between them
	Label     string   // what a subagent was asked for
	Delegates []string // the ids of the subagents that the log names; older logs name none
	Problems  []Problem
	damage    error
}

// Turn is one run of the loop.
type Turn struct {
	Number    int
	Started   int64
	Ended     int64
	Inherited bool // copied from another session
	ByDshkit  bool
	ReadOnly  bool
	Model     string
	Effort    llm.Effort

	Messages []llm.Message // all of them, in order
	Steps    []*Step
	Moments  []*Moment // the steps again, with all else that happened
	End      *Reason   // nil while the turn is open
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
	Started int64 // 0 if the call never began
	Time    int64
	Meta    string   // JSON that the tool logged beside its text
	Nested  []Result // of the calls that this one made

	Attachments []Attachment
}

// dshkit's statement of where it works is what tells its turns from dsh's.
const (
	ownFactsOpening = "Workspace: "
	ownReadOnlyFact = "You can write only in $TMPDIR"
)

// ReadTurns reads the log at path. Any damage but a torn end is an error.
func ReadTurns(path string) (*Log, error) { return whole(readTurnsIn(path, "", true)) }

// SalvageTurns reads all that can be read of the log at path, and lists the rest in Problems.
func SalvageTurns(path string) (*Log, error) { return readTurnsIn(path, "", false) }

func whole(log *Log, err error) (*Log, error) {
	if err != nil {
		return nil, err
	} else if log.damage != nil {
		return nil, log.damage
	}
	if len(log.Problems) > 0 {
		log.Torn = &log.Problems[0]
	}
	return log, nil
}

// readTurnsIn checks, if strict, the syntax even of rows that a checksum covers and nothing reads.
func readTurnsIn(path, folder string, strict bool) (*Log, error) {
	r, err := openIn(path, folder)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	r.validate = r.validate || strict

	t := turnReader{Log: Log{Header: r.Header}, dir: r.Header.Cwd, nested: map[string][]Result{}, clock: clock{called: map[string]int64{}}}
	figures := newCounter(r.Header)
	t.requests = &figures.requests
	t.requests.found = func(ended attempt) {
		figures.addRequest(ended)
		t.noteAttempt(ended)
	}
	for event := range r.Events() {
		figures.follow(r, event)
		t.observe(event)
		if t.follow(r, event); max(t.messages, figures.Requests.Count) > maxMessages {
			return nil, tooMany(path, "messages")
		}
	}
	t.requests.endChunks()
	t.abandon()
	t.Summary = figures.Summary
	t.Problems, t.damage = r.Problems, cmp.Or(r.Err(), r.damage())
	if err := r.Err(); core.HasCode(err, core.TooLarge) {
		return nil, err
	} else if err != nil {
		t.Problems = append(t.Problems, Problem{Line: r.line, What: "nothing after this line could be read"})
	}
	return &t.Log, nil
}

type turnReader struct {
	Log
	clock
	requests *requestFinder
	open     *Turn
	reply    *Moment // the latest, whose calls results answer
	latest   Turn    // the settings in force, which a log states only when they change
	dir      string
	given    []llm.Message
	nested   map[string][]Result // by the id of the outermost call
	messages int
}

func (t *turnReader) follow(r *Reader, event Event) {
	switch event.Type {
	case typeTurnStart:
		t.abandon()
		t.open = &Turn{Number: len(t.Turns) + 1, Started: event.at, Inherited: event.Seq < t.Header.SeedLength, Messages: slices.Clone(t.given)}
		t.Turns, t.Timeline, t.reply = append(t.Turns, t.open), append(t.Timeline, t.open), nil
	case typeTurnEnd:
		var logged row[turnEndData]
		if t.abandon(); t.open != nil && r.Decode(event, &logged) {
			t.open.End, t.open.Ended = &logged.Data.Reason, event.at
		}
		t.open, t.given = nil, nil
	case typeEndSeed:
		if t.Header.IsSeeded && event.field("inherited").Bool() {
			t.inherit()
		}
	case typeRequest:
		t.latest.Model, t.latest.Effort = event.field("header.config.model").Str, llm.Effort(event.field("header.config.reasoningEffort").Str)
	case "sandbox/mode":
		t.latest.ReadOnly = event.field("mode").Str == string(core.ReadOnly)
	case "working-directory/change":
		t.dir = event.field("cwd").Str
	case "tool/code-dispatch", "tool/ptc-dispatch":
		t.addNested(event)
	case typeUser, typeSteering:
		t.addMessage(r, event, llm.User)
	case typeAssistant:
		t.addMessage(r, event, llm.Assistant)
	case typeResult:
		t.addMessage(r, event, llm.Tool)
	}
}

// extras stand beside the message of a reply or a result.
type extras struct {
	Interrupted bool           `json:"interrupted"`
	Error       jsontext.Value `json:"error"`
	Meta        rawJSON        `json:"meta"`
}

// rawJSON is a jsontext.Value that needs no second copy to be a string.
type rawJSON string

func (j *rawJSON) UnmarshalJSON(value []byte) error {
	*j = rawJSON(value)
	return nil
}

func (t *turnReader) addMessage(r *Reader, event Event, role llm.Role) {
	var logged row[struct {
		messageData
		extras
	}]
	if !r.Decode(event, &logged) || replaces(logged.SurfaceOp) {
		return
	}
	t.messages++
	message, _ := logged.Data.decode(role)
	attachments := attachmentsIn(logged.Data.logged().Content)
	switch role {
	case llm.User:
		said := t.moment(Said, event)
		said.Message, said.Attachments, t.asked = message, attachments, said.Ended
		t.note(said)
		t.give(message)
	case llm.Assistant:
		t.reply = t.latestReply
		t.reply.Kind, t.reply.Failure, t.reply.Message, t.reply.Results = Replied, "", message, make([]*Result, len(message.Calls))
		if t.reply.Attachments = attachments; logged.Data.Interrupted {
			t.reply.Failure = "the reply was interrupted"
			return
		}
		t.addStep(t.reply)
	default:
		t.addResult(message, attachments, logged.Data.extras, event)
	}
	if t.open != nil && !(node{Message: message}).empty() {
		t.open.Messages = append(t.open.Messages, message)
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

func (t *turnReader) addStep(reply *Moment) {
	turn := t.open
	if turn == nil {
		return
	}
	if len(turn.Steps) == 0 {
		turn.ByDshkit, turn.ReadOnly = t.latest.ByDshkit, t.latest.ReadOnly
		turn.Model, turn.Effort = cmp.Or(t.latest.Model, reply.Request.Model), t.latest.Effort
	}
	turn.Steps = append(turn.Steps, &Step{Given: t.given, Reply: llm.Reply{Message: reply.Message, Usage: reply.Request.Usage}, Results: reply.Results})
	t.given = nil
}

func (t *turnReader) addResult(message llm.Message, attachments []Attachment, logged extras, event Event) {
	id := message.CallID
	result := &Result{
		Call: llm.ToolCall{ID: id}, Dir: t.dir, Text: message.Text, IsError: message.IsError, Code: gjson.GetBytes(logged.Error, "code").Str,
		Started: t.called[id], Time: event.at, Meta: string(logged.Meta), Attachments: attachments, Nested: t.nested[id],
	}
	delete(t.nested, id)
	delete(t.called, id)
	for i, call := range valueOf(t.reply).Message.Calls {
		if call.ID == id && t.reply.Results[i] == nil {
			result.Call, t.reply.Results[i] = call, result
			return
		}
	}
	stray := t.moment(Stray, event)
	stray.Results = []*Result{result}
	t.note(stray)
}

func (t *turnReader) addNested(event Event) {
	field := event.field
	var content []block
	_ = json.Unmarshal([]byte(field("content").Raw), &content, core.LenientJSON()) // a call need give none
	var output llm.Message
	addBlocks(&output, content)
	root := cmp.Or(field("rootCallId").Str, field("parentCallId").Str)
	t.nested[root] = append(t.nested[root], Result{
		Call: llm.ToolCall{Name: field("name").Str, Arguments: field("arguments").Raw}, Dir: t.dir, Text: output.Text, IsError: field("isError").Bool(),
		Started: t.called[field("subCallId").Str], Time: event.at, Meta: field("meta").Raw, Attachments: attachmentsIn(content),
	})
}
