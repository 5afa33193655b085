package mcp

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dshkit/cassette"
)

// An exchange is one line of a cassette: what a client sent, and all that came of it.
type exchange struct {
	cassette.Entry
	Request   message         `json:"request"`
	During    []serverMessage `json:"during,omitempty"`
	Answer    message         `json:"answer,omitzero"`
	Cancelled bool            `json:"cancelled,omitzero"`
	After     []serverMessage `json:"after,omitempty"`
}

// A serverMessage is a notification or a request of the server's.
type serverMessage struct {
	Notification message `json:"notification,omitzero"`
	Request      message `json:"request,omitzero"`
	Answer       message `json:"answer,omitzero"` // the client's
	Cancelled    bool    `json:"cancelled,omitzero"`
}

// A stage says how far into a session a method belongs.
type stage int

const (
	noTraffic   stage = iota
	handshaking       // all that a throwaway probe sends; one answer serves every session
	listing           // how often it is sent depends on timing and restarts
	calling           // each is recorded, and answered, once
)

// handshake returns its methods in the order in which they are stored.
func handshake() []string { return []string{discover, initialize, initialized} }

func stageOf(method string) stage {
	switch {
	case method == ping || slices.Contains(handshake(), method):
		return handshaking
	case method == listen || method == "logging/setLevel" || strings.HasPrefix(method, "notifications/"),
		slices.Contains([]string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"}, method):
		return listing
	default:
		return calling
	}
}

func (e *exchange) stage() stage { return stageOf(e.Request.method()) }

// subscription names a recorded listen request by its content, in place of its id.
func (e *exchange) subscription() string {
	sum := sha256.Sum256([]byte(e.Request))
	return fmt.Sprintf(`"%x"`, sum[:4])
}

func decodeExchange(line cassette.Line) (*exchange, error) {
	var e exchange
	if err := line.Decode(&e); err != nil {
		return nil, err
	}
	if e.Lane == "" || e.Request.method() == "" {
		return nil, errors.New("an mcp line needs a lane, and a request with a method")
	}
	if e.Answer != "" && !e.Answer.get("result").Exists() && !e.Answer.get("error").Exists() {
		return nil, errors.New("an answer needs a result or an error")
	}
	for _, a := range slices.Concat(e.During, e.After) {
		if cmp.Or(a.Request, a.Notification).method() == "" {
			return nil, errors.New("a server's message needs a method")
		}
	}
	return &e, nil
}

// Summary is an mcp line as people want to see it.
type Summary struct {
	Lane    string // the server's name
	Method  string
	Title   string // the method, and its tool, prompt or resource
	Request string // the parameters, as JSON
	Answer  string // the text of a result that holds only text, an error's message, or JSON
	IsError bool
}

// Summarize checks and describes an mcp line.
func Summarize(line cassette.Line) (Summary, error) {
	e, err := decodeExchange(line)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Lane: e.Lane, Method: e.Request.method(), Title: e.Request.title(), Request: e.Request.get("params").Raw}
	switch failed := e.Answer.get("error"); {
	case failed.Exists():
		summary.Answer, summary.IsError = failed.Get("message").Str, true
	case e.Cancelled:
		summary.Answer = "(cancelled)"
	default:
		summary.Answer, summary.IsError = resultText(e.Answer), e.Answer.get("result", "isError").Bool()
	}
	return summary, nil
}

func resultText(answer message) string {
	result := answer.get("result")
	var texts []string
	for _, block := range result.Get("content").Array() {
		if block.Get("type").Str != "text" {
			return result.Raw
		}
		texts = append(texts, block.Get("text").Str)
	}
	if texts == nil || result.Get("structuredContent").Exists() {
		return result.Raw
	}
	return strings.Join(texts, "\n")
}
