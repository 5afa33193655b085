package exchange

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"strings"

	"dshkit/core/llm"
)

// upstream is the real service.
type upstream struct{ llm.Base }

// paths lists where the service may answer a request, the likeliest first.
func (u upstream) paths(r *http.Request) []string {
	unprefixed := cutFolder(r.URL.EscapedPath(), "/anthropic")
	path := cutFolder(unprefixed, "/v1")
	asksAnthropic := strings.HasPrefix(strings.TrimLeft(r.URL.Path, "/"), "anthropic/")
	switch {
	case path == "/user/balance" || strings.HasPrefix(path, "/beta/"):
		return []string{path}
	case path != "/chat/completions" && (asksAnthropic || path == "/messages" || r.Header.Get("Anthropic-Version") != ""):
		// DeepSeek has Messages under /anthropic, and most other servers at the top.
		if asksAnthropic || u.Anthropic || u.IsDeepSeek() {
			return []string{"/anthropic/v1" + path, "/v1" + path}
		}
		return []string{"/v1" + path, "/anthropic/v1" + path}
	case u.V1 && !u.Anthropic || path != unprefixed:
		return []string{"/v1" + path}
	default:
		return []string{path}
	}
}

// send passes a request on with the program's own headers. How long to wait is for the program to say.
func (u upstream) send(r *http.Request, body []byte) (*http.Response, error) {
	paths := u.paths(r)
	answer, err := u.sendTo(paths[0], r, body)
	if err != nil || answer.StatusCode != http.StatusNotFound || len(paths) == 1 {
		return answer, err
	}
	// Of two refusals the first stands: it may be about the model, and not the path.
	if other, err := u.sendTo(paths[1], r, body); err == nil {
		if other.StatusCode != http.StatusNotFound {
			answer, other = other, answer
		}
		other.Body.Close()
	}
	return answer, nil
}

func (u upstream) sendTo(path string, r *http.Request, body []byte) (*http.Response, error) {
	target := u.Root.JoinPath(path)
	target.RawQuery = strings.Trim(target.RawQuery+"&"+r.URL.RawQuery, "&")
	out, err := http.NewRequestWithContext(r.Context(), r.Method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	copyHeader(out.Header, r.Header)
	out.Header.Set("Accept-Encoding", "identity") // a compressor would hold events back
	if password, set := target.User.Password(); set && out.Header.Get("Authorization") == "" {
		out.SetBasicAuth(target.User.Username(), password)
	}
	return llm.Transport().RoundTrip(out)
}

// copyHeader leaves out what is about one connection, and a Location, which would lead the program and its key past the recorder.
func copyHeader(to, from http.Header) {
	maps.Copy(to, from)
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Upgrade", "Expect", "Content-Length", "Location"} {
		to.Del(name)
	}
}

// A tee is an answer on its way to the program: whatever is read from it has been sent on.
type tee struct {
	from   io.Reader
	to     http.ResponseWriter
	before func() // called ahead of each write
	length int64  // what is still to come, if the server said so
	err    error  // why the answer broke off
}

func (t *tee) Read(p []byte) (int, error) {
	n, err := t.from.Read(p)
	if n > 0 {
		if int64(n) == t.length {
			err = io.EOF // the program may leave now, which must not look like a break
		}
		t.before()
		_, _ = t.to.Write(p[:n]) // a program that has left cancels the request
		// An answer of known length is not streamed, so it is flushed only when it is whole.
		if t.length -= int64(n); t.length <= 0 {
			_ = http.NewResponseController(t.to).Flush()
		}
	}
	if err != io.EOF {
		t.err = cmp.Or(t.err, err)
	}
	return n, err
}
