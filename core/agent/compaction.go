package agent

import (
	"fmt"
	"slices"
	"strings"

	"dshkit/core/llm"
)

// FromCompaction is the source of the message that stands for a summarised span.
const FromCompaction llm.Source = "compact-checkpoint"

// Compaction is one attempt to make a conversation smaller. It counts replies and not
// messages, so that it means the same in the log and in a replay under another prompt.
type Compaction struct {
	Keep    int        `json:"keep"`              // how many of the newest replies, and their results, stay as they are
	Shorten bool       `json:"shorten,omitzero"`  // long results are cut, and no model is asked
	Summary string     `json:"summary,omitempty"` // of all that is older
	Failure string     `json:"failure,omitempty"` // why there is no summary
	Usage   *llm.Usage `json:"usage,omitzero"`

	Overflowed bool `json:"overflowed,omitzero"` // the server had just refused the conversation
}

// Compacted is an Event that comes between Requested and Replied.
type Compacted struct {
	Compaction
	Checkpoint llm.Message // takes the place of the span, if there is a summary
}

func (Compacted) event() {}

// CompactionRecorder is a Tap that keeps the compactions made before a lane's next reply.
type CompactionRecorder interface {
	Compacted(lane string, compaction Compaction)
}

// CompactionPlayer is a Tap that says which compactions come before a lane's next reply, unless its model is live.
type CompactionPlayer interface {
	Compactions(lane string) (recorded []Compaction, replayed bool)
}

// IsReply reports whether a message counts towards Keep.
func IsReply(m llm.Message) bool {
	return m.Role == llm.Assistant && (m.Text != "" || m.Reasoning != "" || len(m.Calls) > 0)
}

// Span is the part of history that c covers. It leaves what came before the first
// reply, and ends with a reply's last result. It may be empty.
func (c Compaction) Span(history []llm.Message) (from, to int) {
	last := -1
	for i, m := range slices.Backward(history) {
		if !IsReply(m) {
			continue
		}
		if c.Keep--; c.Keep < 0 {
			last = i
			break
		}
	}
	if last < 0 {
		return 0, 0
	}
	to = last + 1
	for to < len(history) && history[to].Role == llm.Tool {
		to++
	}
	return slices.IndexFunc(history, func(m llm.Message) bool { return IsReply(m) || m.Source == FromCompaction }), to
}

// LongResult is the most bytes that a tool's result keeps through a compaction.
const LongResult = 8192

// Shortened gives the start and end of a long result, and reports whether m is one. A skill stays whole.
func Shortened(m llm.Message) (llm.Message, bool) {
	const head, tail = 4096, 1024
	if m.Role != llm.Tool || len(m.Text) <= LongResult || IsLoadedSkill(m) {
		return m, false
	}
	m.Text = fmt.Sprintf("%s\n[%d bytes were dropped here to make room]\n%s",
		strings.ToValidUTF8(m.Text[:head], ""), len(m.Text)-head-tail, strings.ToValidUTF8(m.Text[len(m.Text)-tail:], ""))
	return m, true
}

// Tokens estimates the size of messages.
func Tokens(messages ...llm.Message) (tokens int) {
	for _, m := range messages {
		tokens += TokensOf(len(m.Text) + len(m.Reasoning))
		for _, call := range m.Calls {
			tokens += TokensOf(len(call.Arguments))
		}
	}
	return tokens
}

// TokensOf estimates the size of an entry of a request.
func TokensOf(bytes int) int {
	const bytesPerToken, frame = 4, 4
	return frame + bytes/bytesPerToken
}
