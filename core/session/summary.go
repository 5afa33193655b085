package session

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/llm"
)

// Summary is the figures of one log.
type Summary struct {
	Header    Header
	Events    int64  // inherited ones too
	Inherited int64  // how many events were copied from another session
	Title     string // the last that the log states
	LastTime  int64  // of the last event, or 0 if the log has no times
	Counts
	TurnOpen bool      // the last turn has no end
	Failure  *Failure  // what ended the last turn, if an error did
	Requests []Request // its own, compactions too: none inherited, none of its children
	Problems []Problem
}

// Counts cover a session's own events: neither inherited ones nor its children's.
type Counts struct {
	Turns           int
	ToolCalls       int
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

	c := counter{Summary: Summary{Header: r.Header, Inherited: r.Header.SeedLength}}
	for event := range r.Events() {
		c.Events += event.Span
		c.follow(r, event)
		if event.Seq >= r.Header.SeedLength {
			c.count(r, event)
		}
		if len(c.Requests) > MaxMessages {
			err = core.Errorf(core.TooLarge, "%s has more than %d requests", r.path, MaxMessages)
			break
		}
	}
	c.abandon()
	if err = cmp.Or(err, r.Err()); err != nil {
		r.reportf("the rest was not read: %v", err)
	}
	c.Problems = r.Problems
	return c.Summary, err
}

type counter struct {
	Summary
	asked    author     // as the latest request header has it
	began    int64      // when the current attempt did, if that is known
	chunked  bool       // that attempt has chunks
	streamed *llm.Usage // the last usage among them
	finished bool       // they are over
}

// follow takes in what also holds when it is inherited.
func (c *counter) follow(r *Reader, event Event) {
	c.LastTime = max(c.LastTime, event.at)
	switch event.Type {
	case typeTitle:
		c.Title = gjson.GetBytes(event.Row, "data.title").Str
	case typeRequest:
		c.asked = authorOf(gjson.GetBytes(event.Row, "data.header.config"))
	case typeEndSeed:
		var marker row[endSeedData]
		if r.Header.IsSeeded && r.Decode(event, &marker) && marker.Data.Inherited {
			*c = counter{asked: c.asked, Summary: Summary{Header: c.Header, Events: c.Events, Inherited: event.Seq, Title: c.Title, LastTime: c.LastTime}}
		}
	}
}

func (c *counter) count(r *Reader, event Event) {
	field := func(path string) gjson.Result { return gjson.GetBytes(event.Row, path) }
	switch event.Type {
	case typeChunk:
		c.chunk(event)
	case typeTurnStart:
		c.Turns++
		c.TurnOpen, c.Failure = true, nil
	case typeStepStart, typeRetry, typeRetryStarted:
		c.abandon()
		c.began = event.at
	case typeTurnEnd:
		c.TurnOpen, c.LastTurnEnd = false, field("data.reason.kind").Str
		if failure := field("data.reason.error"); failure.IsObject() {
			c.Failure = &Failure{Message: failure.Get("message").Str, Code: failure.Get("code").Str}
		}
	case typeCall:
		c.ToolCalls++
	case typeUser, typeSteering:
		c.UserMessages++
		var logged row[messageData]
		if r.Decode(event, &logged) && !replaces(logged.SurfaceOp) && logged.Data.logged().Source.kind(llm.User) == llm.FromUser {
			c.Prompts++
		}
	case typeAssistant:
		by := field("data.message.source")
		if !by.Exists() {
			by = field("data.provenance")
		}
		c.settle(statedUsage(event), authorOf(by))
	case typeAttempt:
		c.settle(statedUsage(event), c.asked)
	case typeSummary, typeEarlySummary:
		if usage := usageOf(field("data.usage")); usage != nil {
			c.CompactionUsage = c.CompactionUsage.Plus(*usage)
			c.addRequest(event.at, usage, authorOf(field("data")))
		}
	}
}

func (c *counter) chunk(event Event) {
	if c.finished {
		c.abandon()
	}
	c.chunked = true
	switch string(chunkType(event.Row)) {
	case "usage":
		c.streamed = cmp.Or(usageOf(gjson.GetBytes(event.Row, "data.chunk.usage")), c.streamed)
	case "finish":
		c.finished = true
	}
}

// chunkType first looks where dsh puts it, as most rows of an old log are chunks.
func chunkType(row []byte) []byte {
	if _, rest, found := bytes.Cut(row, []byte(`"chunk":{"type":"`)); found {
		return rest[:max(0, bytes.IndexByte(rest, '"'))]
	}
	return []byte(gjson.GetBytes(row, "data.chunk.type").Str)
}

// abandon ends an attempt that has chunks and no message.
func (c *counter) abandon() {
	if c.chunked {
		c.settle(nil, c.asked)
	}
}

// settle ends an attempt. Its chunks repeat what its message states, so only one of them counts.
func (c *counter) settle(stated *llm.Usage, by author) {
	usage := cmp.Or(stated, c.streamed)
	c.Usage = c.Usage.Plus(valueOf(usage))
	c.addRequest(c.began, usage, by)
	c.began, c.chunked, c.streamed, c.finished = 0, false, nil, false
}

func (c *counter) addRequest(began int64, usage *llm.Usage, by author) {
	c.Requests = append(c.Requests, Request{
		Time:  time.UnixMilli(cmp.Or(began, c.LastTime, c.Header.CreatedAt)),
		Model: cmp.Or(by.Model, c.asked.Model), Provider: cmp.Or(by.Provider, c.asked.Provider), Usage: usage,
	})
}

func authorOf(object gjson.Result) author {
	return author{Provider: strings.Clone(object.Get("provider").Str), Model: strings.Clone(object.Get("model").Str)}
}

// statedUsage is what the event of a reply or an attempt says that it used.
func statedUsage(event Event) *llm.Usage {
	if stated := usageOf(gjson.GetBytes(event.Row, "data.usage")); stated != nil {
		return stated
	}
	return usageOf(gjson.GetBytes(event.Row, "data.stream.#.chunk.usage|@reverse|0"))
}

func usageOf(object gjson.Result) *llm.Usage {
	if !object.IsObject() {
		return nil
	}
	usage := &llm.Usage{}
	for key, count := range object.ForEach {
		switch key.Str {
		case "inputTokens":
			usage.InputTokens = count.Int()
		case "cacheReadTokens":
			usage.CacheReadTokens = count.Int()
		case "cacheWriteTokens":
			usage.CacheWriteTokens = count.Int()
		case "outputTokens":
			usage.OutputTokens = count.Int()
		}
	}
	return usage
}
