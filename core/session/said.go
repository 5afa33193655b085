package session

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/llm"
)

// Part is a kind of text in a conversation.
type Part string

// The parts.
const (
	InPrompt    Part = "prompt"
	InAnswer    Part = "answer"
	InReasoning Part = "reasoning"
	InCall      Part = "call"
	InResult    Part = "result"
	InContext   Part = "context" // what was injected beside the user's words
)

// speaks reports whether an event is the first-hand record of some text. Chunks, queue records and tool/call are copies.
func speaks(eventType string) bool {
	switch eventType {
	case typeUser, typeSteering, typeAssistant, typeResult, typeSystem, typeDeveloper, "tool/code-dispatch", "tool/ptc-dispatch":
		return true
	}
	return false
}

// said gives each text of an event that speaks, free of JSON's escapes.
func said(r *Reader, event Event, yield func(Part, string)) {
	var logged row[messageData]
	if !r.Decode(event, &logged) {
		return
	}
	message, part := logged.Data.logged(), InResult
	switch event.Type {
	case typeAssistant:
		part = InAnswer
	case typeUser, typeSteering, typeSystem, typeDeveloper:
		part = InContext
		if event.Type != typeSystem && event.Type != typeDeveloper && message.Source.kind(llm.User) == llm.FromUser {
			part = InPrompt
		}
	case typeResult:
	default: // a call made by a program, with its result
		yield(InCall, callText(event.field("name").Str, event.field("arguments").Raw))
	}
	if part == InContext || !replaces(logged.SurfaceOp) { // any other replacement is a shortened copy
		saidIn(message.Content, part, yield)
	}
}

func saidIn(blocks []block, part Part, yield func(Part, string)) {
	for _, b := range blocks {
		switch b.Type {
		case blockText:
			yield(part, valueOf(b.Text))
		case blockReasoning:
			yield(InReasoning, valueOf(b.Text))
		case blockCall:
			yield(InCall, callText(valueOf(b.Name), valueOf(b.Arguments)))
		case blockResult:
			saidIn(b.Content, part, yield)
		}
	}
}

// callText is the tool's name and then each value of its arguments, on a line of its own.
func callText(name, arguments string) string {
	if !jsontext.Value(arguments).IsValid(core.LenientJSON()) {
		return name + "\n" + arguments
	}
	lines := []string{name}
	core.MapStrings(jsontext.Value(arguments), func(key, text string) string {
		if key != "" {
			lines = append(lines, text)
		}
		return ""
	})
	return strings.Join(lines, "\n")
}
