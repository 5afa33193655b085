package mcp

import (
	"net/http"
	"sync"

	"dshkit/cassette"
	"dshkit/core"
)

// Record returns the track to which the MCP servers of a program send their notes.
func Record(program cassette.Program) (cassette.Recording, error) {
	return &recording{collector: newCollector(program, program.Task.Redactor())}, nil
}

type recording struct {
	mu        sync.Mutex
	collector *collector
}

func (r *recording) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	cassette.ServeCall(w, request, func(n note) (struct{}, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.collector.add(n)
		return struct{}{}, nil
	})
}

func (r *recording) Recorded() (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.collector.exchanges()), nil
}

func (r *recording) WriteEntries(w *cassette.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.collector.write(w)
}

func (r *recording) Close() error { return nil }

// Play returns the track that answers the MCP servers of a program.
func Play(program cassette.Program) (cassette.Playing, error) {
	ix, err := newIndex(program)
	return playing{ix}, err
}

type playing struct{ *index }

func (p playing) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	cassette.ServeCall(w, request, p.lookUp)
}

func (playing) Close() error { return nil }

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

func (h host) lookUp(q query) (v match, err error) {
	err = h.call(q, &v)
	return v, err
}

func (h host) call(in, out any) error {
	if err := cassette.Call(h.client, h.url, in, out); err != nil {
		return core.Errorf(core.IO, "cannot reach the cassette that this server joined: %w", err).
			WithHint("`dshkit cassette record` or `replay` must run for as long as the server does")
	}
	return nil
}
