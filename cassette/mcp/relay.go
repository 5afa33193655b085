package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/redact"
)

// Front is the stdio server that a client talks to.
type Front struct {
	Name    string
	Host    string           // the URL of the track to join; if empty, Program names a file of its own
	Program cassette.Program // when joined, only its Task counts, for the secrets that it knows

	In   io.Reader
	Out  io.Writer
	Warn func(format string, args ...any)
	Now  func() time.Time
}

// A Server is the real one: a Command or a Remote.
type Server interface {
	// connect calls receive with each line of the server's, from any goroutine.
	connect(receive func(line string)) (link, error)
	identity() string
	secrets() core.Vars
}

type link interface {
	send(line string)
	// lost yields why the server can no longer be reached.
	lost() <-chan error
	close()
}

// A sink is where notes go: a journal or a host.
type sink interface {
	add(note) error
	end(ending) error
}

// An ending is how a session ended.
type ending int

const (
	serverLost ending = iota // the client may start it again
	abandoned                // the client left in the middle of a call, or was interrupted
	finished
)

// How long a server may go on answering after its client's last message.
const (
	answerGrace = 30 * time.Second
	probeGrace  = 2 * time.Second // a server of the legacy era may never give one
)

// A relay passes lines both ways, and notes each before its receiver can act on it.
type relay struct {
	note     note // all but the message
	redactor *redact.Redactor
	sink     sink
	client   lineWriter
	warn     func(string, ...any)
	changed  chan struct{}

	mu      sync.Mutex
	pending map[string]call // by id
	ended   bool
	failure error // the first note that was lost
}

// A call is a request whose answer the client does not have yet.
type call struct {
	method   string
	answered bool // and on its way
}

// Record relays between the client and server until one of them ends.
func (f Front) Record(ctx context.Context, server Server) error {
	r := &relay{
		note: note{Lane: f.Name, Session: rand.Text()}, redactor: redact.Join(f.Program.Task.Redactor(), redact.New(server.secrets())),
		client: lineWriter{to: f.Out}, warn: f.Warn, changed: make(chan struct{}, 1), pending: map[string]call{}, sink: newHost(f.Host),
	}
	if f.Host == "" {
		journal, err := openJournal(f, r.redactor, r.note.Session, server.identity())
		if err != nil {
			return err
		}
		defer journal.close()
		r.sink = journal
	}
	link, err := server.connect(r.fromServer)
	if err != nil {
		return err
	}
	// The recording is saved first: a client that has hung up may not wait long.
	defer link.close()
	how, err := r.run(ctx, f.In, link)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.failure != nil {
		return r.failure
	}
	return cmp.Or(err, r.sink.end(how))
}

func (r *relay) run(ctx context.Context, in io.Reader, server link) (ending, error) {
	hungUp := make(chan error, 1)
	go func() {
		hungUp <- eachLine(in, func(line string) error {
			r.observe(messagesIn(line), false)
			server.send(line)
			return nil
		})
	}()
	var grace <-chan time.Time // set once the client has hung up
	for {
		select {
		case <-r.changed:
		case err := <-hungUp:
			if err != nil {
				return abandoned, err
			}
			// The server's stdin stays open meanwhile: some drop their calls when it closes.
			grace = time.After(r.grace())
		case <-grace:
			return r.leave(), nil
		case <-ctx.Done():
			if err := interruption(ctx); err != nil {
				return abandoned, err
			}
			return r.leave(), nil
		case err := <-server.lost():
			if grace != nil && r.awaited() == noTraffic {
				return finished, nil
			}
			r.failPending(err)
			return serverLost, err
		}
		if grace != nil && r.awaited() == noTraffic {
			return finished, nil
		}
	}
}

// interruption is nil after SIGTERM, which is how clients end a server.
func interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if signalled, ok := errors.AsType[*core.Error](cause); ok && signalled.Signal == syscall.SIGTERM {
		return nil
	}
	return cause
}

func (r *relay) grace() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.pending {
		if c.method != discover {
			return answerGrace
		}
	}
	return probeGrace
}

func (r *relay) leave() ending {
	if r.awaited() == calling {
		return abandoned
	}
	return finished
}

// awaited is the stage of the requests that have no answer yet.
func (r *relay) awaited() (furthest stage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.pending {
		if c.answered {
			furthest = max(furthest, handshaking)
		} else if c.method != listen {
			furthest = max(furthest, stageOf(c.method))
		}
	}
	return furthest
}

// failPending gives an answer that a replay can repeat, where the client would see only a closed pipe.
func (r *relay) failPending(cause error) {
	r.mu.Lock()
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(r.pending)), func(id string) bool { return r.pending[id].answered })
	r.mu.Unlock()
	for _, id := range ids {
		r.fromServer(string(failure(internalError, cause.Error()).addressed(id)))
	}
}

func (r *relay) fromServer(line string) {
	messages := messagesIn(line)
	if messages == nil {
		r.warn("%s printed a line that is not JSON-RPC: %.500s", r.note.Lane, r.redactor.Text(line))
		return
	}
	r.observe(messages, true)
	r.client.send(message(line))
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages { // only now, or the session could end with an answer unsent
		if m.method() == "" && r.pending[m.id()].answered {
			delete(r.pending, m.id())
		}
	}
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *relay) observe(messages []message, fromServer bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range messages {
		switch {
		case fromServer && m.method() == "":
			r.pending[m.id()] = call{answered: true}
		case !fromServer && m.isRequest():
			if m.method() == initialize { // the client has given up on its probe
				maps.DeleteFunc(r.pending, func(_ string, c call) bool { return c.method == discover })
			}
			r.pending[m.id()] = call{method: m.method()}
		case !fromServer && m.method() == cancelled:
			delete(r.pending, m.cancelledID())
		}
		n := r.note
		n.FromServer, n.Message = fromServer, m.redacted(r.redactor)
		if r.ended || r.failure != nil {
			continue
		}
		if err := r.sink.add(n); err != nil {
			r.failure = fmt.Errorf("record %s: %w", n.Lane, err)
		}
	}
}
