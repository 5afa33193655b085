package exchange

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"

	"dshkit/cassette"
)

// A digest stands for content. Digests are never stored.
type digest uint64

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func digestOf(before digest, v value) digest {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = appendPlainly(binary.BigEndian.AppendUint64((*buffer)[:0], uint64(before)), v)
	sum := sha256.Sum256(*buffer)
	return digest(binary.BigEndian.Uint64(sum[:]))
}

// appendPlainly is as unambiguous as JSON, and has nothing to escape.
func appendPlainly(out []byte, v value) []byte {
	out = append(out, byte(v.Kind))
	for _, size := range [...]int{len(v.Name), len(v.Text), len(v.Items)} {
		out = binary.AppendUvarint(out, uint64(size))
	}
	out = append(append(out, v.Name...), v.Text...)
	for _, item := range v.Items {
		out = appendPlainly(out, item)
	}
	return out
}

// A key finds a request. The exact digest covers all of it. The loose one leaves
// out tool results and volatile text, and decides only when the exact one finds nothing.
type key struct{ exact, loose digest }

// plus joins the keys of parts whose order does not count.
func (k key) plus(other key) key { return key{k.exact + other.exact, k.loose + other.loose} }

// A history is the digest of a request's first messages.
type history struct {
	key
	opening digest // loosely, the messages before the model first spoke: a conversation's identity
	prompt  digest // the last thing that the user said among those
	turns   int32  // how often the model has spoken
	length  int32
}

// A keyer computes keys, alike for live and recorded requests.
type keyer struct{ matcher cassette.Matcher }

func (k keyer) extend(h history, message value) history {
	steady := k.withoutVarying(message)
	h.key = key{digestOf(h.exact, message), digestOf(h.loose, steady)}
	h.length++
	switch role := message.Get("role").Text; {
	case role == "assistant":
		h.turns++
	case h.turns == 0:
		if h.opening = h.loose; role == "user" {
			h.prompt = digestOf(0, steady)
		}
	}
	return h
}

func (k keyer) part(v value) key { return key{digestOf(0, v), digestOf(0, k.withoutVarying(v))} }

// head is the key of all but the messages.
func (k keyer) head(req request) key {
	var sum key
	for _, part := range req.parts() {
		sum = sum.plus(k.part(part))
	}
	return sum
}

func (k keyer) whole(req request) (key, history) {
	var h history
	for _, message := range req.messages {
		h = k.extend(h, message)
	}
	return k.head(req).plus(h.key), h
}

// exactDigest is the exact half of keyer.whole, which is all that most requests need.
func (req request) exactDigest() (sum digest) {
	for _, message := range req.messages {
		sum = digestOf(sum, message)
	}
	for _, part := range req.parts() {
		sum += digestOf(0, part)
	}
	return sum
}

// parts lists all that counts of a request besides its messages.
func (req request) parts() []value {
	parts := append([]value{str("(path)", req.String())}, req.options.Items...)
	switch {
	case req.sent == nil:
		return parts
	case req.sent.Base64 != nil:
		sum := sha256.Sum256(req.sent.Base64)
		return append(parts, str("(body)", "bytes with SHA-256 "+hex.EncodeToString(sum[:])))
	default:
		return append(parts, str("(body)", req.sent.Text))
	}
}

// withoutVarying returns a copy of v without tool results and volatile text.
func (k keyer) withoutVarying(v value) value {
	switch {
	case v.Kind == '"':
		v.Text = withoutVolatile(k.matcher.Steady(v.Text))
	case isResult(v):
		return object(str("role", "tool")).As(v.Name)
	case v.Items != nil:
		if v.Get("role").Text == "assistant" {
			v = echoed(v)
		}
		items := make([]value, len(v.Items))
		for i, item := range v.Items {
			items[i] = k.withoutVarying(item)
		}
		v.Items = items
	}
	return v
}

// echoed cuts a reply that comes back in a history down to its text and calls.
// What a client makes of the rest depends on how the stream was split.
func echoed(message value) value {
	message = message.Without("reasoning_content", "reasoning", "reasoning_details")
	message.Items = slices.DeleteFunc(message.Items, func(member value) bool { return !member.IsSet() || member.Text == "" && len(member.Items) == 0 })
	if calls := slices.Clone(message.Get("tool_calls").Items); calls != nil {
		for i, call := range calls {
			calls[i] = call.Without("index")
		}
		message.At("tool_calls").Items = calls
	}
	return message
}

func isResult(v value) bool {
	return v.Kind == '{' && (v.Get("role").Text == "tool" || v.Get("type").Text == "tool_result")
}
