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
	Message message      `json:"message,omitzero"`
	Usage   *llm.Usage   `json:"usage,omitzero"`
	Stream  []streamItem `json:"stream"`
}

type streamItem struct {
	Type  string `json:"type"`
	Time  int64  `json:"time,omitzero"`
	Chunk *chunk `json:"chunk,omitzero"`

	// A run of deltas.
	Time0 int64    `json:"time0,omitzero"`
	Index *int     `json:"index,omitzero"`
	Gaps  []int64  `json:"dt,omitzero"`
	Texts []string `json:"texts,omitzero"`
	ID    string   `json:"id,omitzero"`
	Name  string   `json:"name,omitzero"`
	Args  []string `json:"args,omitzero"`
}

type chunk struct {
	Type        string         `json:"type"`
	Index       *int           `json:"index,omitzero"`
	BlockType   string         `json:"blockType,omitzero"`
	Block       *block         `json:"block,omitzero"`
	Usage       *llm.Usage     `json:"usage,omitzero"`
	Reason      *Reason        `json:"reason,omitzero"`
	ReplayState jsontext.Value `json:"replayState,omitzero"`
}

func chunkAt(time int64, c chunk) streamItem { return streamItem{Type: "chunk", Time: time, Chunk: &c} }

// encodeReply makes up the stream that would have given reply, one delta a block:
// dsh replays a session from its streams.
func encodeReply(at place, time int64, reply llm.Reply, by author) replyData {
	logged := encodeMessage(reply.Message)
	logged.Source.author = by
	logged.Source.ReplayState = replayState(reply.Message, by.Model, logged.Content)

	stream := make([]streamItem, 0, 3*len(logged.Content)+2)
	for index, part := range logged.Content {
		run := streamItem{Type: part.Type + "-chunks", Time0: time, Index: &index, Gaps: []int64{}}
		if part.Type == blockCall {
			run.ID, run.Name, run.Args = part.ID, *part.Name, []string{*part.Arguments}
		} else {
			run.Texts = []string{*part.Text}
		}
		stream = append(stream,
			chunkAt(time, chunk{Type: "block-start", Index: &index, BlockType: part.Type}),
			run,
			chunkAt(time, chunk{Type: "block-end", Index: &index, Block: &part}))
	}
	finish := chunk{Reason: &Reason{Kind: finishKind(reply)}, ReplayState: logged.Source.ReplayState}
	return replyData{place: at, Message: logged, Usage: reply.Usage, Stream: append(stream, streamEnd(time, reply.Usage, finish)...)}
}

func streamEnd(time int64, usage *llm.Usage, finish chunk) []streamItem {
	finish.Type = "finish"
	if usage == nil {
		return []streamItem{chunkAt(time, finish)}
	}
	return []streamItem{chunkAt(time, chunk{Type: "usage", Usage: usage}), chunkAt(time, finish)}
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
