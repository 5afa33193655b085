package llm

import (
	"cmp"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

type messagesEvent struct {
	Index   int          `json:"index"`
	Block   contentBlock `json:"content_block"`
	Message struct {
		Usage messagesUsage `json:"usage"`
	} `json:"message"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		Signature  string `json:"signature"`
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Usage messagesUsage  `json:"usage"`
	Error jsontext.Value `json:"error"`

	// From a server that does not stream.
	Content    []contentBlock `json:"content"`
	StopReason string         `json:"stop_reason"`
}

type messagesUsage struct {
	Input      *int64 `json:"input_tokens"`
	CacheRead  *int64 `json:"cache_read_input_tokens"`
	CacheWrite *int64 `json:"cache_creation_input_tokens"`
	Output     *int64 `json:"output_tokens"`
}

// ReadMessages is ReadChat for the Messages protocol.
func ReadMessages(r io.Reader) (Reply, error) { return assemble(r, (*draft).addMessagesEvent) }

func (d *draft) addMessagesEvent(data string) error {
	var event messagesEvent
	err := decodeEvent(data, &event)
	switch kind := gjson.Get(data, "type").Str; kind {
	case "message_start":
		d.replaceUsage(event.Message.Usage)
	case "content_block_start":
		d.addBlock(event.Index, event.Block)
	case "content_block_delta":
		d.addBlockDelta(event)
	case "message_delta":
		d.finish = cmp.Or(d.finish, event.Delta.StopReason)
		d.replaceUsage(event.Usage)
	case "message_stop":
		d.ended = true
	case "message":
		for i, block := range event.Content {
			d.addBlock(i, block)
		}
		d.finish = event.StopReason
		d.replaceUsage(event.Usage)
	case "error", "":
		if kind == "error" || isSet(event.Error) {
			return serverError(0, data)
		}
	default:
		return nil // an event that we do not know may have any shape
	}
	return err
}

func (d *draft) addBlock(index int, block contentBlock) {
	switch block.Type {
	case "text":
		d.write(&d.text, block.Text)
	case "thinking":
		d.write(&d.reasoning, *cmp.Or(block.Thinking, new("")))
		d.signature.Reset() // joined, the signatures of two blocks would be neither's
		d.write(&d.signature, *cmp.Or(block.Signature, new("")))
	case "tool_use":
		d.startCall(&draftCall{index: index, id: block.ID, name: block.Name, initial: string(block.Input)})
	}
}

func (d *draft) addBlockDelta(event messagesEvent) {
	d.write(&d.text, event.Delta.Text)
	d.write(&d.reasoning, event.Delta.Thinking)
	d.write(&d.signature, event.Delta.Signature)
	for _, call := range slices.Backward(d.calls) {
		if call.index == event.Index {
			d.write(&call.arguments, event.Delta.JSON)
			break
		}
	}
}

// replaceUsage takes the counts that are present. They are running totals, not increments.
func (d *draft) replaceUsage(u messagesUsage) {
	d.usage = Usage{
		InputTokens:      *cmp.Or(u.Input, &d.usage.InputTokens),
		CacheReadTokens:  *cmp.Or(u.CacheRead, &d.usage.CacheReadTokens),
		CacheWriteTokens: *cmp.Or(u.CacheWrite, &d.usage.CacheWriteTokens),
		OutputTokens:     *cmp.Or(u.Output, &d.usage.OutputTokens),
	}
}
