package mcp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/sse"
)

const (
	reconnectPause    = 250 * time.Millisecond
	streamOpenTimeout = time.Second // for the headers of a stream that may have nothing to say yet
	deleteTimeout     = time.Second
	maxEmptyResumes   = 5 // attempts in a row to resume a stream, none of which brought an event
)

// A streamable turns lines into the requests of streamable HTTP, and their responses into lines.
type streamable struct {
	*Remote
	client  *http.Client
	receive func(string)
	ctx     context.Context
	stop    context.CancelFunc
	gone    chan error

	mu               sync.Mutex
	session, version string // of the legacy era
	calls            map[string]context.CancelFunc
	headerArguments  map[string][]headerArgument // by tool
}

func (r *Remote) connect(receive func(string)) (link, error) { //nolint:unparam // as Server requires
	s := &streamable{Remote: r, receive: receive, gone: make(chan error, 1), calls: map[string]context.CancelFunc{}, headerArguments: map[string][]headerArgument{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	// A redirect would take the headers to a host that nobody named.
	s.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return s, nil
}

func (s *streamable) lost() <-chan error { return s.gone }

func (s *streamable) lose(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	select {
	case s.gone <- err:
	default:
	}
}

func (s *streamable) close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	if header := s.headerFor(""); header.Get(sessionHeader) != "" {
		if response, err := s.do(ctx, http.MethodDelete, header, ""); err == nil {
			_ = response.Body.Close()
		}
	}
}

func (s *streamable) send(line string) {
	messages := messagesIn(line)
	if messages == nil {
		s.receive(string(failure(parseError, "Parse error").addressed("null")))
	}
	for _, m := range messages {
		s.sendMessage(m)
	}
}

// sendMessage waits for whatever later messages depend on, and for no other answer.
func (s *streamable) sendMessage(m message) {
	switch {
	case m.isRequest() && m.method() != initialize:
		ctx, cancel := context.WithCancel(s.ctx)
		s.mu.Lock()
		s.calls[m.id()] = cancel
		s.mu.Unlock()
		go func() {
			defer cancel()
			s.post(ctx, m)
		}()
	case m.method() == cancelled:
		// In the modern era, closing the stream is what cancels.
		if s.headerFor("").Get(versionHeader) != "" {
			s.post(s.ctx, m)
		}
		s.endCall(m.cancelledID())()
	case m.method() == initialized:
		s.post(s.ctx, m)
		opened := make(chan struct{})
		go s.listenToServer(sync.OnceFunc(func() { close(opened) }))
		select {
		case <-opened:
		case <-time.After(streamOpenTimeout):
		}
	default:
		s.post(s.ctx, m)
	}
}

func (s *streamable) endCall(id string) context.CancelFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel, ok := s.calls[id]
	if !ok {
		return func() {}
	}
	delete(s.calls, id)
	return cancel
}

func (s *streamable) headerFor(m message) http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := s.header.Clone()
	header.Set("Accept", "application/json, "+sse.ContentType)
	if m != "" {
		header.Set("Content-Type", "application/json")
	}
	if m.modernVersion() != "" {
		setModernHeaders(header, m, s.headerArguments[m.subject()])
		return header
	}
	for name, value := range map[string]string{sessionHeader: s.session, versionHeader: s.version} {
		if value != "" && m.method() != initialize {
			header.Set(name, value)
		}
	}
	return header
}

func (s *streamable) do(ctx context.Context, method string, header http.Header, body message) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url, strings.NewReader(string(body)))
	if err != nil {
		return nil, cassette.WithoutURL(err)
	}
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		return nil, core.Errorf(core.Transport, "cannot reach the MCP server: %w", cassette.WithoutURL(err)).WithHint("check --url, and that the server runs")
	}
	return response, nil
}

func (s *streamable) post(ctx context.Context, m message) {
	header := s.headerFor(m)
	response, err := s.do(ctx, http.MethodPost, header, m)
	if err != nil {
		s.lose(ctx, err)
		return
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		s.lose(ctx, core.Errorf(core.Auth, "the MCP server answered %s", response.Status).WithHint("give its credentials with --header"))
	case status == http.StatusNotFound && header.Get(sessionHeader) != "":
		s.lose(ctx, core.Errorf(core.Transport, "the MCP server has ended the session").WithHint("start it again"))
	case m.isRequest():
		s.await(ctx, m, response)
	}
}

// await delivers a request's response, and an error if that holds no answer.
func (s *streamable) await(ctx context.Context, request message, response *http.Response) {
	if request.method() == initialize {
		s.mu.Lock()
		s.session = response.Header.Get(sessionHeader)
		s.mu.Unlock()
	}
	in := &responseReader{streamable: s, request: request}
	if !in.read(ctx, response) {
		return
	}
	for empty := 0; !in.answered && in.lastEvent != "" && request.modernVersion() == "" && empty < maxEmptyResumes; empty++ {
		before := in.lastEvent
		if !pause(ctx) || !in.resume(ctx, func() {}) {
			break
		}
		if in.lastEvent != before {
			empty = 0
		}
	}
	if !in.answered && ctx.Err() == nil {
		in.deliver(string(failure(internalError, fmt.Sprintf("the MCP server sent %s and no answer", response.Status)).addressed(request.id())))
	}
}

// listenToServer holds open the stream on which a server of the legacy era speaks unprompted, if it has one.
func (s *streamable) listenToServer(opened func()) {
	defer opened()
	in := &responseReader{streamable: s}
	for in.resume(s.ctx, opened) {
		pause(s.ctx)
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(reconnectPause):
		return true
	}
}
