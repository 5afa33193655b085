package exchange

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/jsontree"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/sse"
)

// read takes in an answer as it passes, and returns it fit to store. It fails if that is past a limit.
func (rec *recorder) read(at route, got *http.Response, through *tee, secrets *redact.Redactor) (Answer, error) {
	answer, contentType := Answer{Status: got.StatusCode}, got.Header.Get("Content-Type")
	fromModel := at.protocol() != "" && got.StatusCode == http.StatusOK
	if fromModel && sse.IsStream(contentType) {
		reply, whole, err := assemble(at.protocol(), through)
		answer.Reply, answer.Cut, answer.gaveUp = rec.store(reply, secrets), !whole, llm.GaveUp(reply)
		return answer, cmp.Or(err, checkDepth(reply))
	}
	content, err := readAll(through, got.ContentLength)
	if errors.Is(err, errTooLarge) {
		return answer, err
	}
	answer.Cut = through.err != nil
	if fromModel {
		reply, malformed := jsontree.Parse(content)
		if reply.Get("choices").Kind == '[' || reply.Get("content").Kind == '[' {
			return Answer{Status: got.StatusCode, Reply: rec.store(reply, secrets), gaveUp: llm.GaveUp(reply)}, checkDepth(reply)
		}
		answer.Cut = answer.Cut || malformed != nil && strings.Contains(contentType, "json")
	}
	text := string(content)
	if answer.Cut {
		text = text[:strings.LastIndexByte(text, '\n')+1] // half a secret would not be recognised
	}
	text = secrets.Text(hideEncoded(text, rec.places))
	if sse.IsStream(contentType) && len(secrets.Find(joinedDeltas(text))) > 0 {
		rec.fail(core.Errorf(core.NotReplayable, "a secret is spread over the events that answer %s, and cannot be taken out", secrets.Text(at.String())).
			WithHint("keep the secret from the model, then record again"))
		text = ""
	}
	answer.Body = newBody(contentType, text)
	return answer, nil
}

// assemble reads a stream to its end. What is wrong with an event is for the program to judge.
func assemble(protocol llm.Protocol, stream io.Reader) (reply value, whole bool, err error) {
	assembler := llm.NewAssembler(protocol, maxBodyBytes)
	for event, broken := range sse.Read(stream, maxBodyBytes) {
		if errors.Is(broken, sse.ErrTooLarge) || errors.Is(assembler.Add(event.Data), llm.ErrTooLarge) {
			return value{}, false, fmt.Errorf("the reply is past %d MiB, 1,024 calls or 256 MiB of events", maxBodyBytes>>20)
		}
	}
	reply, whole = assembler.Finish()
	return reply, whole, nil
}

// joinedDeltas returns the text of a stream that is stored event by event: Responses, or a completion.
func joinedDeltas(stream string) string {
	var text strings.Builder
	for event := range sse.Read(strings.NewReader(stream+"\n\n"), 2*maxBodyBytes) { // the last event may be cut short
		text.WriteString(gjson.Get(event.Data, "delta").Str + gjson.Get(event.Data, "choices.0.text").Str)
	}
	return text.String()
}

// store returns a reply without its times, random ids, folders and secrets.
func (rec *recorder) store(reply value, secrets *redact.Redactor) []byte {
	reply = reply.Without("id", "object", "created", "obfuscation", "request_id", "timings")
	nameCalls(reply, "call_")
	hide(&reply, rec.places)
	hadSecret := redactValue(&reply, secrets)
	choices := reply.Get("choices").Items
	for i, choice := range choices {
		if hadSecret {
			choices[i] = choice.Without("logprobs") // its tokens spell the text
		}
	}
	sortEnvelope(&reply)
	return reply.JSON()
}

// sortEnvelope is Canonicalize for a reply, in which a call's input keeps the order that the model gave it.
func sortEnvelope(v *value) {
	for i := range v.Items {
		if v.Items[i].Name != "input" {
			sortEnvelope(&v.Items[i])
		}
	}
	v.SortMembers()
}
