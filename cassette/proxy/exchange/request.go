package exchange

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"dshkit/cassette"
	"dshkit/core/jsontree"
	"dshkit/core/redact"
)

const maxBodyBytes = 128 << 20

var errTooLarge = fmt.Errorf("the body is larger than %d MiB", maxBodyBytes>>20)

// request is what a program asked, less all that is private to it or to this machine.
type request struct {
	route
	options  value // the members of a JSON body, but for its messages
	messages []value
	sent     *Body // a body that is no JSON object
	stream   bool
}

// readBody returns the content of a request, with any compression undone.
func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	in, err := decompress(r.Header, r.Body)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return readAll(in, r.ContentLength)
}

func readAll(in io.Reader, expected int64) ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, min(max(expected, 0), maxBodyBytes)+bytes.MinRead))
	size, err := content.ReadFrom(io.LimitReader(in, maxBodyBytes+1))
	if size > maxBodyBytes {
		return nil, errTooLarge
	}
	return content.Bytes(), err
}

// decompress also takes the encoding out of the header.
func decompress(header http.Header, body io.ReadCloser) (io.ReadCloser, error) {
	encoding := strings.ToLower(header.Get("Content-Encoding"))
	header.Del("Content-Encoding")
	switch encoding {
	case "", "identity":
		return body, nil
	case "gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "zstd":
		in, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return in.IOReadCloser(), nil
	default:
		return nil, fmt.Errorf("the content encoding %q is not one of gzip, deflate and zstd", encoding)
	}
}

func newRequest(r *http.Request, body []byte, places cassette.Places) request {
	req := request{route: routeOf(r)}
	whole, err := jsontree.Parse(body)
	if err != nil || whole.Kind != '{' {
		req.sent = sentBody(r.Header.Get("Content-Type"), body, places)
		return req
	}
	whole = whole.Without("dsh_session_log", "dsh_plugin_packages", "user", "user_id", "safety_identifier", "prompt_cache_key")
	if metadata := whole.Get("metadata"); metadata.Get("user_id").Kind != 0 {
		if whole = whole.Without("metadata"); len(metadata.Items) > 1 {
			whole = whole.With(metadata.Without("user_id"))
		}
	}
	if req.protocol() != "" {
		req.stream = whole.Get("stream").Kind == 't'
		whole = whole.Without("stream", "stream_options")
	}
	whole.Canonicalize()
	hide(&whole, places)
	if messages := whole.Get("messages"); messages.Kind == '[' {
		whole, req.messages = whole.Without("messages"), withoutDshNotices(messages.Items)
		renameCalls(req.messages, "call_")
	}
	req.options = whole
	return req
}

func sentBody(contentType string, content []byte, places cassette.Places) *Body {
	if len(content) == 0 {
		return nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if random := parameters["boundary"]; random != "" {
		content = bytes.ReplaceAll(content, []byte("--"+random), []byte("--boundary"))
	}
	return newBody(mediaType, places.Hide(string(content)))
}

// redact takes the secrets out of req, in place.
func (req *request) redact(secrets *redact.Redactor) {
	req.path = secrets.Text(req.path)
	redactValue(&req.options, secrets)
	for i := range req.messages {
		redactValue(&req.messages[i], secrets)
	}
	if req.sent != nil {
		req.sent = newBody(req.sent.Type, secrets.Text(req.sent.content()))
	}
}

// nameCalls renames the tool calls of a reply.
func nameCalls(reply value, prefix string) {
	messages := []value{reply}
	for _, choice := range reply.Get("choices").Items {
		messages = append(messages, choice.Get("message"))
	}
	renameCalls(messages, prefix)
}

// renameCalls numbers tool calls in the order in which they are made, in place of their random ids.
func renameCalls(messages []value, prefix string) {
	names, count := map[string]string{}, 0
	made := func(call *value) {
		if id := call.Get("id"); id.Kind == '"' {
			count++
			names[id.Text] = prefix + strconv.Itoa(count)
			call.At("id").Text = names[id.Text]
		}
	}
	answered := func(result *value, member string) {
		if id := result.Get(member); id.Kind == '"' && names[id.Text] != "" {
			result.At(member).Text = names[id.Text]
		}
	}
	for i, message := range messages {
		answered(&messages[i], "tool_call_id")
		calls, blocks := message.Get("tool_calls").Items, message.Get("content").Items
		for j := range calls {
			made(&calls[j])
		}
		for j, block := range blocks {
			if strings.HasSuffix(block.Get("type").Text, "tool_use") {
				made(&blocks[j])
			}
			answered(&blocks[j], "tool_use_id")
		}
	}
}

// refuse answers with an error in the shape that the clients of both protocols read.
func refuse(w http.ResponseWriter, status int, message string) {
	kind := "invalid_request_error"
	if status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if status >= http.StatusInternalServerError {
		kind = "api_error"
	}
	detail := object(str("type", kind), str("code", kind), null("param"), str("message", "dshkit: "+message))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(object(str("type", "error"), detail.As("error")).JSON()) // it fails if the program has left
}
