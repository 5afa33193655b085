package exchange

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/cassette"
	"dshkit/core/llm/llmtest"
)

const (
	chatPath     = "/chat/completions"
	messagesPath = "/v1/messages"
	programKey   = "key-of-the-program-0123"
)

// A rig records and replays what a test sends, over real sockets.
type rig struct {
	*testing.T
	cassette.Program
	url string
}

func newRig(t *testing.T, service string) *rig {
	r := &rig{T: t}
	r.Path = filepath.Join(t.TempDir(), "cassette.jsonl")
	r.Task.Dir, r.Task.Grant.Endpoint.BaseURL = "/srv/first/app", service
	return r
}

func scripted(t *testing.T, turns ...llmtest.Turn) *rig {
	server := llmtest.Start(llmtest.Sequence(turns...))
	t.Cleanup(server.Close)
	return newRig(t, server.URL)
}

func served(t *testing.T, handler http.HandlerFunc) *rig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newRig(t, server.URL)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("(-want +got):\n%s", diff)
	}
}

func (r *rig) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func (r *rig) lacks(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}

func (r *rig) serve(track http.Handler, program func()) {
	server := httptest.NewServer(track)
	defer server.Close()
	r.url = server.URL
	program()
}

func (r *rig) tryRecord(program func()) error {
	track, err := Record(r.Program)
	r.must(err)
	defer track.Close()
	r.serve(track, program)
	if _, err := track.Recorded(); err != nil {
		return err
	}
	return cassette.Save(r.Path, r.Header, r.Task.Redactor(), track.WriteEntries)
}

// record returns the text of the cassette.
func (r *rig) record(program func()) string {
	r.Helper()
	r.must(r.tryRecord(program))
	text, err := os.ReadFile(r.Path)
	r.must(err)
	return string(text)
}

func (r *rig) load(faults ...Fault) (cassette.Playing, error) {
	track, err := Play(r.Program, faults)
	if err != nil {
		return nil, err
	}
	r.Cleanup(func() { track.Close() })
	_, err = cassette.Scan(r.Path, track.Read)
	return track, err
}

func (r *rig) replay(program func(), faults ...Fault) cassette.Findings {
	r.Helper()
	track, err := r.load(faults...)
	r.must(err)
	r.serve(track, program)
	return track.Findings()
}

// passes replays a program that must keep to the cassette.
func (r *rig) passes(program func(), faults ...Fault) {
	r.Helper()
	found := r.replay(program, faults...)
	r.equal(append(found.Misses, found.Drift...), []cassette.Divergence(nil))
}

// got is an answer as a program sees it.
type got struct {
	Status int
	Body   string
	Broken bool
}

func (r *rig) send(method, path, body string, header ...string) got {
	req, _ := http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+programKey)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		return got{Broken: true}
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	return got{answer.StatusCode, string(text), err != nil}
}

func (r *rig) post(path, body string) got { return r.send(http.MethodPost, path, body) }

func (r *rig) ask(prompt string) got { return r.post(chatPath, conversation(user(prompt))) }

func user(text string) string {
	return string(object(str("role", "user"), str("content", text)).JSON())
}

func conversation(messages ...string) string {
	return `{"model":"m","max_tokens":99,"messages":[` + strings.Join(messages, ",") + `]}`
}

func streaming(request string) string { return `{"stream":true,` + request[1:] }

func says(texts ...string) (turns []llmtest.Turn) {
	for _, text := range texts {
		turns = append(turns, llmtest.Turn{Text: text})
	}
	return turns
}
