package mcp

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"dshkit/cassette"
	"dshkit/core/redact"
)

// A note is one message that passed a recorder, with the recorder's secrets taken out.
type note struct {
	Lane       string  `json:"lane"`
	Session    string  `json:"session"` // one for each recorder process
	FromServer bool    `json:"fromServer,omitzero"`
	Message    message `json:"message"`
}

// A collector sorts the notes of any number of sessions into exchanges.
type collector struct {
	places   cassette.Places
	redactor *redact.Redactor
	sessions map[string]*session
	lanes    map[string][]*draft
	clock    int // counts notes
}

// A draft is an exchange that may still grow.
type draft struct {
	exchange
	during, after []*serverMessage
	token         string // for progress
	began, ended  int
}

// A session is one client talking to one server.
type session struct {
	stage   stage
	pending map[string]*draft         // by the client's id
	asked   map[string]*serverMessage // by the server's id
	latest  *draft                    // what an unprompted message is taken to follow
	early   []*serverMessage          // sent before there was any such exchange
}

func newCollector(program cassette.Program, redactor *redact.Redactor) *collector {
	return &collector{places: cassette.PlacesOf(program.Task), redactor: redactor, sessions: map[string]*session{}, lanes: map[string][]*draft{}}
}

func (c *collector) session(name string) *session {
	if c.sessions[name] == nil {
		c.sessions[name] = &session{pending: map[string]*draft{}, asked: map[string]*serverMessage{}}
	}
	return c.sessions[name]
}

func (c *collector) stored(m message) message {
	return m.redacted(c.redactor).hidden(c.places).withBinaryMarked(c.redactor)
}

func (c *collector) add(n note) {
	c.clock++
	if n.FromServer {
		c.fromServer(c.session(n.Session), n.Message)
	} else {
		c.fromClient(c.session(n.Session), n.Lane, n.Message)
	}
}

func (c *collector) fromClient(s *session, lane string, m message) {
	switch method := m.method(); method {
	case "":
		if asked := s.asked[m.id()]; asked != nil {
			asked.Answer = c.stored(m.canonical())
			delete(s.asked, m.id())
		}
	case cancelled:
		if d := s.pending[m.cancelledID()]; d != nil {
			d.Cancelled, d.ended = d.stage() == calling, c.clock
			delete(s.pending, m.cancelledID())
		}
	case ping, progress: // a replay needs neither
	default:
		d := &draft{token: m.progressToken(), began: c.clock, ended: c.clock}
		d.Entry, d.Request = cassette.Entry{Kind: cassette.KindMCP, Lane: lane}, c.stored(m.canonical())
		c.lanes[lane], s.stage = append(c.lanes[lane], d), max(s.stage, stageOf(method))
		if m.isRequest() {
			s.pending[m.id()] = d
		}
		if !m.isRequest() || method == listen {
			s.follow(d)
		}
	}
}

func (s *session) follow(d *draft) {
	s.latest, d.after, s.early = d, append(d.after, s.early...), nil
}

func (c *collector) fromServer(s *session, m message) {
	switch m.method() {
	case "":
		d := s.pending[m.id()]
		delete(s.pending, m.id())
		// A subscription ends only with its session.
		if d == nil || d.Request.method() == listen && m.get("result").Exists() {
			return
		}
		d.Answer, d.ended = c.stored(m.bare()), c.clock
		// Lists race with what a server announces, and would make it move between recordings.
		if d.stage() == calling {
			s.follow(d)
		}
	case cancelled:
		if asked := s.asked[m.cancelledID()]; asked != nil {
			asked.Cancelled = true
			delete(s.asked, m.cancelledID())
		}
	case progress:
		for _, d := range s.pending {
			if d.token != "" && d.token == m.handle("params", "progressToken") {
				d.during = append(d.during, &serverMessage{Notification: c.stored(m.bare().with("0", "params", "progressToken"))})
			}
		}
	default:
		c.addServerMessage(s, m)
	}
}

func (c *collector) addServerMessage(s *session, m message) {
	subscriber := s.pending[m.handle("params", "_meta", subscriptionKey)]
	if subscriber != nil {
		m = m.with(subscriber.subscription(), "params", "_meta", subscriptionKey)
	}
	a := &serverMessage{Notification: c.stored(m.bare())}
	if m.isRequest() {
		a = &serverMessage{Request: a.Notification}
		s.asked[m.id()] = a
	}
	switch cause := s.likeliestCause(); {
	case subscriber != nil && m.method() == acknowledged:
		subscriber.during = append(subscriber.during, a)
	case cause != nil:
		cause.during = append(cause.during, a)
	case s.latest != nil:
		s.latest.after = append(s.latest.after, a)
	default:
		s.early = append(s.early, a)
	}
}

// likeliestCause is the newest call under way. The wire does not say which it is, and
// the newest is safe: a client that has sent it on replay has sent the others too.
func (s *session) likeliestCause() (newest *draft) {
	for _, d := range s.pending {
		if d.stage() == calling && (newest == nil || d.began > newest.began) {
			newest = d
		}
	}
	return newest
}

// exchanges returns what is worth keeping, in an order that timing affects as little as can be.
func (c *collector) exchanges() (kept []*exchange) {
	for _, lane := range slices.Sorted(maps.Keys(c.lanes)) {
		drafts := slices.DeleteFunc(slices.Clone(c.lanes[lane]), (*draft).wasGivenUp)
		for _, method := range handshake() {
			if best := bestHandshake(drafts, method); best != nil {
				kept = append(kept, best.finished())
			}
		}
		drafts = slices.DeleteFunc(drafts, func(d *draft) bool { return d.stage() == handshaking })
		sortOverlapping(drafts)
		for _, d := range withoutRepeats(drafts) {
			kept = append(kept, d.finished())
		}
	}
	return kept
}

// wasGivenUp reports whether a replay would only hang on d, which a client gave up on.
func (d *draft) wasGivenUp() bool {
	method := d.Request.method()
	return d.Answer == "" && d.stage() != calling && method != listen && !strings.HasPrefix(method, "notifications/")
}

// bestHandshake prefers one that succeeded, then one that led to more, then a later one.
func bestHandshake(drafts []*draft, method string) (best *draft) {
	merit := func(d *draft) int {
		if d.Answer.get("error").Exists() {
			return -1
		}
		return len(d.after)
	}
	for _, d := range drafts {
		if d.Request.method() == method && (best == nil || merit(d) >= merit(best)) {
			best = d
		}
	}
	return best
}

// sortOverlapping orders requests that were under way together by content. Equal ones keep their order.
func sortOverlapping(drafts []*draft) {
	for len(drafts) > 0 {
		n, ended := 1, drafts[0].ended
		for ; n < len(drafts) && drafts[n].began < ended && drafts[0].Request.method() != listen; n++ {
			if drafts[n].Request.method() != listen {
				ended = max(ended, drafts[n].ended)
			}
		}
		slices.SortStableFunc(drafts[:n], func(a, b *draft) int { return cmp.Compare(a.Request, b.Request) })
		drafts = drafts[n:]
	}
}

// withoutRepeats drops the lists that a replay gives anyway, by repeating its last answer.
func withoutRepeats(drafts []*draft) []*draft {
	lookups := map[message][]*draft{}
	for _, d := range drafts {
		if d.stage() == listing {
			lookups[d.Request] = append(lookups[d.Request], d)
		}
	}
	repeats := map[*draft]bool{}
	for _, same := range lookups {
		for i := len(same) - 1; i > 0 && same[i].Answer == same[i-1].Answer && len(same[i].after) == 0; i-- {
			repeats[same[i]] = true
		}
	}
	return slices.DeleteFunc(drafts, func(d *draft) bool { return repeats[d] })
}

func (d *draft) finished() *exchange {
	e := d.exchange
	for _, a := range d.during {
		e.During = append(e.During, *a)
	}
	for _, a := range d.after {
		e.After = append(e.After, *a)
	}
	return &e
}

func (c *collector) stage() (furthest stage) {
	for _, s := range c.sessions {
		furthest = max(furthest, s.stage)
	}
	return furthest
}

func (c *collector) write(w *cassette.Writer) error {
	for _, e := range c.exchanges() {
		if err := w.Write(e); err != nil {
			return err
		}
	}
	return nil
}
