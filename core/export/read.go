package export

import (
	"cmp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/session"
	"dshkit/core/session/rebuild"
)

// Options say what goes into a Session.
type Options struct {
	Reasoning bool
	NoTools   bool
	Title     string           // in place of the log's
	Secrets   *redact.Redactor // nil leaves them in
	Pricing   billing.Pricing
}

// Of makes the Session of a log, with those of subagents nested that descend from it.
// Text is redacted here, whole, so that no format can cut a secret in two.
func Of(log *session.Log, subagents session.Families, options Options) *Session {
	r := reader{Options: options, children: subagents, seen: map[string]bool{}}
	s := r.session(log)
	s.Title = cmp.Or(r.text(options.Title), s.Title)
	s.LeftOut = []string{"the system prompt"}
	if r.hidReasoning {
		s.LeftOut = append(s.LeftOut, "reasoning")
	}
	if r.hidTools {
		s.LeftOut = append(s.LeftOut, "tool calls")
	}
	return s
}

type reader struct {
	Options
	children               session.Families
	seen                   map[string]bool
	hidReasoning, hidTools bool
}

func (r *reader) session(log *session.Log) *Session {
	header := log.Header
	r.seen[header.ID] = true
	s := &Session{
		ID: r.text(header.ID), Title: r.title(log), Cwd: r.text(header.Cwd), Created: timeOf(header.CreatedAt),
		Generation: header.Generation, Parent: r.text(header.ParentSession), Totals: Totals{Bill: r.Pricing.Nothing()},
	}
	for _, problem := range log.Problems {
		s.Problems = append(s.Problems, r.text(problem.String()))
	}
	for _, model := range log.Summary.Requests.Models() {
		s.Models = append(s.Models, r.text(model))
	}
	for _, turn := range log.Timeline {
		s.Turns = append(s.Turns, r.turn(turn, header))
	}
	for _, item := range s.items() {
		if !item.Inherited {
			s.Totals.add(item.totals)
		}
	}
	s.Totals.Turns, s.Totals.ToolCalls = log.Summary.Turns, log.Summary.ToolCalls // with the calls whose reply is lost
	s.WithChildren = s.Totals
	r.nest(s, log)
	for _, item := range s.items() {
		if r.NoTools && item.Calls != nil {
			item.Calls, r.hidTools = nil, true
		}
	}
	s.Complete = len(s.Problems) == 0
	return s
}

// title falls back on the first prompt.
func (r *reader) title(log *session.Log) string {
	title := log.Summary.Title
	if title.Text = cmp.Or(log.Label, title.Text); title.Text != "" {
		return title.Redacted(r.Secrets)
	}
	return shorten(oneLine(r.text(title.Opening)), 60)
}

func isPrompt(m *session.Moment) bool {
	return m.Kind == session.Said && m.Message.Source == llm.FromUser
}

func (r *reader) turn(logged *session.Turn, header session.Header) *Turn {
	turn := &Turn{Number: logged.Number, Inherited: logged.Inherited, Started: timeOf(logged.Started), Ms: between(logged.Started, logged.Ended)}
	if end := logged.End; end != nil {
		if turn.End = new(r.text(end.Kind)); end.Error != nil {
			turn.Error = r.text(end.Error.Message)
		}
	}
	var unanswered *Item // a step of which every attempt so far failed
	for _, m := range logged.Moments {
		item := unanswered
		if item == nil || item.Step != m.Step || m.Kind != session.Attempted && m.Kind != session.Replied {
			item = &Item{Inherited: m.Inherited}
			turn.Items = append(turn.Items, item)
		}
		if r.fill(item, m, header); m.Kind == session.Attempted {
			unanswered = item
		} else {
			unanswered = nil
		}
		for _, call := range item.Calls {
			turn.Ms = max(turn.Ms, between(logged.Started, call.Started.UnixMilli()+call.Ms))
		}
	}
	return turn
}

func (r *reader) fill(item *Item, m *session.Moment, header session.Header) {
	request, spent := r.request(m)
	spent.Retries = min(1, len(item.Failed))
	if m.Kind == session.Attempted {
		spent.RetryMs = request.Ms + request.WaitMs
		item.Kind, item.Step, item.Failed = Step, m.Step, append(item.Failed, request)
		item.totals.add(spent)
		return
	}
	item.Request, item.Text, item.Attachments = request, r.prose(m.Message.Text, m.Attachments), r.attachments(m.Attachments)
	spent.ModelMs = request.Ms
	switch {
	case isPrompt(m):
		item.Kind = Prompt
	case m.Kind == session.Said:
		item.Kind, item.Source = Context, r.text(string(m.Message.Source))
	case m.Kind == session.Compacted:
		item.Kind, item.ShadowedTokens = Compaction, m.Shadowed
	case m.Kind == session.Stray:
		item.Kind, item.Calls = Stray, []*Call{r.call(m.Results[0].Call, m.Results[0], header.Cwd)}
	default:
		item.Kind, item.Step = Step, m.Step
		if r.Reasoning {
			item.Reasoning = r.text(m.Message.Reasoning)
		} else if m.Message.Reasoning != "" {
			r.hidReasoning = true
		}
		for i, call := range m.Message.Calls {
			item.Calls = append(item.Calls, r.call(call, m.Results[i], header.Cwd))
		}
		_, spent.ToolMs = toolTime(item.Calls)
		spent.Steps, spent.ToolCalls = 1, m.Began
	}
	item.totals.add(spent)
}

func (r *reader) request(m *session.Moment) (request Request, spent Totals) {
	request = Request{Started: timeOf(m.Started), Ms: between(m.Started, m.Ended), Error: r.text(m.Failure), WaitMs: between(m.Ended, m.Retried)}
	if m.Request == nil {
		return request, spent
	}
	spent = Totals{Usage: *cmp.Or(m.Request.Usage, &llm.Usage{}), Bill: r.Pricing.Bill(*m.Request)}
	for i, model := range spent.Unpriced {
		spent.Unpriced[i] = r.text(model)
	}
	request.Model, request.Usage, request.Cost = r.text(m.Request.Model), m.Request.Usage, spent.Cost
	return request, spent
}

func (r *reader) call(asked llm.ToolCall, result *session.Result, root string) *Call {
	call := &Call{ID: r.text(asked.ID), Name: r.text(asked.Name), Arguments: r.json(asked.Arguments)}
	if result == nil {
		return call
	}
	call.Result, call.IsError, call.Attachments = new(r.prose(result.Text, result.Attachments)), result.IsError, r.attachments(result.Attachments)
	call.Started, call.Ms = timeOf(result.Started), between(result.Started, result.Time)
	if rebuild.CallChanges(*result, root) != nil {
		safe := *result
		safe.Call.Arguments, safe.Meta, safe.Dir = call.Arguments, r.json(result.Meta), r.text(result.Dir)
		call.Files = rebuild.CallChanges(safe, r.text(root))
	}
	for _, nested := range result.Nested {
		call.Nested = append(call.Nested, r.call(nested.Call, &nested, root))
	}
	return call
}

// toolTime is from the start of the first call to the end of the last, since calls may overlap.
func toolTime(calls []*Call) (start time.Time, ms int64) {
	var first, last int64
	for _, call := range calls {
		if at := call.Started.UnixMilli(); !call.Started.IsZero() {
			first, last = min(cmp.Or(first, at), at), max(last, at+call.Ms)
		}
	}
	return timeOf(first), last - first
}

func (r *reader) text(text string) string { return r.Secrets.Text(text) }

// prose is a message's text without the stand-ins that a model gets for its attachments.
func (r *reader) prose(text string, attachments []session.Attachment) string {
	for _, attachment := range attachments {
		text = strings.Replace(text, attachment.StandIn(), "\n", 1)
	}
	return r.text(text)
}

// json redacts each string, in which escapes could hide a secret, and then the whole, in which a name can betray one.
func (r *reader) json(text string) string {
	if r.Secrets != nil && strings.Contains(text, `\`) && jsontext.Value(text).IsValid(core.LenientJSON()) {
		found := false
		mapped := core.MapStrings(jsontext.Value(text), func(_, value string) string {
			safe := r.text(value)
			found = found || safe != value
			return safe
		})
		if found {
			text = string(mapped)
		}
	}
	return r.text(text)
}

func (r *reader) attachments(logged []session.Attachment) (safe []session.Attachment) {
	for _, a := range logged {
		safe = append(safe, session.Attachment{Kind: r.text(a.Kind), Name: r.text(a.Name), MediaType: r.text(a.MediaType), Bytes: a.Bytes})
	}
	return safe
}

// timeOf is zero for a time that is missing, or that no calendar has.
func timeOf(ms int64) time.Time {
	if at := session.TimeOf(ms); at != nil {
		return at.UTC()
	}
	return time.Time{}
}

func between(from, to int64) int64 {
	if timeOf(from).IsZero() || timeOf(to).IsZero() {
		return 0
	}
	return max(0, to-from)
}
