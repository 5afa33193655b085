package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"dshkit/core/llm/llmtest"
)

// noModel is the endpoint of commands that ask none. It refuses every request.
var noModel = llmtest.Start(llmtest.Sequence()).URL

// A model is a scripted loopback server for one run.
type model struct {
	url  string
	stop func() traffic
}

// traffic is what a model was asked, requests for a title aside.
type traffic struct {
	requests    int
	bytes       int
	first, last []byte
}

func (t *traffic) add(body []byte) {
	if t.requests == 0 {
		t.first = bytes.Clone(body)
	}
	t.requests, t.bytes, t.last = t.requests+1, t.bytes+len(body), body
}

// serveStrictly refuses what DeepSeek's service refuses.
func serveStrictly(turns []llmtest.Turn) model {
	server := llmtest.Start(llmtest.ByStep(turns...))
	return model{server.URL, func() (seen traffic) {
		server.Close()
		for _, request := range server.Requests() {
			if len(request.Tools) > 0 {
				seen.add(request.Body)
			}
		}
		return seen
	}}
}

// serveUnchecked neither parses nor keeps requests, which in a very long run come to gigabytes.
func serveUnchecked(turns []llmtest.Turn) model {
	return serveInOrder("/chat/completions", chatEvents, turns)
}

// serveResponses speaks as much of OpenAI's Responses protocol as codex needs.
func serveResponses(turns []llmtest.Turn) model {
	return serveInOrder("/responses", responseEvents, turns)
}

func serveInOrder(path string, events func(step int, turn llmtest.Turn) []string, turns []llmtest.Turn) model {
	var (
		mu   sync.Mutex
		seen traffic
		body bytes.Buffer
	)
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		step := seen.requests
		body.Reset()
		_, err := body.ReadFrom(r.Body)
		seen.add(body.Bytes())
		if err != nil || step >= len(turns) {
			http.Error(w, "cut short, or past the end of the script", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: "+strings.Join(events(step, turns[step]), "\n\ndata: ")+"\n\n")
	})
	server := httptest.NewServer(mux)
	return model{server.URL, func() traffic {
		server.Close()
		return seen
	}}
}

// The scripts are printable ASCII, which Go and JSON quote alike.

func chatEvents(step int, turn llmtest.Turn) []string {
	const chunk = `{"choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`
	events, finish := []string{fmt.Sprintf(chunk, fmt.Sprintf(`{"role":"assistant","content":%q}`, turn.Text), "null")}, `"stop"`
	for i, c := range turn.Calls {
		delta := fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":"call_%d_%d","type":"function","function":{"name":%q,"arguments":%q}}]}`,
			i, step, i, c.Name, c.Arguments)
		events, finish = append(events, fmt.Sprintf(chunk, delta, "null")), `"tool_calls"`
	}
	return append(events, fmt.Sprintf(chunk, "{}", finish),
		`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110}}`, "[DONE]")
}

func responseEvents(step int, turn llmtest.Turn) []string {
	const item = `{"type":"response.output_item.done","item":`
	events := []string{fmt.Sprintf(`{"type":"response.created","response":{"id":"resp_%d"}}`, step)}
	if turn.Text != "" {
		events = append(events, fmt.Sprintf(item+`{"type":"message","role":"assistant","id":"msg_%d","content":[{"type":"output_text","text":%q}]}}`,
			step, turn.Text))
	}
	for i, c := range turn.Calls {
		events = append(events, fmt.Sprintf(item+`{"type":"function_call","call_id":"call_%d_%d","name":%q,"arguments":%q}}`,
			step, i, c.Name, c.Arguments))
	}
	return append(events, fmt.Sprintf(
		`{"type":"response.completed","response":{"id":"resp_%d","usage":{"input_tokens":100,"output_tokens":10,"total_tokens":110}}}`, step))
}
