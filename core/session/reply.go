package session

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/llm"
)

// replyData is the data of an assistant's message, or of an attempt that gave none.
type replyData struct {
	place
	Message message        `json:"message,omitzero"`
	Usage   *llm.Usage     `json:"usage,omitzero"`
	Stream  jsontext.Value `json:"stream"`
}

// encodeReply makes up the stream that would have given reply, one delta a block:
// dsh replays a session from its streams.
func (w *writer) encodeReply(reply llm.Reply, by author) replyData {
	logged := encodeMessage(reply.Message)
	logged.Source.author = by
	logged.Source.ReplayState = replayState(reply.Message, by.Model, logged.Content)
	chunks := w.newStream()
	for index, part := range logged.Content {
		chunks.addBlock(index, part)
	}
	stream := chunks.end(reply.Usage, Reason{Kind: finishKind(reply)}, logged.Source.ReplayState)
	return replyData{place: w.place, Message: logged, Usage: reply.Usage, Stream: stream}
}

func finishKind(reply llm.Reply) string {
	switch {
	case reply.Cut:
		return endMaxTokens
	case len(reply.Message.Calls) > 0:
		return "tool-calls"
	default:
		return "stop"
	}
}

// replayState keeps what a server wants back, in the shape that dsh's DeepSeek adapter reads.
func replayState(m llm.Message, model string, content []block) jsontext.Value {
	if m.Signature == "" && m.ReasoningDetails == "" {
		return nil
	}
	type response struct {
		Kind             string `json:"kind"`
		Version          int    `json:"version"`
		Model            string `json:"model"`
		ReasoningDetails string `json:"reasoningDetails,omitzero"` // a string, so that no byte of it changes
	}
	type blockState struct {
		Type      string `json:"type"`
		Signature string `json:"signature,omitzero"`
	}
	blocks := make([]blockState, len(content))
	for i, part := range content {
		blocks[i].Type = part.Type
		if part.Type == blockReasoning {
			blocks[i].Signature = m.Signature
		}
	}
	// Strings and numbers always encode.
	state, _ := json.Marshal(struct {
		Response response     `json:"response"`
		Blocks   []blockState `json:"blocks"`
	}{response{"deepseek-messages", 1, model, m.ReasoningDetails}, blocks}, core.LenientJSON())
	return state
}
