package session

import (
	"cmp"

	"dshkit/core"
	"dshkit/core/llm"
)

// Summary is the figures of one log.
type Summary struct {
	Header    Header
	Events    int64 // inherited ones too
	Inherited int64 // how many events were copied from another session
	Title     Title // the last that the log states
	LastTime  int64 // of the last event, or 0 if the log has no times
	Counts
	TurnOpen bool     // the last turn has no end
	Failure  *Failure // what ended the last turn, if an error did
	Requests Requests // its own, compactions too: none inherited, none of its children
	Problems []Problem
}

// Counts cover a session's own events: neither inherited ones nor its children's.
type Counts struct {
	Turns           int
	ToolCalls       int    // those that began
	UserMessages    int    // injected context too
	Prompts         int    // what the user typed
	LastTurnEnd     string // the reason's kind, of the last turn that ended
	Usage           llm.Usage
	CompactionUsage llm.Usage
}

// Summarize counts what can be read of the log at path. If the reading stops
// short, the figures so far come with the error, which is also their last problem.
func Summarize(path string) (Summary, error) { return summarize(Open(path)) }

func summarize(r *Reader, err error) (Summary, error) {
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()

	c := newCounter(r.Header)
	for event := range r.Events() {
		if c.follow(r, event); c.Requests.Count > maxMessages {
			err = tooMany(r.path, "requests")
			break
		}
	}
	c.requests.endChunks()
	if err = cmp.Or(err, r.Err()); err != nil {
		r.reportf("the rest was not read: %v", err)
	}
	if c.Problems = r.Problems; !c.Title.isCut() {
		c.Title.Opening = ""
	}
	return c.Summary, err
}

func tooMany(path, what string) error {
	return core.Errorf(core.TooLarge, "%s has more than %d %s", path, maxMessages, what).WithHint("start a new session")
}

// A counter works out a Summary from the events of a log.
type counter struct {
	Summary
	requests requestFinder
}

func newCounter(header Header) *counter {
	c := &counter{Summary: Summary{Header: header, Inherited: header.SeedLength}}
	c.requests = requestFinder{found: c.addRequest, lastTime: header.CreatedAt}
	return c
}

func (c *counter) follow(r *Reader, event Event) {
	c.Events, c.LastTime = c.Events+event.Span, max(c.LastTime, event.at)
	c.requests.follow(event)
	own := event.Seq >= c.Header.SeedLength
	switch event.Type {
	case typeTitle:
		c.Title.Text = event.field("title").Str
	case typeEndSeed:
		var marker row[endSeedData]
		if c.Header.IsSeeded && r.Decode(event, &marker) && marker.Data.Inherited {
			c.Summary = Summary{Header: c.Header, Events: c.Events, Inherited: event.Seq, Title: c.Title, LastTime: c.LastTime}
		}
	case typeUser, typeSteering:
		start, typed := promptIn(r, event)
		if c.Title.Opening = cmp.Or(c.Title.Opening, start); own {
			c.UserMessages++
		}
		if own && typed {
			c.Prompts++
		}
	default:
		if own {
			c.count(event)
		}
	}
}

func (c *counter) count(event Event) {
	switch event.Type {
	case typeTurnStart:
		c.Turns++
		c.TurnOpen, c.Failure = true, nil
	case typeTurnEnd:
		c.TurnOpen, c.LastTurnEnd = false, event.field("reason.kind").Str
		if failure := event.field("reason.error"); failure.IsObject() {
			c.Failure = &Failure{Message: failure.Get("message").Str, Code: failure.Get("code").Str}
		}
	case typeCall:
		c.ToolCalls++
	}
}

func (c *counter) addRequest(ended attempt) {
	if ended.last.Seq < c.Header.SeedLength {
		return
	}
	if c.Requests.add(ended.Request); ended.kind == Compacted {
		c.CompactionUsage = c.CompactionUsage.Plus(valueOf(ended.Usage))
	} else {
		c.Usage = c.Usage.Plus(valueOf(ended.Usage))
	}
}

// promptIn reports whether the user typed a message, and if so how it starts. It keeps no long text.
func promptIn(r *Reader, event Event) (start string, typed bool) {
	type outline struct {
		Source  source `json:"source"`
		Content []struct {
			Text stringStart `json:"text"`
		} `json:"content"`
	}
	var logged row[struct {
		outline
		Wrapped *outline `json:"message"`
	}]
	if !r.Decode(event, &logged) || replaces(logged.SurfaceOp) {
		return "", false
	}
	message := cmp.Or(logged.Data.Wrapped, &logged.Data.outline)
	if message.Source.kind(llm.User) != llm.FromUser {
		return "", false
	}
	for _, part := range message.Content {
		start = cmp.Or(start, string(part.Text))
	}
	return start, true
}
