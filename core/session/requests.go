package session

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"dshkit/core/billing"
	"dshkit/core/llm"
)

// An attempt is a request to a model, and how it ended.
type attempt struct {
	billing.Request
	kind    MomentKind // Replied, Attempted or Compacted
	last    Event      // of the attempt; it has no Row if the attempt is known from chunks alone
	failure string
}

// A requestFinder decides what counts as one request, when it began and what it used.
// The figures of list, show, usage, trace and export all come from it.
type requestFinder struct {
	found func(attempt)

	asked    author // as the latest request header has it
	lastTime int64  // of any event, or of the log's header
	began    int64  // when the current attempt did, if that is known

	// In v0 and v1, an attempt that gives no message leaves only its chunks.
	chunks   attempt
	chunked  bool
	finished bool
}

func (f *requestFinder) follow(event Event) {
	f.lastTime = cmp.Or(event.at, f.lastTime)
	switch event.Type {
	case typeChunk:
		f.addChunk(event)
	case typeRequest:
		f.asked = authorOf(event.field("header.config"))
	case typeStepStart, typeRetry, typeRetryStarted, "compaction/start", "compact/start", "compaction/end", "compact/end":
		f.endChunks()
		f.began = event.at
	case typeStepEnd, typeTurnStart, typeTurnEnd, typeEndSeed:
		f.endChunks()
		f.began = 0
	case typeAssistant:
		by := event.field("message.source")
		if !by.Exists() {
			by = event.field("provenance")
		}
		f.end(attempt{kind: Replied, last: event}, statedUsage(event), authorOf(by))
	case typeAttempt:
		failure := whyEnded(event.field("stream.#.chunk.reason|@reverse|0"))
		f.end(attempt{kind: Attempted, last: event, failure: failure}, statedUsage(event), author{})
	case typeSummary, typeEarlySummary:
		if usage := usageOf(event.field("usage")); usage != nil {
			f.found(attempt{Request: f.request(usage, authorOf(event.field("{provider,model}"))), kind: Compacted, last: event})
		}
	}
}

func (f *requestFinder) addChunk(event Event) {
	if f.finished {
		f.endChunks()
	}
	f.chunked, f.chunks.last = true, Event{Seq: event.Seq, at: event.at}
	switch string(chunkType(event)) {
	case "usage":
		f.chunks.Usage = cmp.Or(usageOf(event.field("chunk.usage")), f.chunks.Usage)
	case "finish":
		f.finished, f.chunks.failure = true, whyEnded(event.field("chunk.reason"))
	}
}

// chunkType first looks where dsh puts it, as most rows of an old log are chunks.
func chunkType(event Event) []byte {
	if _, rest, found := bytes.Cut(event.Row, []byte(`"chunk":{"type":"`)); found {
		return rest[:max(0, bytes.IndexByte(rest, '"'))]
	}
	return []byte(event.field("chunk.type").Str)
}

func whyEnded(reason gjson.Result) string {
	return cmp.Or(reason.Get("failure.message").Str, "the stream gave no message")
}

// endChunks ends an attempt that has chunks and no message. Call it also when the log ends.
func (f *requestFinder) endChunks() {
	if f.chunked {
		f.end(attempt{kind: Attempted, last: f.chunks.last, failure: cmp.Or(f.chunks.failure, "the stream broke off")}, nil, author{})
	}
}

// end counts one usage for an attempt: its chunks repeat what its message states.
func (f *requestFinder) end(ended attempt, stated *llm.Usage, by author) {
	ended.Request = f.request(cmp.Or(stated, f.chunks.Usage), by)
	f.began, f.chunks, f.chunked, f.finished = 0, attempt{}, false, false
	f.found(ended)
}

func (f *requestFinder) request(usage *llm.Usage, by author) billing.Request {
	if usage != nil && !billing.Plausible(*usage) {
		usage = nil
	}
	return billing.Request{
		Time:  time.UnixMilli(cmp.Or(f.began, f.lastTime)),
		Model: cmp.Or(by.Model, f.asked.Model), Provider: cmp.Or(by.Provider, f.asked.Provider), Usage: usage,
	}
}

// authorOf copies the names, which would otherwise keep the whole object in memory.
func authorOf(object gjson.Result) author {
	return author{Provider: strings.Clone(object.Get("provider").Str), Model: strings.Clone(object.Get("model").Str)}
}

// statedUsage is what the event of a reply or an attempt says that it used.
func statedUsage(event Event) *llm.Usage {
	if stated := usageOf(event.field("usage")); stated != nil {
		return stated
	}
	return usageOf(event.field("stream.#.chunk.usage|@reverse|0"))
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
