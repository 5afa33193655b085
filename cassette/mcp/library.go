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
	Lane     string  `json:"lane"`
	Message  message `json:"message"`
	Redacted message `json:"redacted"`         // by the asker, who may know more secrets
	Answers  *aside  `json:"answers,omitzero"` // the server's request, if Message is the answer to one
}

// A verdict holds the exchange to play, or a miss, or neither if there is nothing to say.
type verdict struct {
	Exchange     *exchange            `json:"exchange,omitzero"`
	Subscription string               `json:"subscription,omitempty"`
	Miss         *cassette.Divergence `json:"miss,omitzero"`
}

// A library holds a cassette's exchanges and hands them out. It is safe for concurrent use.
type library struct {
	places   cassette.Places
	redactor func() *redact.Redactor
	matcher  cassette.Matcher
	playback cassette.Playback

	mu       sync.Mutex
	shelves  map[shelfKey]*shelf
	byMethod map[shelfKey][]*shelf // the key holds just the method
	books    []*book
	findings cassette.Findings
	asked    int
}

type shelfKey struct {
	lane    string
	request message
}

// A shelf holds the exchanges of equal requests, in recorded order.
type shelf struct {
	request message
	loose   bool // it can match other text than its own
	books   []*book
	taken   int
}

type book struct {
	*exchange
	line int
	used bool
}

func newLibrary(program cassette.Program) (*library, error) {
	l := &library{
		places: cassette.PlacesOf(program.Task), redactor: sync.OnceValue(program.Task.Redactor), playback: program.Playback,
		shelves: map[shelfKey]*shelf{}, byMethod: map[shelfKey][]*shelf{},
	}
	var err error
	l.matcher, err = cassette.NewMatcher(l.places, l.redactor, program.Playback.Ignore)
	return l, err
}

// Read shelves an mcp line, and passes over any other.
func (l *library) Read(line cassette.Line) error {
	if line.Kind != cassette.KindMCP {
		return nil
	}
	e, err := decodeExchange(line)
	if err != nil {
		return err
	}
	key, group := shelfKey{e.Lane, e.Request.unshielded().essence()}, shelfKey{e.Lane, message(e.Request.method())}
	if l.shelves[key] == nil {
		l.shelves[key] = &shelf{request: key.request, loose: l.isLoose(key.request)}
		l.byMethod[group] = append(l.byMethod[group], l.shelves[key])
	}
	b := &book{exchange: e, line: line.Number}
	l.shelves[key].books, l.books = append(l.shelves[key].books, b), append(l.books, b)
	return nil
}

func (l *library) isLoose(recorded message) bool {
	return len(l.playback.Ignore) > 0 || redact.HasMarker(string(recorded))
}

// A sought message is a live one, spelt as a recorded one would be.
type sought struct {
	plain, redacted message
	decoded         func() any
}

func (l *library) seek(q query) sought {
	s := sought{plain: q.Message.hidden(l.places).essence(), redacted: q.Redacted.redacted(l.redactor()).hidden(l.places).essence()}
	s.decoded = sync.OnceValue(func() any { return l.decodeLive(s.plain) })
	return s
}

func (l *library) resembles(recorded message, live sought) bool {
	_, _, differs := l.matcher.Difference(decode(recorded), live.decoded())
	return !differs
}

func (l *library) judge(q query) (verdict, error) {
	live := l.seek(q)
	l.mu.Lock()
	defer l.mu.Unlock()
	if q.Answers != nil {
		return l.checkAnswer(q, live), nil
	}
	method := live.plain.method()
	if depthOf(method) == working {
		l.asked++
	}
	group := l.byMethod[shelfKey{q.Lane, message(method)}]
	found := l.find(q.Lane, live, group)
	switch {
	case found != nil && !found.isSpent():
		return l.lend(found), nil
	case !q.Message.isRequest():
		return verdict{}, nil
	case method == discover: // as a server of the legacy era says
		return verdict{Exchange: &exchange{Request: live.plain, Answer: failure(methodNotFound, "Method not found")}}, nil
	}
	miss := l.explain(q.Lane, live, found, group)
	if next := slices.IndexFunc(group, func(s *shelf) bool { return !s.isSpent() }); l.playback.ByOrder && next >= 0 {
		l.findings.Drift = append(l.findings.Drift, miss)
		return l.lend(slices.MinFunc(group[next:], func(a, b *shelf) int { return a.nextLine() - b.nextLine() })), nil
	}
	l.findings.Misses = append(l.findings.Misses, miss)
	return verdict{Miss: &miss}, nil
}

// find returns a shelf that matches, and one that is spent only if there is no other.
func (l *library) find(lane string, live sought, group []*shelf) *shelf {
	exact := cmp.Or(l.shelves[shelfKey{lane, live.plain}], l.shelves[shelfKey{lane, live.redacted}])
	if exact != nil && !exact.isSpent() {
		return exact
	}
	for _, s := range group {
		// A server may answer a greeting with any version that it likes.
		if !s.isSpent() && (s.books[0].depth() == greeting || s.loose && l.resembles(s.request, live)) {
			return s
		}
	}
	return exact
}

func (s *shelf) isSpent() bool { return s.taken >= len(s.books) && s.books[0].depth() == working }

func (s *shelf) nextLine() int {
	if s.taken >= len(s.books) {
		return math.MaxInt32
	}
	return s.books[s.taken].line
}

// lend returns the shelf's next exchange, with this machine's folders in what goes to the client.
func (l *library) lend(s *shelf) verdict {
	b := s.books[min(s.taken, len(s.books)-1)]
	e := *b.exchange
	if b.used && b.depth() == looking {
		e.After = nil // or a change would be announced, and asked about, without end
	}
	s.taken, b.used = s.taken+1, true
	l.findings.Served++
	e.Answer, e.During, e.After = e.Answer.restored(l.places), l.restored(e.During), l.restored(e.After)
	return verdict{Exchange: &e, Subscription: b.subscription()}
}

func (l *library) restored(asides []aside) []aside {
	asides = slices.Clone(asides)
	for i, a := range asides {
		asides[i].Notification, asides[i].Request = a.Notification.restored(l.places), a.Request.restored(l.places)
	}
	return asides
}

func (l *library) checkAnswer(q query, live sought) verdict {
	recorded := q.Answers.Answer.unshielded().essence()
	if recorded == live.plain || recorded == live.redacted || l.isLoose(recorded) && l.resembles(recorded, live) {
		return verdict{}
	}
	where, diff := l.difference(recorded, live)
	miss := cassette.Divergence{
		Step: l.asked, Kind: cassette.OtherRequest, Diff: diff,
		Where: fmt.Sprintf("%s of the answer to %s from %s", where, q.Answers.Request.method(), q.Lane),
	}
	if l.playback.ByOrder {
		l.findings.Drift = append(l.findings.Drift, miss)
		return verdict{}
	}
	l.findings.Misses = append(l.findings.Misses, miss)
	return verdict{Miss: &miss}
}

// Findings adds to the misses the calls that nobody made.
func (l *library) Findings() cassette.Findings {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.findings
	found.Misses = slices.Clone(found.Misses)
	calls := 0
	for _, b := range l.books {
		if b.depth() != working {
			continue
		}
		if calls++; !b.used {
			where := fmt.Sprintf("%s: %s (line %d)", b.Lane, b.Request.title(), b.line)
			found.Misses = append(found.Misses, cassette.Divergence{Step: calls, Kind: cassette.Unused, Where: where})
		}
	}
	return found
}
