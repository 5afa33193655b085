// Package exchange is the model track of another program's cassette: it relays
// and records HTTP requests, and answers them again from the recording. Start at Record and Play.
package exchange

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/cassette"
	"dshkit/core/llm"
)

// Entry is an "http" line: one request and its answer.
type Entry struct {
	cassette.Entry
	Step   int    `json:"step"`
	Method string `json:"method"`
	Path   string `json:"path"` // without /anthropic and /v1

	// A body that is a JSON object is Request, the members named in Same, and the messages:
	// the first Keep of step After, then Add. Any other body is Sent.
	Request jsontext.Value   `json:"request,omitzero"`
	Same    map[string]int   `json:"same,omitempty"` // the step whose Request has the member
	After   int              `json:"after,omitzero"`
	Keep    int              `json:"keep,omitzero"`
	Add     []jsontext.Value `json:"add,omitempty"`
	Sent    *Body            `json:"sent,omitzero"`

	Answer
}

// Answer is what came back.
type Answer struct {
	Status int            `json:"status"`         // 0: nothing did
	Reply  jsontext.Value `json:"reply,omitzero"` // a model's reply, as its protocol spells it when not streaming
	Body   *Body          `json:"body,omitzero"`  // anything else
	Cut    bool           `json:"cut,omitzero"`   // the server or the program broke it off

	gaveUp bool // while recording: the reply's finish reason says that the server failed
}

// failed reports an answer that a client may meet by asking again.
func (a Answer) failed() bool {
	return a.Cut || a.Status == http.StatusRequestTimeout || a.Status == http.StatusTooManyRequests || a.Status >= http.StatusInternalServerError
}

// Body is content that is kept as it is.
type Body struct {
	Type   string `json:"type,omitempty"`
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"` // in place of Text, if it is not UTF-8
}

func (b *Body) content() string { return b.Text + string(b.Base64) }

// route is where a request goes.
type route struct{ method, path string }

func routeOf(r *http.Request) route {
	path := cutFolder(cutFolder(r.URL.EscapedPath(), "/anthropic"), "/v1")
	if query := r.URL.Query(); len(query) > 0 {
		path += "?" + query.Encode()
	}
	return route{r.Method, path}
}

func cutFolder(path, folder string) string {
	path = "/" + strings.TrimLeft(path, "/") // a base URL may be given a slash too many
	if strings.HasPrefix(path, folder+"/") {
		return path[len(folder):]
	}
	return path
}

func (r route) String() string { return r.method + " " + r.path }

// protocol is empty unless the request asks a model for a reply.
func (r route) protocol() llm.Protocol {
	switch path, _, _ := strings.Cut(r.path, "?"); {
	case r.method != http.MethodPost:
		return ""
	case strings.HasSuffix(path, "/chat/completions"):
		return llm.Chat
	case path == "/messages":
		return llm.Messages
	default:
		return ""
	}
}
