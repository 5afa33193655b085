package exchange

import (
	"cmp"
	"fmt"
	"strings"

	"dshkit/cassette"
	"dshkit/core/llm"
)

// Summary is an exchange as a transcript shows it.
type Summary struct {
	Step               int
	Lane, Method, Path string
	Status             int
	Model              string
	Added              []llm.Message // what the request adds, but for the earlier reply that it repeats
	Reply              llm.Message   // of the first choice
	Body               string        // an answer that is not a model's reply
	Usage              *llm.Usage
}

// Summarizer reads the lines of one cassette, in order. Its zero value is ready.
type Summarizer struct {
	lengths map[int]int // the number of messages in each step that got a reply
}

// Read summarises an "http" line. For a line of any other kind it returns the zero Summary.
func (s *Summarizer) Read(line cassette.Line) (Summary, error) {
	var entry Entry
	if line.Kind != cassette.KindHTTP {
		return Summary{}, nil
	}
	if err := line.Decode(&entry); err != nil {
		return Summary{}, err
	}
	options := parsed(entry.Request)
	summary := Summary{
		Step: entry.Step, Lane: entry.Lane, Method: entry.Method, Path: entry.Path, Status: entry.Status,
		Model: options.get("model").text, Added: s.added(entry, options.get("system")), Body: entry.Body.describe(),
	}
	if reply := parsed(entry.Reply); reply.isSet() {
		summary.Usage = usageOf(route{entry.Method, entry.Path}.protocol(), reply)
		if choices := reply.get("choices").items; len(choices) > 0 {
			reply = choices[0].get("message")
		}
		summary.Reply = spoken(llm.Assistant, reply)
		if s.lengths == nil {
			s.lengths = map[int]int{}
		}
		s.lengths[entry.Step] = entry.Keep + len(entry.Add)
	}
	return summary, nil
}

func (s *Summarizer) added(entry Entry, system value) (added []llm.Message) {
	if system.isSet() && entry.Keep == 0 {
		added = append(added, llm.Message{Role: llm.System, Text: textOf(system)})
	}
	if entry.Sent != nil {
		added = append(added, llm.Message{Role: llm.User, Text: entry.Sent.describe()})
	} else if entry.Request != nil && entry.Keep+len(entry.Add) == 0 {
		added = append(added, llm.Message{Role: llm.User, Text: string(entry.Request)})
	}
	for i, stored := range entry.Add {
		message := parsed(stored)
		role := llm.Role(message.get("role").text)
		if i == 0 && role == llm.Assistant && entry.Keep > 0 && s.lengths[entry.After] == entry.Keep {
			continue
		}
		results := resultsIn(message)
		added = append(added, results...)
		if said := spoken(role, message); role != llm.Tool && (said.Text != "" || results == nil) {
			added = append(added, said)
		}
	}
	return added
}

func (b *Body) describe() string {
	switch {
	case b == nil:
		return ""
	case b.Base64 != nil:
		return fmt.Sprintf("[%d bytes, digest %016x]", len(b.Base64), digestOf(0, str("", b.content())))
	default:
		return b.Text
	}
}

// spoken reads a message of either protocol, less its tool results.
func spoken(role llm.Role, message value) llm.Message {
	said := llm.Message{Role: role, Text: textOf(message.get("content")), Reasoning: cmp.Or(textOf(message.get("reasoning_content")), textOf(message.get("reasoning")))}
	for _, call := range message.get("tool_calls").items {
		function := call.get("function")
		said.Calls = append(said.Calls, llm.ToolCall{ID: call.get("id").text, Name: function.get("name").text, Arguments: function.get("arguments").text})
	}
	for _, block := range message.get("content").items {
		if said.Reasoning += block.get("thinking").text; block.get("input").isSet() {
			said.Calls = append(said.Calls, llm.ToolCall{ID: block.get("id").text, Name: block.get("name").text, Arguments: string(block.get("input").json())})
		}
	}
	return said
}

// resultsIn lists the tool results of a message of either protocol.
func resultsIn(message value) (results []llm.Message) {
	for _, part := range append([]value{message}, message.get("content").items...) {
		if isResult(part) {
			results = append(results, llm.Message{
				Role: llm.Tool, Text: textOf(part.get("content")), IsError: part.get("is_error").kind == 't',
				CallID: cmp.Or(part.get("tool_call_id").text, part.get("tool_use_id").text),
			})
		}
	}
	return results
}

// textOf reads content that is a string or a list of blocks.
func textOf(content value) string {
	if content.kind == '"' {
		return content.text
	}
	var texts []string
	for _, block := range content.items {
		if kind := block.get("type").text; kind == "text" {
			texts = append(texts, block.get("text").text)
		} else if strings.HasPrefix(kind, "image") {
			texts = append(texts, fmt.Sprintf("[image, digest %016x]", digestOf(0, block)))
		}
	}
	return strings.Join(texts, "\n")
}
