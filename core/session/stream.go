package session

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/llm"
)

// A stream is the JSON array of a reply's chunks, while it is written. It is most of
// what a step logs beside its texts, and templates cost half as much as structs.
type stream struct {
	time int64
	text []byte
}

// newStream reuses the buffer of the one before.
func (w *writer) newStream() *stream {
	w.stream = stream{time: w.time, text: append(w.stream.text[:0], '[')}
	return &w.stream
}

func (s *stream) addChunk(format string, args ...any) {
	s.text = fmt.Appendf(s.text, `{"type":"chunk","time":%d,"chunk":`, s.time)
	s.text = append(fmt.Appendf(s.text, format, args...), "},"...)
}

func (s *stream) addBlock(index int, part block) {
	s.addChunk(`{"type":"block-start","index":%d,"blockType":"%s"}`, index, part.Type)
	s.text = fmt.Appendf(s.text, `{"type":"%s-chunks","time0":%d,"index":%d,"dt":[],`, part.Type, s.time, index)
	if part.Type == blockCall {
		id, name, arguments := quoted(part.ID), quoted(*part.Name), quoted(*part.Arguments)
		s.text = fmt.Appendf(s.text, `"id":%s,"name":%s,"args":[%s]},`, id, name, arguments)
		s.addChunk(`{"type":"block-end","index":%d,"block":{"type":"tool-call","id":%s,"name":%s,"arguments":%s}}`, index, id, name, arguments)
	} else {
		text := quoted(*part.Text)
		s.text = fmt.Appendf(s.text, `"texts":[%s]},`, text)
		s.addChunk(`{"type":"block-end","index":%d,"block":{"type":"%s","text":%s}}`, index, part.Type, text)
	}
}

func (s *stream) end(u *llm.Usage, reason Reason, replayState jsontext.Value) jsontext.Value {
	if u != nil {
		s.addChunk(`{"type":"usage","usage":{"inputTokens":%d,"cacheReadTokens":%d,"cacheWriteTokens":%d,"outputTokens":%d}}`,
			u.InputTokens, u.CacheReadTokens, u.CacheWriteTokens, u.OutputTokens)
	}
	members, _ := json.Marshal(reason, core.LenientJSON()) // it has only strings
	if replayState != nil {
		members = append(append(members, `,"replayState":`...), replayState...)
	}
	s.addChunk(`{"type":"finish","reason":%s}`, members)
	s.text[len(s.text)-1] = ']'
	return s.text
}

func quoted(text string) []byte {
	encoded, _ := jsontext.AppendQuote(nil, text) // it fails only to say that it replaced bad UTF-8
	return encoded
}
