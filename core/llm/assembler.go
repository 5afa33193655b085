package llm

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/jsontree"
)

const (
	// The longest reply that DeepSeek allows comes in about 120 MB of events.
	maxStreamBytes = 256 << 20
	// maxParts bounds a reply's choices, calls and blocks, and the members of each: they are searched for every event.
	maxParts = 1024
)

// ErrTooLarge is the failure of a reply that is past one of the Assembler's limits.
var ErrTooLarge = errors.New("the reply is too large")

// Assembler is the stream parser of both protocols. It joins events into the reply that the same
// request gets without a stream, and keeps every choice, block and member, known to dshkit or not.
type Assembler struct {
	protocol Protocol
	events   jsontree.Parser // reuses its memory, so what the reply keeps of an event is cloned
	reply    jsontree.Value
	room     int  // how much the reply may still grow; negative once it is too large
	streamed int  // bytes of events
	garbled  bool // the event at hand does not fit the text before it
	ended    bool // the stream's last event has come
}

// NewAssembler returns an Assembler for one reply of at most maxBytes.
func NewAssembler(protocol Protocol, maxBytes int) *Assembler {
	return &Assembler{protocol: protocol, reply: jsontree.Value{Kind: '{'}, room: maxBytes}
}

// Add takes the data of the next event, or a whole reply. It fails if that cannot be read or
// is the server's error, and may be called again after any failure but ErrTooLarge.
func (a *Assembler) Add(event string) error {
	switch strings.TrimSpace(event) {
	case "", "null":
		return nil
	case "[DONE]":
		a.ended = true
		return nil
	}
	data, _ := a.events.Next(event) // what is not JSON is not an object
	a.garbled, a.streamed = data.Kind != '{', a.streamed+len(event)
	failure := errorIn(data)
	switch {
	case a.garbled:
	case failure.IsSet():
		a.reply = a.reply.With(failure.Clone())
		if usage := data.Get("usage"); usage.IsSet() {
			a.reply = a.reply.With(usage.Clone())
		}
	case a.protocol == Chat:
		a.addChatChunk(data)
	default:
		a.addMessagesEvent(data)
	}
	switch {
	case a.room < 0 || a.streamed > maxStreamBytes:
		return ErrTooLarge
	case a.garbled:
		return core.Errorf(core.Server, "the reply holds an event that cannot be read: %s", event).WithHint("check that --base-url and --protocol suit the server")
	case failure.IsSet():
		return serverError(0, event)
	}
	return nil
}

func errorIn(event jsontree.Value) jsontree.Value {
	failure := event.Get("error")
	if !failure.IsSet() && (event.Get("type").Text == "error" || event.Get("object").Text == "error") { // as vLLM says it
		return event.As("error")
	}
	return failure
}

// Finish returns the reply, and whether the server gave all of it and no error.
func (a *Assembler) Finish() (reply jsontree.Value, whole bool) {
	sortChoices(a.reply.Get("choices").Items)
	finishBlocks(a.reply.Get("content").Items)
	reasons := finishReasons(a.reply)
	return a.reply, len(reasons) > 0 && !slices.Contains(reasons, "") && !a.reply.Get("error").IsSet()
}

// grow adds a delta to a value: strings and arrays get longer, and objects grow member by member.
func (a *Assembler) grow(v *jsontree.Value, delta jsontree.Value) {
	switch {
	case !delta.IsSet() && v.Kind != 0, delta.Kind == '"' && delta.Text == "" && v.IsSet():
	case v.Kind != delta.Kind:
		losesText := (v.Name == "content" || v.Name == "arguments") && (v.Str() != "" || len(v.Items) > 0)
		*v, a.room, a.garbled = delta.Clone().As(v.Name), a.room-delta.Size(), a.garbled || losesText
	case v.Kind == '{':
		a.growMembers(v, delta)
	case v.Kind == '[':
		v.Items, a.room = append(v.Items, delta.Clone().Items...), a.room-delta.Size()
	case v.Kind == '"' && !isLabel(v.Name):
		v.AppendText(delta.Text)
		a.room -= len(delta.Text)
	default:
		v.Text = cmp.Or(v.Text, delta.Text)
	}
}

// isLabel reports a string that comes whole. Servers repeat these, and the first stands: "length" must not turn into "stop".
func isLabel(name string) bool {
	return name == "role" || name == "id" || name == "type" || name == "name" || strings.HasSuffix(name, "finish_reason")
}

func (a *Assembler) growMembers(v *jsontree.Value, delta jsontree.Value, except ...string) {
	v.Kind = '{'
	for _, member := range delta.Items {
		if a.hasRoomIn(v) && !slices.Contains(except, member.Name) {
			a.grow(v.At(member.Name), member)
		}
	}
}

// update takes over the members of latest, which are totals and not deltas.
func (a *Assembler) update(v *jsontree.Value, latest jsontree.Value, except ...string) {
	v.Kind = '{'
	for _, member := range latest.Items {
		if !a.hasRoomIn(v) || slices.Contains(except, member.Name) {
			continue
		}
		if known := v.At(member.Name); member.IsSet() || known.Kind == 0 {
			*known = member.Clone()
		}
	}
}

func (a *Assembler) hasRoomIn(v *jsontree.Value) bool {
	if len(v.Items) > maxParts {
		a.room = -1
	}
	return a.room >= 0
}

// indexed returns the newest item of a list that has part's index, or starts one.
func (a *Assembler) indexed(list *jsontree.Value, part jsontree.Value) *jsontree.Value {
	index := part.Get("index")
	for i, item := range slices.Backward(list.Items) {
		if hasIndex(item, i, index) {
			return &list.Items[i]
		}
	}
	return a.start(list, index)
}

func (a *Assembler) start(list *jsontree.Value, index jsontree.Value) *jsontree.Value {
	list.Kind, list.Items = '[', append(list.Items, jsontree.Value{Kind: '{'}.With(index.Clone()))
	a.hasRoomIn(list)
	return &list.Items[len(list.Items)-1]
}

// hasIndex lets a missing index stand for any, and gives an item that came with none its position.
func hasIndex(item jsontree.Value, position int, index jsontree.Value) bool {
	if own := item.Get("index"); own.IsSet() {
		return !index.IsSet() || own.Text == index.Text
	}
	return !index.IsSet() || count(index) == int64(position)
}
