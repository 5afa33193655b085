package llm

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tmaxmax/go-sse"

	"dshkit/core"
)

// The longest reply that DeepSeek allows holds about 2 MB, in about 120 MB of events.
const (
	maxReplyBytes  = 16 << 20
	maxStreamBytes = 256 << 20
	maxCalls       = 1024
)

var errTooLarge = errors.New("the reply is larger than 16 MiB, 1,024 calls or 256 MiB of events")

// draft is a reply as far as it has arrived, whichever the protocol.
type draft struct {
	text, reasoning, signature, details strings.Builder

	calls  []*draftCall
	size   int // of all the builders
	usage  Usage
	finish string // the server's reason for stopping; without one the reply is not whole
	ended  bool   // the stream's last event has come
}

type draftCall struct {
	index     int
	id, name  string
	arguments strings.Builder
	initial   string // the arguments that stand if none are streamed
}

func (d *draft) write(to *strings.Builder, text string) {
	d.size += len(text)
	to.WriteString(text)
}

func (d *draft) startCall(call *draftCall) *draftCall {
	d.size += len(call.id) + len(call.name) + len(call.initial)
	d.calls = append(d.calls, call)
	return call
}

// assemble feeds each event of r to add, and returns the reply. Beside an error it returns only the usage.
func assemble(r io.Reader, add func(d *draft, event string) error) (Reply, error) {
	var d draft
	err := d.read(r, add)
	reply := Reply{}
	if err == nil {
		reply, err = d.reply()
	}
	// Some servers send zeros for "not counted", and a negative count must not earn credit.
	if u := d.usage; u.Total() > 0 && min(u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens) >= 0 {
		reply.Usage = &u
	}
	return reply, err
}

func (d *draft) read(r io.Reader, add func(d *draft, event string) error) error {
	limited := &io.LimitedReader{R: r, N: maxStreamBytes}
	broken := io.ErrUnexpectedEOF
	for event, err := range events(limited) {
		if err != nil {
			broken = err
			break
		}
		if err := add(d, event); err != nil {
			return err
		}
		if d.ended || d.overflows() {
			break
		}
	}
	switch {
	case d.overflows() || limited.N == 0 || errors.Is(broken, bufio.ErrTooLong):
		return core.Errorf(core.Server, "%w", errTooLarge).WithHint("the model is running away: give the server an output limit")
	case d.finish == "":
		return core.Errorf(core.Transport, "the reply broke off before its end: %v", broken).WithHint("check the network and any proxy, then run again")
	default:
		return nil
	}
}

func (d *draft) overflows() bool { return d.size > maxReplyBytes || len(d.calls) > maxCalls }

// events yields the data of each server-sent event. A server that answers with
// one JSON document instead, be it a reply or an error, gives one event.
func events(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		in := bufio.NewReaderSize(r, 16)
		if opensObject(in) {
			document, err := io.ReadAll(io.LimitReader(in, maxReplyBytes))
			if len(document) == maxReplyBytes {
				err = bufio.ErrTooLong
			}
			yield(string(document), err)
			return
		}
		for event, err := range sse.Read(in, &sse.ReadConfig{MaxEventSize: maxReplyBytes}) {
			if (event.Data != "" || err != nil) && !yield(event.Data, err) {
				return
			}
		}
	}
}

// opensObject skips the blank lines that a queueing server sends, and looks at what follows.
func opensObject(in *bufio.Reader) bool {
	for {
		next, err := in.Peek(1)
		if err != nil || len(bytes.TrimSpace(next)) > 0 {
			return string(next) == "{"
		}
		_, _ = in.Discard(1) // it is in the buffer
	}
}

func decodeEvent(event string, into any) error {
	if json.Unmarshal([]byte(event), into, core.LenientJSON()) != nil {
		return core.Errorf(core.Server, "the reply holds an event that cannot be read: %s", event).WithHint("check that --base-url and --protocol suit the server")
	}
	return nil
}

func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// reply goes by whether there are calls, not by the finish reason: many servers end calls with "stop".
func (d *draft) reply() (Reply, error) {
	reply := Reply{Message: d.message()}
	switch m := reply.Message; d.finish {
	case "length", "max_tokens", "model_context_window_exceeded":
		reply.Cut = true
	case "content_filter", "refusal":
		return Reply{}, core.Errorf(core.ContentFilter, "the provider's filter stopped the reply").WithHint("%s", hintFor(core.ContentFilter))
	case "insufficient_system_resource", "aborted", "abort", "error":
		return Reply{}, core.Errorf(core.Server, "the server gave up on the reply (%s)", d.finish).WithHint("%s", hintFor(core.Server))
	default:
		if len(m.Calls) == 0 && strings.TrimSpace(m.Text) == "" && strings.TrimSpace(m.Reasoning) == "" {
			return Reply{}, core.Errorf(core.Server, "the model's reply was empty").WithHint("%s", hintFor(core.Server))
		}
	}
	return reply, nil
}

func (d *draft) message() Message {
	message := Message{Role: Assistant, Source: FromModel, Text: d.text.String(), Reasoning: d.reasoning.String(), Signature: d.signature.String()}
	// A server with no reasoning parser leaves the model's own tags in the text.
	if rest, tagged := strings.CutPrefix(strings.TrimSpace(message.Text), "<think>"); tagged && message.Reasoning == "" {
		reasoning, text, _ := strings.Cut(rest, "</think>")
		message.Reasoning, message.Text = strings.TrimSpace(reasoning), strings.TrimSpace(text)
	}
	if d.details.Len() > 0 {
		message.ReasoningDetails = "[" + d.details.String() + "]"
	}
	for _, call := range d.calls {
		arguments := call.initial
		if call.arguments.Len() > 0 {
			arguments = call.arguments.String()
		}
		message.Calls = append(message.Calls, ToolCall{ID: call.id, Name: call.name, Arguments: arguments})
	}
	return message
}
