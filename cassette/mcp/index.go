package mcp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"dshkit/cassette"
	"dshkit/core/redact"
)

// A query asks what became of a message in the recording.
type query struct {
	Lane     string         `json:"lane"`
	Message  message        `json:"message"`
	Redacted message        `json:"redacted"`         // by the asker, who may know more secrets
	Answers  *serverMessage `json:"answers,omitzero"` // the server's request, if Message is the answer to one
}

// A match holds the exchange to play, or a miss, or neither if there is nothing to say.
type match struct {
	Exchange     *exchange            `json:"exchange,omitzero"`
	Subscription string               `json:"subscription,omitempty"`
	Miss         *cassette.Divergence `json:"miss,omitzero"`
}

// An index holds a cassette's exchanges and hands them out. It is safe for concurrent use.
type index struct {
	places   cassette.Places
	redactor func() *redact.Redactor
	matcher  cassette.Matcher
	playback cassette.Playback

	mu       sync.Mutex
	queues   map[queueKey]*queue
	byMethod map[queueKey][]*queue // the key holds just the method
	entries  []*recorded
	findings cassette.Findings
	asked    int
}

type queueKey struct {
	lane    string
	request message
}

// A queue holds the exchanges of equal requests, in recorded order.
type queue struct {
	request message
	subject string
	stage   stage
	loose   bool // it can match other text than its own
	entries []*recorded
	taken   int
}

type recorded struct {
	*exchange
	line int
	used bool
}

func newIndex(program cassette.Program) (*index, error) {
	ix := &index{
		places: cassette.PlacesOf(program.Task), redactor: sync.OnceValue(program.Task.Redactor), playback: program.Playback,
		queues: map[queueKey]*queue{}, byMethod: map[queueKey][]*queue{},
	}
	var err error
	ix.matcher, err = cassette.NewMatcher(ix.places, ix.redactor, program.Playback.Ignore)
	return ix, err
}

// Read adds an mcp line, and passes over any other.
func (ix *index) Read(line cassette.Line) error {
	if line.Kind != cassette.KindMCP {
		return nil
	}
	e, err := decodeExchange(line)
	if err != nil {
		return err
	}
	key, group := queueKey{e.Lane, e.Request.withBinaryUnmarked().canonical()}, queueKey{e.Lane, message(e.Request.method())}
	if ix.queues[key] == nil {
		ix.queues[key] = &queue{request: key.request, subject: key.request.subject(), stage: e.stage(), loose: ix.isLoose(key.request)}
		ix.byMethod[group] = append(ix.byMethod[group], ix.queues[key])
	}
	entry := &recorded{exchange: e, line: line.Number}
	ix.queues[key].entries, ix.entries = append(ix.queues[key].entries, entry), append(ix.entries, entry)
	return nil
}

func (ix *index) isLoose(recorded message) bool {
	return len(ix.playback.Ignore) > 0 || redact.HasMarker(string(recorded))
}

// A liveMessage is spelt as a recorded one would be.
type liveMessage struct {
	plain, redacted message
	decoded         func() any
}

func (ix *index) normalize(asked query) liveMessage {
	live := liveMessage{plain: asked.Message.hidden(ix.places).canonical(), redacted: asked.Redacted.redacted(ix.redactor()).hidden(ix.places).canonical()}
	live.decoded = sync.OnceValue(func() any { return ix.decodeLive(live.plain) })
	return live
}

func (ix *index) resembles(recorded message, live liveMessage) bool {
	_, _, differs := ix.matcher.Difference(decode(recorded), live.decoded())
	return !differs
}

func (ix *index) lookUp(asked query) (match, error) {
	live := ix.normalize(asked)
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if asked.Answers != nil {
		return ix.checkAnswer(asked, live), nil
	}
	method := live.plain.method()
	if stageOf(method) == calling {
		ix.asked++
	}
	group := ix.byMethod[queueKey{asked.Lane, message(method)}]
	found := ix.find(asked.Lane, live, group)
	switch {
	case found != nil && !found.isUsedUp():
		return ix.take(found), nil
	case !asked.Message.isRequest():
		return match{}, nil
	case method == discover: // as a server of the legacy era says
		return match{Exchange: &exchange{Request: live.plain, Answer: failure(methodNotFound, "Method not found")}}, nil
	}
	if first := slices.IndexFunc(group, func(q *queue) bool { return !q.isUsedUp() }); ix.playback.ByOrder && first >= 0 {
		next := slices.MinFunc(group[first:], func(a, b *queue) int { return a.nextLine() - b.nextLine() })
		ix.findings.Drift = append(ix.findings.Drift, ix.explain(asked.Lane, live, found, []*queue{next}))
		return ix.take(next), nil
	}
	miss := ix.explain(asked.Lane, live, found, group)
	ix.findings.Misses = append(ix.findings.Misses, miss)
	return match{Miss: &miss}, nil
}

// find returns a queue that matches, and one that is used up only if there is no other.
func (ix *index) find(lane string, live liveMessage, group []*queue) *queue {
	exact := cmp.Or(ix.queues[queueKey{lane, live.plain}], ix.queues[queueKey{lane, live.redacted}])
	if exact != nil && !exact.isUsedUp() {
		return exact
	}
	for _, q := range group {
		// A server may answer a handshake with any version that it likes.
		if !q.isUsedUp() && (q.stage == handshaking || q.loose && ix.resembles(q.request, live)) {
			return q
		}
	}
	return exact
}

func (q *queue) isUsedUp() bool { return q.taken >= len(q.entries) && q.stage == calling }

func (q *queue) nextLine() int {
	if q.taken >= len(q.entries) {
		return math.MaxInt32
	}
	return q.entries[q.taken].line
}

// take returns the queue's next exchange, with this machine's folders in what goes to the client.
func (ix *index) take(q *queue) match {
	entry := q.entries[min(q.taken, len(q.entries)-1)]
	e := *entry.exchange
	if entry.used && entry.stage() == listing {
		e.After = nil // or a change would be announced, and asked about, without end
	}
	q.taken, entry.used = q.taken+1, true
	ix.findings.Served++
	e.Answer, e.During, e.After = e.Answer.restored(ix.places), ix.restored(e.During), ix.restored(e.After)
	return match{Exchange: &e, Subscription: entry.subscription()}
}

func (ix *index) restored(messages []serverMessage) []serverMessage {
	messages = slices.Clone(messages)
	for i, a := range messages {
		messages[i].Notification, messages[i].Request = a.Notification.restored(ix.places), a.Request.restored(ix.places)
	}
	return messages
}

func (ix *index) checkAnswer(asked query, live liveMessage) match {
	recorded := asked.Answers.Answer.withBinaryUnmarked().canonical()
	if recorded == live.plain || recorded == live.redacted || ix.isLoose(recorded) && ix.resembles(recorded, live) {
		return match{}
	}
	where, diff := ix.difference(recorded, live)
	miss := cassette.Divergence{
		Step: ix.asked, Kind: cassette.OtherRequest, Diff: diff,
		Where: fmt.Sprintf("%s of the answer to %s from %s", where, asked.Answers.Request.method(), asked.Lane),
	}
	if ix.playback.ByOrder {
		ix.findings.Drift = append(ix.findings.Drift, miss)
		return match{}
	}
	ix.findings.Misses = append(ix.findings.Misses, miss)
	return match{Miss: &miss}
}

// Findings adds to the misses the calls that nobody made.
func (ix *index) Findings() cassette.Findings {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	found := ix.findings
	found.Misses = slices.Clone(found.Misses)
	calls := 0
	for _, entry := range ix.entries {
		if entry.stage() != calling {
			continue
		}
		if calls++; !entry.used {
			where := fmt.Sprintf("%s: %s (line %d)", entry.Lane, entry.Request.title(), entry.line)
			found.Misses = append(found.Misses, cassette.Divergence{Step: calls, Kind: cassette.Unused, Where: where})
		}
	}
	return found
}
