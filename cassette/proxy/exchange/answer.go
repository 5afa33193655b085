package exchange

import (
	"errors"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/redact"
)

func isStream(contentType string) bool { return strings.HasPrefix(contentType, "text/event-stream") }

// read takes in an answer as it passes, and returns it fit to store.
func (rec *recorder) read(at route, got *http.Response, through *tap, secrets *redact.Redactor) (Answer, error) {
	answer, contentType := Answer{Status: got.StatusCode}, got.Header.Get("Content-Type")
	fromModel := at.protocol() != "" && got.StatusCode == http.StatusOK
	if fromModel && isStream(contentType) {
		reply, whole, err := assemble(at.protocol(), through)
		answer.Reply, answer.Cut = rec.store(reply, secrets), !whole
		return answer, err
	}
	content, err := readAll(through, got.ContentLength)
	if errors.Is(err, errTooLarge) {
		return answer, err
	}
	reply, malformed := parse(content)
	if fromModel && (reply.get("choices").kind == '[' || reply.get("content").kind == '[') && malformed == nil {
		answer.Reply = rec.store(reply, secrets)
		return answer, nil
	}
	text := string(content)
	if answer.Cut = through.err != nil || fromModel && malformed != nil && strings.Contains(contentType, "json"); answer.Cut {
		text = text[:strings.LastIndexByte(text, '\n')+1] // half a secret would not be recognised
	}
	text = secrets.Text(hideEncoded(text, rec.places))
	if isStream(contentType) && len(secrets.Find(joinedDeltas(text))) > 0 {
		rec.fail(core.Errorf(core.NotReplayable, "a secret is spread over the events that answer %s, and cannot be taken out", secrets.Text(at.String())))
		text = ""
	}
	answer.Body = newBody(contentType, text)
	return answer, nil
}

// joinedDeltas returns the text of a stream that is stored event by event: Responses, or a completion.
func joinedDeltas(stream string) string {
	var text strings.Builder
	for line := range strings.Lines(stream) {
		if data, found := strings.CutPrefix(line, "data:"); found {
			text.WriteString(gjson.Get(data, "delta").Str + gjson.Get(data, "choices.0.text").Str)
		}
	}
	return text.String()
}

// store returns a reply without its times, random ids, folders and secrets.
func (rec *recorder) store(reply value, secrets *redact.Redactor) []byte {
	reply = reply.without("id", "object", "created", "obfuscation", "request_id", "timings")
	nameCalls(reply, "call_")
	hide(&reply, rec.places)
	hadSecret := redactValue(&reply, secrets)
	choices := reply.get("choices").items
	for i, choice := range choices {
		if hadSecret {
			choices[i] = choice.without("logprobs") // its tokens spell the text
		}
	}
	reply.sortEnvelope()
	return reply.json()
}

// sortEnvelope is canonicalize for a reply, in which a call's input keeps the order that the model gave it.
func (v *value) sortEnvelope() {
	for i := range v.items {
		if v.items[i].name != "input" {
			v.items[i].sortEnvelope()
		}
	}
	v.sortMembers()
}
