package session

import (
	"cmp"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
)

// Summary is the figures of one log.
type Summary struct {
	Header    Header
	Events    int64  // inherited ones too
	Inherited int64  // how many events were copied from another session
	Title     string // the last that the log states
	Counts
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

// Summarize counts what can be read of the log at path.
func Summarize(path string) (Summary, error) {
	r, err := Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer r.Close()

	summary := Summary{Header: r.Header, Inherited: r.Header.SeedLength}
	var counted counter
	for event := range r.Events() {
		summary.Events += event.Span
		var marker row[endSeedData]
		if event.Type == typeEndSeed && r.Header.IsSeeded && r.Decode(event, &marker) && marker.Data.Inherited {
			summary.Inherited, counted = event.Seq, counter{}
		}
		if event.Seq >= r.Header.SeedLength {
			counted.count(r, event)
		}
	}
	counted.settle(nil)
	summary.Counts, summary.Problems = counted.Counts, r.Problems
	return summary, r.Err()
}

type counter struct {
	Counts
	streamed *llm.Usage // the last usage chunk of the current attempt
	finished bool       // that attempt's chunks are over
}

func (c *counter) count(r *Reader, event Event) {
	field := func(path string) gjson.Result { return gjson.GetBytes(event.Row, path) }
	switch event.Type {
	case typeTurnStart:
		c.Turns++
	case typeStepStart, typeRetry:
		c.settle(nil)
	case typeTurnEnd:
		c.LastTurnEnd = field("data.reason.kind").Str
	case typeCall:
		c.ToolCalls++
	case typeUser, typeSteering:
		c.UserMessages++
		var logged row[messageData]
		if r.Decode(event, &logged) && !replaces(logged.SurfaceOp) {
			if decoded, _ := logged.Data.decode(llm.User); decoded.Source == llm.FromUser {
				c.Prompts++
			}
		}
	case typeChunk:
		if c.finished {
			c.settle(nil)
		}
		c.streamed = cmp.Or(usageOf(field("data.chunk.usage")), c.streamed)
		c.finished = field("data.chunk.type").Str == "finish"
	case typeAssistant, typeAttempt:
		c.settle(statedUsage(event))
	case typeSummary, typeEarlySummary:
		c.CompactionUsage = c.CompactionUsage.Plus(valueOf(usageOf(field("data.usage"))))
	}
}

// settle ends an attempt. Its chunks repeat what its message states, so only one of them counts.
func (c *counter) settle(stated *llm.Usage) {
	c.Usage = c.Usage.Plus(valueOf(cmp.Or(stated, c.streamed)))
	c.streamed, c.finished = nil, false
}

// statedUsage is what the event of a reply or an attempt says that it used.
func statedUsage(event Event) *llm.Usage {
	if stated := usageOf(gjson.GetBytes(event.Row, "data.usage")); stated != nil {
		return stated
	}
	return usageOf(gjson.GetBytes(event.Row, "data.stream.#.chunk.usage|@reverse|0"))
}

func usageOf(usage gjson.Result) *llm.Usage {
	if !usage.IsObject() {
		return nil
	}
	return &llm.Usage{
		InputTokens:      usage.Get("inputTokens").Int(),
		CacheReadTokens:  usage.Get("cacheReadTokens").Int(),
		CacheWriteTokens: usage.Get("cacheWriteTokens").Int(),
		OutputTokens:     usage.Get("outputTokens").Int(),
	}
}
