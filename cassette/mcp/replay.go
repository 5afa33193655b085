package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dshkit/cassette"
	"dshkit/core/redact"
)

// A player is one session of a replay.
type player struct {
	lane     string
	lookUp   func(query) (match, error)
	redactor *redact.Redactor
	client   lineWriter
	warn     func(string, ...any)
	ctx      context.Context // ends when the client hangs up
	waiting  sync.WaitGroup  // exchanges that need an answer from the client

	mu            sync.Mutex
	calls         map[string]context.CancelFunc // those exchanges, by the client's id
	asked         map[string]chan message       // by the id that the player gave
	lastID        int
	subscriptions map[string]string // live ids by recorded name
	called        bool
	failure       error // the first miss
}

// Replay answers the client from the cassette until it hangs up.
func (f Front) Replay(ctx context.Context) error {
	p := &player{
		lane: f.Name, lookUp: newHost(f.Host).lookUp, redactor: f.Program.Task.Redactor(), client: lineWriter{to: f.Out}, warn: f.Warn,
		calls: map[string]context.CancelFunc{}, asked: map[string]chan message{}, subscriptions: map[string]string{},
	}
	if f.Host != "" {
		return p.serve(ctx, f)
	}
	index, err := f.load()
	if err != nil {
		return err
	}
	p.lookUp = index.lookUp
	if err := p.serve(ctx, f); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.called { // a probe
		return nil
	}
	unused := index.Findings().Misses
	for _, entry := range unused {
		f.Warn("%v", &entry)
	}
	if len(unused) > 0 && f.Program.Playback.Strict {
		return unused[0].AsError()
	}
	return nil
}

// load reads the exchanges of this server alone.
func (f Front) load() (*index, error) {
	header, err := cassette.ReadHeader(f.Program.Path)
	if err != nil {
		return nil, err
	}
	f.Program.Playback.Ignore = slices.Concat(header.Ignore, f.Program.Playback.Ignore)
	index, err := newIndex(f.Program)
	if err != nil {
		return nil, err
	}
	_, err = cassette.Scan(f.Program.Path, func(line cassette.Line) error {
		var entry cassette.Entry
		if err := line.Decode(&entry); err != nil || entry.Lane != f.Name {
			return err
		}
		return index.Read(line)
	})
	return index, err
}

func (p *player) serve(ctx context.Context, f Front) (err error) {
	var hangUp context.CancelFunc
	p.ctx, hangUp = context.WithCancel(ctx)
	defer hangUp()
	done := make(chan error, 1)
	go func() {
		err := eachLine(f.In, p.receive)
		hangUp()
		p.waiting.Wait()
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = interruption(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(err, p.failure)
}

func (p *player) receive(line string) error {
	messages, answer := messagesIn(line), p.client.send
	if messages == nil {
		answer(failure(parseError, "Parse error").addressed("null"))
	} else if line[0] == '[' {
		answer = p.batch(messages)
	}
	for _, m := range messages {
		switch method := m.method(); {
		case method == "":
			p.handOver(m)
		case method == cancelled:
			p.cancel(m.cancelledID())
		case method == ping && m.isRequest():
			answer(message(`{"result":{}}`).addressed(m.id()))
		default:
			p.take(m, answer)
		}
	}
	return nil
}

// batch returns a function that gathers the answers to a batch, and sends them with the last.
func (p *player) batch(messages []message) func(message) {
	awaited := len(slices.DeleteFunc(slices.Clone(messages), func(m message) bool { return !m.isRequest() }))
	var mu sync.Mutex
	var answers []string
	return func(m message) {
		mu.Lock()
		defer mu.Unlock()
		if answers = append(answers, string(m)); len(answers) == awaited {
			p.client.send(message("[" + strings.Join(answers, ",") + "]"))
		}
	}
}

func (p *player) handOver(answer message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if asker := p.asked[answer.id()]; asker != nil {
		asker <- answer
		delete(p.asked, answer.id())
	}
}

func (p *player) cancel(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.calls[id]; cancel != nil {
		cancel()
	}
	for name, live := range p.subscriptions {
		if live == id {
			delete(p.subscriptions, name)
		}
	}
}

// consult returns a miss as an error, and remembers it: the client may well swallow it.
func (p *player) find(m message, answers *serverMessage) (match, error) {
	v, err := p.lookUp(query{Lane: p.lane, Message: m, Redacted: m.redacted(p.redactor), Answers: answers})
	told := err
	if v.Miss != nil {
		err, told = v.Miss.AsError(), fmt.Errorf("%w%s", v.Miss, strings.TrimRight("\n"+v.Miss.Diff, "\n"))
	}
	if told != nil {
		p.warn("%v", told)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure, p.called = cmp.Or(p.failure, err), p.called || answers == nil && stageOf(m.method()) == calling
	return v, told
}

func refusal(err error) message { return failure(internalError, "dshkit: "+err.Error()) }

// take claims exchanges in the order of their arrival, which is what equal requests need.
func (p *player) take(m message, answer func(message)) {
	v, err := p.find(m, nil)
	if err != nil && m.isRequest() {
		answer(refusal(err).addressed(m.id()))
	}
	if v.Exchange == nil {
		return
	}
	p.mu.Lock()
	if m.method() == listen {
		p.subscriptions[v.Subscription] = m.id()
	}
	p.mu.Unlock()
	if !slices.ContainsFunc(slices.Concat(v.Exchange.During, v.Exchange.After), func(a serverMessage) bool { return a.Request != "" }) {
		p.play(p.ctx, m, v.Exchange, answer)
		return
	}
	ctx, cancel := context.WithCancel(p.ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[m.id()] = cancel
	p.waiting.Go(func() {
		defer cancel()
		p.play(ctx, m, v.Exchange, answer)
	})
}

func (p *player) play(ctx context.Context, request message, e *exchange, answer func(message)) {
	reply := e.Answer
	if err := p.playServerMessages(ctx, request, e.During); err != nil {
		reply = refusal(err)
	}
	if reply != "" && request.isRequest() && (ctx.Err() == nil || p.ctx.Err() != nil) {
		answer(reply.addressed(request.id()))
	}
	_ = p.playServerMessages(p.ctx, request, e.After) // a miss is remembered, and there is no call left to fail
}

func (p *player) playServerMessages(ctx context.Context, request message, messages []serverMessage) error {
	for _, a := range messages {
		if a.Request == "" {
			p.notify(a.Notification, request)
		} else if err := p.ask(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// notify sends nothing that the client has not asked to hear.
func (p *player) notify(m, request message) {
	if m.method() == progress {
		if request.progressToken() == "" {
			return
		}
		m = m.with(request.progressToken(), "params", "progressToken")
	}
	if name := m.handle("params", "_meta", subscriptionKey); name != "" {
		p.mu.Lock()
		live := p.subscriptions[name]
		p.mu.Unlock()
		if live == "" {
			return
		}
		m = m.with(live, "params", "_meta", subscriptionKey)
	}
	p.client.send(m.addressed(""))
}

func (p *player) ask(ctx context.Context, a serverMessage) error {
	answered := make(chan message, 1)
	p.mu.Lock()
	p.lastID++
	id := strconv.Itoa(p.lastID)
	p.asked[id] = answered
	p.mu.Unlock()
	p.client.send(a.Request.addressed(id))
	if a.Cancelled {
		p.client.send(message(fmt.Sprintf(`{"method":%q,"params":{"requestId":%s}}`, cancelled, id)).addressed(""))
	}
	if a.Answer == "" {
		return nil
	}
	select {
	case answer := <-answered:
		answered <- answer
	case <-ctx.Done():
	}
	if len(answered) == 0 { // one that came with the hang-up still counts
		return fmt.Errorf("%s was never answered", a.Request.method())
	}
	_, err := p.find(<-answered, &a)
	return err
}
