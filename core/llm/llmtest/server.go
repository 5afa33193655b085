// Package llmtest is a scripted model on a loopback port, for tests and benchmarks.
// It speaks Chat Completions and Messages and refuses what DeepSeek's service refuses.
// It spells requests and replies by itself, so that it can catch package llm's faults. Start at Start and Turn.
package llmtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"dshkit/core/llm"
	"dshkit/core/sse"
)

const (
	keepAliveInterval = 20 * time.Millisecond
	badKey            = "Authentication Fails, Your api key is invalid"
)

// Server is a running scripted model.
type Server struct {
	URL string // a base URL for Chat; add /anthropic for Messages

	script Script
	http   *httptest.Server
	stop   context.CancelFunc

	mu         sync.Mutex
	key        string
	requests   []Received
	cached     []byte          // the body of the last request that got a reply
	unreasoned map[string]bool // the replies that had no reasoning to pass back, by replyKey
}

// Start serves script until Close.
func Start(script Script) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{script: script, stop: stop, unreasoned: map[string]bool{}}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// RequireKey makes the server answer 401 to any other key, and to none.
func (s *Server) RequireKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// Requests lists the requests for a reply or the balance so far, refused ones included.
func (s *Server) Requests() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Close ends stalled replies and stops the server.
func (s *Server) Close() {
	s.stop()
	s.http.CloseClientConnections()
	s.http.Close()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Request-Id", rand.Text())
	if r.Method == http.MethodGet && r.URL.Path == "/user/balance" {
		sendRaw(w, s.balance(Received{Protocol: llm.Chat, Path: r.URL.Path, Header: r.Header.Clone(), RemoteAddr: r.RemoteAddr}))
		return
	}
	protocol, found := route(r)
	if !found {
		sendRaw(w, refusal(http.StatusNotFound, "no such endpoint: "+r.Method+" "+r.URL.Path))
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client left
	}
	req := Received{Protocol: protocol, Path: r.URL.Path, Header: r.Header.Clone(), RemoteAddr: r.RemoteAddr, Body: body}
	if status := s.admit(&req); status != http.StatusOK {
		sendRaw(w, refusal(status, req.Fault))
		return
	}
	turn := s.script(req)
	if turn.Body != "" || turn.Status > http.StatusOK {
		queue(r.Context(), turn.DelayMs, func() {})
		sendRaw(w, turn)
		return
	}
	sendReply(r.Context(), w, req, s.fillIn(req, turn))
}

// balance answers with the script's next turn, whose Body is the account's balance.
func (s *Server) balance(req Received) Turn {
	s.mu.Lock()
	s.requests = append(s.requests, req)
	refused := s.key != "" && !req.hasKey(s.key)
	s.mu.Unlock()
	if refused {
		return refusal(http.StatusUnauthorized, badKey)
	}
	return s.script(req)
}

func route(r *http.Request) (llm.Protocol, bool) {
	switch strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/anthropic"), "/v1") {
	case "/chat/completions":
		return llm.Chat, r.Method == http.MethodPost && !strings.HasPrefix(r.URL.Path, "/anthropic")
	case "/messages":
		return llm.Messages, r.Method == http.MethodPost
	default:
		return "", false
	}
}

// admit decodes, judges and records req, and returns the status that it deserves.
func (s *Server) admit(req *Received) int {
	wire, err := decode(req)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = check(*req, wire, s.unreasoned)
	}
	status := http.StatusOK
	if s.key != "" && !req.hasKey(s.key) {
		status, req.Fault = http.StatusUnauthorized, badKey
	} else if err != nil {
		status, req.Fault = http.StatusBadRequest, err.Error()
	}
	s.requests = append(s.requests, *req)
	return status
}

// fillIn supplies what the script left open: call ids, the finish reason and usage.
func (s *Server) fillIn(req Received, turn Turn) Turn {
	turn.Calls = slices.Clone(turn.Calls)
	for i, call := range turn.Calls {
		turn.Calls[i].ID = cmp.Or(call.ID, newCallID(i))
		turn.Finish = cmp.Or(turn.Finish, "tool_calls")
	}
	turn.Finish = cmp.Or(turn.Finish, "stop")

	s.mu.Lock()
	defer s.mu.Unlock()
	if turn.NoUsage {
		turn.Usage = nil
	} else if turn.Usage == nil {
		turn.Usage = estimateUsage(req.Body, s.cached, turn)
	}
	s.cached = req.Body
	if turn.Reasoning == "" {
		s.unreasoned[replyKey(turn.Text, turn.Calls)] = true
	}
	return turn
}

func sendRaw(w http.ResponseWriter, turn Turn) {
	status := cmp.Or(turn.Status, http.StatusOK)
	if turn.Body == "" {
		turn.Body = refusal(status, http.StatusText(status)).Body
	}
	if turn.RetryAfter != "" {
		w.Header().Set("Retry-After", turn.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusOK && !strings.HasPrefix(strings.TrimSpace(turn.Body), "{") {
		w.Header().Set("Content-Type", sse.ContentType)
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, turn.Body)
}

func sendReply(ctx context.Context, w http.ResponseWriter, req Received, turn Turn) {
	contentType, keepAlive := "application/json", "\n"
	if req.Stream {
		contentType, keepAlive = sse.ContentType+"; charset=utf-8", ": keep-alive\n\n"
	}
	w.Header().Set("Content-Type", contentType)
	send := func(text string) { // a failed write means that the client left
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
	}
	queue(ctx, turn.DelayMs, func() { send(keepAlive) })
	frames := render(req, turn)
	if turn.Cut || turn.Stall {
		frames = frames[:len(frames)/2]
	}
	for _, frame := range frames {
		send(frame)
	}
	if turn.Stall {
		<-ctx.Done()
	}
}

// queue holds a request back as a busy service does.
func queue(ctx context.Context, delayMs int, keepAlive func()) {
	end := time.Now().Add(time.Duration(delayMs) * time.Millisecond)
	for ctx.Err() == nil && time.Until(end) > 0 {
		keepAlive()
		time.Sleep(min(keepAliveInterval, time.Until(end)))
	}
}
