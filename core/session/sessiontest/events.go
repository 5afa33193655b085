package sessiontest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// checker follows a log event by event.
type checker struct {
	earlier            []gjson.Result
	turn, step         int64
	turnOpen, stepOpen bool
	surface            []int64
	calls              map[string]*call
	provider           string
	lastRetry          gjson.Result // of this step
	retryAwaited       bool
	seeded             bool
	compactionID       string // of the open one
	summaries          int
}

type call struct {
	block   gjson.Result
	started gjson.Result // the seq of its tool/call
}

func checkEvents(header gjson.Result, events []gjson.Result) error {
	c := checker{calls: map[string]*call{}}
	for seq, event := range events {
		c.earlier = events[:seq]
		if err := cmp.Or(c.envelope(event), c.event(event)); err != nil {
			return fmt.Errorf("event %d (%s): %w", seq, event.Get("type").Str, err)
		}
	}
	return cmp.Or(
		need(!c.turnOpen, "the last turn is open"),
		need(c.seeded == header.Get("isSeeded").Bool(), "isSeeded and the inherited marker disagree"),
	)
}

func roleOf(eventType string) string {
	return map[string]string{"system/message": "system", "user/message": "user", "assistant/message": "assistant", "tool/result": "tool"}[eventType]
}

func (c *checker) envelope(event gjson.Result) error {
	sources, ignorable := event.Get("sourceEventSeqs"), event.Get("ignorable")
	cited := numbers(sources)
	unique := len(slices.Compact(slices.Sorted(slices.Values(cited)))) == len(cited)
	return cmp.Or(
		onlyKeys(event, "type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs", "ignorable"),
		need(event.Get("seq").Raw == fmt.Sprint(len(c.earlier)), "seq does not follow on"),
		need(isCount(event.Get("time")) && event.Get("data").IsObject(), "it needs a time and data"),
		need(event.Get("surfaceOp").Exists() == (roleOf(event.Get("type").Str) != ""), "surfaceOp is for messages, and every message has one"),
		need(!ignorable.Exists() || ignorable.Raw == "true", "ignorable can only be true"),
		need(!sources.Exists() || len(cited) > 0 && unique && slices.Max(cited) < int64(len(c.earlier)), "sourceEventSeqs must be non-empty, unique and earlier"),
	)
}

func (c *checker) event(event gjson.Result) error {
	data := event.Get("data")
	switch eventType := event.Get("type").Str; eventType {
	case "turn/start", "turn/end", "step/start", "step/end":
		return c.boundary(eventType, data)
	case "user/message":
		return c.message(event, data)
	case "system/message":
		return cmp.Or(c.inStep(data), c.message(event, data.Get("message")))
	case "assistant/message":
		return cmp.Or(c.inStep(data), c.message(event, data.Get("message")), c.reply(event), checkStream(data))
	case "assistant/attempt":
		return cmp.Or(c.inStep(data), checkStream(data))
	case "tool/call":
		return cmp.Or(c.inStep(data), c.call(event))
	case "compaction/start", "compaction/summary", "compaction/end", "compaction/prune":
		return c.compaction(eventType, data)
	case "tool/result":
		if event.Get("surfaceOp").IsObject() {
			return c.shortened(event)
		}
		return cmp.Or(c.inStep(data), c.message(event, data.Get("message")), c.result(event))
	case "request/header":
		return c.request(data)
	case "llm/retry", "llm/retry-started":
		return cmp.Or(c.inStep(data), c.retry(eventType, data))
	case "session/title":
		return c.title(data)
	case "session/end-seed":
		c.seeded = c.seeded || data.Get("inherited").Bool()
		return nil
	case "todo/write":
		return need(data.Get("todos").IsArray(), "todos must be an array")
	default:
		return need(event.Get("ignorable").Bool(), "a type that dshkit is not known to write must be ignorable")
	}
}

func (c *checker) inStep(data gjson.Result) error {
	return need(c.stepOpen && data.Get("turn").Int() == c.turn && data.Get("step").Int() == c.step, "it does not carry the open turn and step")
}

func (c *checker) boundary(eventType string, data gjson.Result) (err error) {
	switch eventType {
	case "turn/start":
		err = need(!c.turnOpen && data.Get("turn").Int() == c.turn+1, "it does not open the next turn")
		c.turn, c.step, c.turnOpen = c.turn+1, 0, true
	case "turn/end":
		err = cmp.Or(
			need(c.turnOpen && !c.stepOpen && data.Get("turn").Int() == c.turn, "it does not close the open turn after its steps"),
			need(c.compactionID == "", "a compaction is open"),
			need(data.Get("reason.kind").Str != "", "it has no reason"))
		c.turnOpen = false
	case "step/start":
		err = need(c.turnOpen && !c.stepOpen, "it needs an open turn and no open step")
		c.step, c.stepOpen, c.lastRetry, c.retryAwaited = c.step+1, true, gjson.Result{}, false
		err = cmp.Or(err, c.inStep(data))
	case "step/end":
		err = cmp.Or(c.inStep(data), need(len(c.calls) == 0, "a call has no result"))
		c.stepOpen = false
	}
	return err
}

func (c *checker) message(event, message gjson.Result) error {
	role, kind := roleOf(event.Get("type").Str), message.Get("source.kind").Str
	return cmp.Or(
		need(message.Get("id").Str != "" && message.Get("role").Str == role && message.Get("content").IsArray(), "a message needs an id, the role of its type, and content"),
		need(kind != "" && kind != "plugin", "a message needs a source kind other than plugin"),
		need(role != "system" || kind == "system-prompt", "a system message has the kind system-prompt"),
		need(!message.Get(`content.#(type=="tool-result")`).Exists(), "v4 has no tool-result block"),
		c.fold(event, role == "system"),
	)
}

func (c *checker) fold(event gjson.Result, system bool) error {
	headed := len(c.surface) > 0 && c.earlier[c.surface[0]].Get("type").Str == "system/message"
	if system && len(c.surface) > 0 && !headed {
		return errors.New("a system message must lead the surface")
	}
	op, seq := event.Get("surfaceOp"), int64(len(c.earlier))
	if op.Str == "append" {
		c.surface = append(c.surface, seq)
		return nil
	}
	first, last := slices.Index(c.surface, op.Get("startSeq").Int()), slices.Index(c.surface, op.Get("endSeq").Int())
	if op.Get("op").Str != "replace" || first < 0 || last < first {
		return errors.New("it does not replace a span of the surface")
	}
	cited := numbers(event.Get("sourceEventSeqs"))
	uncited := slices.ContainsFunc(c.surface[first:last+1], func(removed int64) bool { return !slices.Contains(cited, removed) })
	c.surface = slices.Replace(c.surface, first, last+1, seq)
	return cmp.Or(
		need(!uncited, "it does not cite all that it replaces"),
		need(!headed || first > 0 || system && last == 0, "only a system message may replace the head, and nothing with it"),
	)
}

func (c *checker) reply(event gjson.Result) error {
	for _, block := range event.Get(`data.message.content.#(type=="tool-call")#`).Array() {
		id := block.Get("id").Str
		if id == "" || c.calls[id] != nil {
			return fmt.Errorf("call id %q is empty or already open", id)
		}
		c.calls[id] = &call{block: block}
	}
	source := event.Get("data.message.source")
	return cmp.Or(
		need(source.Get("kind").Str == "model" && source.Get("provider").Str != "" && source.Get("model").Str != "", "a reply names its provider and model"),
		need(!event.Get("sourceEventSeqs").Exists(), "a reply has no sourceEventSeqs"),
	)
}

// checkStream requires that replaying the stream gives the message.
func checkStream(data gjson.Result) error {
	stream := data.Get("stream").Array()
	deltas := map[int64]string{}
	for _, item := range stream {
		for _, delta := range append(item.Get("texts").Array(), item.Get("args").Array()...) {
			deltas[item.Get("index").Int()] += delta.Str
		}
	}
	for index, block := range data.Get("message.content").Array() {
		ended := slices.ContainsFunc(stream, func(item gjson.Result) bool {
			return item.Get("chunk.index").Int() == int64(index) && item.Get("chunk.block").Raw == block.Raw
		})
		if !ended || deltas[int64(index)] != block.Get("text").Str+block.Get("arguments").Str {
			return fmt.Errorf("the stream does not give block %d", index)
		}
	}
	return need(len(stream) > 0 && stream[len(stream)-1].Get("chunk.type").Str == "finish", "the stream does not end in finish")
}

func (c *checker) call(event gjson.Result) error {
	data := event.Get("data")
	open := c.calls[data.Get("callId").Str]
	if open == nil || open.started.Exists() {
		return errors.New("no reply made this call, or it has started already")
	}
	open.started = event.Get("seq")
	same := func(key string) bool {
		return data.Get(key).Type == gjson.String && data.Get(key).Raw == open.block.Get(key).Raw
	}
	return need(same("name") && same("arguments"), "name and arguments differ from the reply's")
}

func (c *checker) result(event gjson.Result) error {
	data, sources := event.Get("data"), event.Get("sourceEventSeqs")
	id := data.Get("message.toolCallId").Str
	open := c.calls[id]
	if open == nil {
		return errors.New("it answers no open call")
	}
	delete(c.calls, id)
	repair := data.Get("error.code").Str == "TOOL_NOT_STARTED" && !sources.Exists() &&
		data.Get("message.id").Str == fmt.Sprintf("interrupted-tool-result-%s-%d", id, len(c.earlier))
	return cmp.Or(
		need(data.Get("message.source.callId").Str == id, "toolCallId and source.callId differ"),
		need(!data.Get("error").Exists() || data.Get("message.isError").Bool(), "an error needs isError"),
		need(open.started.Exists() || repair, "the call never started, and this is not the repair for that"),
		need(!open.started.Exists() || slices.Equal(numbers(sources), []int64{open.started.Int()}), "it does not cite its call"),
	)
}

func (c *checker) request(data gjson.Result) error {
	header := data.Get("header")
	c.provider = header.Get("config.provider").Str
	return cmp.Or(
		need(c.turnOpen, "it needs an open turn"),
		need(c.provider != "" && header.Get("config.model").Str != "", "it names no provider or no model"),
		need(slices.Contains(strings.Fields("initial resume change series"), data.Get("reason").Str), "its reason is unknown"),
		need(!header.Get("tools").Exists() || header.Get("tools.#").Int() > 0, "empty tools are left out"),
		onlyKeys(header, "config", "tools"),
	)
}

func (c *checker) retry(eventType string, data gjson.Result) error {
	last, awaited := c.lastRetry, c.retryAwaited
	sameID := data.Get("retryId").Str == last.Get("retryId").Str
	if c.retryAwaited = eventType == "llm/retry"; !c.retryAwaited {
		return need(awaited && sameID && data.Get("retry").Int() == last.Get("retry").Int(), "it matches no awaited retry")
	}
	c.lastRetry = data
	return cmp.Or(
		need(data.Get("provider").Str == c.provider, "its provider is not that of the latest header"),
		need(data.Get("retryId").Str != "" && (sameID || !last.Exists()) && data.Get("retry").Int() == last.Get("retry").Int()+1,
			"retries count from 1 under one retryId"),
	)
}

func (c *checker) title(data gjson.Result) error {
	seqs := numbers(data.Get("messageSeqs"))
	for _, seq := range seqs {
		if seq < 0 || seq >= int64(len(c.earlier)) || c.earlier[seq].Get("type").Str != "user/message" || c.earlier[seq].Get("data.source.kind").Str != "user" {
			return errors.New("messageSeqs names something other than an earlier prompt")
		}
	}
	return cmp.Or(
		need((len(seqs) == 0) == (data.Get("source.kind").Str == "user"), "messageSeqs is empty exactly for a title that the user gave"),
		need(data.Get("title").Str != "" && len(data.Get("title").Str) <= 80, "a title has 1 to 80 bytes"),
	)
}

func numbers(array gjson.Result) []int64 {
	var values []int64
	for _, item := range array.Array() {
		values = append(values, item.Int())
	}
	return values
}
