package llmtest

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/sse"
)

const (
	bytesPerToken    = 4
	cacheBlockTokens = 64
	deltasPerText    = 3
)

// object is JSON to be sent. Literals show the wire better than a type for each event would.
type object map[string]any

func (o object) String() string {
	data, err := json.Marshal(map[string]any(o), core.LenientJSON())
	if err != nil {
		panic(err) // every value is this package's own
	}
	return string(data)
}

func event(name, data string) string { return string(sse.Append(nil, name, []byte(data))) }

// render returns the writes that make up a reply. The first half never finishes it.
func render(req Received, turn Turn) []string {
	switch {
	case req.Protocol == llm.Chat && req.Stream:
		return chatStream(req.Model, turn)
	case req.Protocol == llm.Chat:
		return pieces(chatCompletion(req.Model, turn).String())
	case req.Stream:
		return messageStream(req.Model, turn)
	default:
		return pieces(wholeMessage(req.Model, turn).String())
	}
}

// pieces splits text into a few deltas, between characters.
func pieces(text string) []string {
	runes := []rune(text)
	var parts []string
	for part := range slices.Chunk(runes, len(runes)/deltasPerText+1) {
		parts = append(parts, string(part))
	}
	return parts
}

func newCallID(position int) string { return fmt.Sprintf("call_%02d_%s", position, rand.Text()[:24]) }

func tokens(bytes int) int64 { return int64((bytes + bytesPerToken - 1) / bytesPerToken) }

// estimateUsage counts as cached the whole blocks that body shares with the start of previous.
func estimateUsage(body, previous []byte, turn Turn) *llm.Usage {
	shared := 0
	for shared < min(len(body), len(previous)) && body[shared] == previous[shared] {
		shared++
	}
	hits := int64(shared / bytesPerToken / cacheBlockTokens * cacheBlockTokens)
	output := len(turn.Text) + len(turn.Reasoning)
	for _, call := range turn.Calls {
		output += len(call.Name) + len(call.Arguments)
	}
	return &llm.Usage{InputTokens: tokens(len(body)) - hits, CacheReadTokens: hits, OutputTokens: tokens(output)}
}
