package sessiontest

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"
)

func (c *checker) compaction(eventType string, data gjson.Result) error {
	open, id := c.compactionID, data.Get("compactionId").Str
	inTurn := need(c.turnOpen && data.Get("turn").Int() == c.turn, "it does not carry the open turn")
	switch eventType {
	case "compaction/start":
		c.compactionID, c.summaries = id, 0
		return cmp.Or(inTurn, need(open == "" && id != "", "it needs an id, and no open compaction"))
	case "compaction/summary":
		c.summaries++
		return cmp.Or(c.shadows(data), need(open != "" && id == open && c.summaries == 1, "a compaction has one summary"))
	case "compaction/end":
		c.compactionID = ""
		return cmp.Or(inTurn, need(open != "" && id == open, "it ends no compaction"),
			need((c.summaries == 0) == data.Get("error").Exists(), "a compaction has a summary or an error"))
	default:
		return c.shadows(data)
	}
}

func (c *checker) shadows(data gjson.Result) error {
	first, last := slices.Index(c.surface, data.Get("shadowedRange.start").Int()), slices.Index(c.surface, data.Get("shadowedRange.end").Int())
	return need(first >= 0 && last >= first && slices.Equal(c.surface[first:last+1], numbers(data.Get("shadowedSeqs"))) && isCount(data.Get("shadowedTokenCount")),
		"it must shadow exactly a span of the surface, and count its tokens")
}

// shortened checks a result that replaces an earlier one.
func (c *checker) shortened(event gjson.Result) error {
	if err := c.message(event, event.Get("data.message")); err != nil {
		return err
	}
	frame := func(event gjson.Result) map[string]any {
		data, _ := event.Get("data").Value().(map[string]any)
		message, _ := data["message"].(map[string]any)
		delete(message, "content")
		return data
	}
	seq := event.Get("surfaceOp.startSeq").Int()
	return need(c.turnOpen && seq == event.Get("surfaceOp.endSeq").Int() && reflect.DeepEqual(frame(event), frame(c.earlier[seq])),
		"it may change only the content of one result")
}
