package mcp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/go-json-experiment/json"

	"dshkit/cassette"
	"dshkit/core"
)

// Record returns the track to which the MCP servers of a program send their notes.
func Record(program cassette.Program) (cassette.Recording, error) {
	return &recording{ledger: newLedger(program, program.Task.Redactor())}, nil
}

type recording struct {
	mu     sync.Mutex
	ledger *ledger
}

func (r *recording) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	serve(w, request, func(n note) (struct{}, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ledger.add(n)
		return struct{}{}, nil
	})
}

func (r *recording) Recorded() (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.ledger.exchanges()), nil
}

func (r *recording) WriteEntries(w *cassette.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.write(w)
}

func (r *recording) Close() error { return nil }

// Play returns the track that answers the MCP servers of a program.
func Play(program cassette.Program) (cassette.Playing, error) {
	l, err := newLibrary(program)
	return playing{l}, err
}

type playing struct{ *library }

func (p playing) ServeHTTP(w http.ResponseWriter, request *http.Request) { serve(w, request, p.judge) }

func (playing) Close() error { return nil }

func serve[In, Out any](w http.ResponseWriter, request *http.Request, answer func(In) (Out, error)) {
	var in In
	var out Out
	err := json.UnmarshalRead(http.MaxBytesReader(w, request.Body, 3*maxMessageBytes), &in, core.LenientJSON())
	if err == nil {
		out, err = answer(in)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.MarshalWrite(w, out, core.LenientJSON()) // the asker notices
}

// A host is a track in the process that records or replays the whole program.
type host struct {
	url    string
	client *http.Client
}

// newHost goes through no proxy that the environment names: the URL holds a secret.
func newHost(url string) host { return host{url, &http.Client{Transport: &http.Transport{}}} }

func (h host) add(n note) error { return h.call(n, &struct{}{}) }

// end has nothing to do, as the host has had every note.
func (host) end(ending) error { return nil }

func (h host) judge(q query) (v verdict, err error) {
	err = h.call(q, &v)
	return v, err
}

func (h host) call(in, out any) error {
	body, err := json.Marshal(in, core.LenientJSON())
	if err != nil {
		return err
	}
	response, err := h.client.Post(h.url, "application/json", bytes.NewReader(body))
	if err == nil {
		defer response.Body.Close()
		if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
	}
	if err != nil {
		return core.Errorf(core.IO, "cannot reach the cassette that this server joined: %w", withoutURL(err)).
			WithHint("`dshkit cassette record` or `replay` must run for as long as the server does")
	}
	return json.Unmarshal(body, out, core.LenientJSON())
}

// withoutURL drops an address, which may hold a secret.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
