package cassette

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

// The cassette of another program has a track for each kind of traffic: requests
// to the model, MCP messages, and dshkit's own runs. The program and its children
// reach the tracks over loopback HTTP, many at once.

// Program is the setting in which another program is recorded or replayed.
type Program struct {
	Path     string     // of the cassette
	Header   Header     // the one being written, or the one that was read
	Task     agent.Task // the working directory, the environment and the endpoint to relay to
	Playback Playback   // its Ignore includes the header's
}

// Recording is a track being recorded.
type Recording interface {
	http.Handler
	// Recorded counts the exchanges so far. An error says why the track must not be kept.
	Recorded() (int, error)
	// WriteEntries is called at most once, after the last request has ended.
	WriteEntries(*Writer) error
	Close() error
}

// Playing is a track being played.
type Playing interface {
	http.Handler
	// Read is given every line of the cassette before the program starts.
	Read(Line) error
	// Findings is called after the last request has ended.
	Findings() Findings
	Close() error
}

// Findings is how a program kept to one track.
type Findings struct {
	Served      int
	TokensSaved int64
	Reported    []llm.Usage  // by the HTTP replies served, which the program may log as its spending
	Misses      []Divergence // in the order they happened, then the entries left unused
	Drift       []Divergence // differences that fail only a strict replay
}

// Add takes in other findings.
func (f *Findings) Add(other Findings) {
	f.Served += other.Served
	f.TokensSaved += other.TokensSaved
	f.Reported = append(f.Reported, other.Reported...)
	f.Misses = append(f.Misses, other.Misses...)
	f.Drift = append(f.Drift, other.Drift...)
}

// ServeCall answers a Call from a command that has joined a track.
func ServeCall[In, Out any](w http.ResponseWriter, r *http.Request, answer func(In) (Out, error)) {
	var in In
	var out Out
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxCassetteBytes), &in, core.LenientJSON())
	if err == nil {
		out, err = answer(in)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.MarshalWrite(w, out, core.LenientJSON()) // the caller notices
}

// Call asks the track at address. Its error leaves out the address, which holds a secret.
func Call(client *http.Client, address string, in, out any) error {
	body, err := json.Marshal(in, core.LenientJSON())
	if err != nil {
		return err
	}
	response, err := client.Post(address, "application/json", bytes.NewReader(body))
	if err != nil {
		return WithoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return json.UnmarshalRead(response.Body, out, core.LenientJSON())
}

// WithoutURL drops from a client's error the address, which may hold a secret.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
