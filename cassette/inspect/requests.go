package inspect

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/cassette"
	"dshkit/cassette/proxy/exchange"
	"dshkit/core"
	"dshkit/core/llm"
)

// requestReader reads the http lines of one cassette, in order.
type requestReader struct {
	summarizer exchange.Summarizer
	options    map[int]map[string]string // by step and name
}

func (r *requestReader) read(line cassette.Line, into *Contents) error {
	summary, err := r.summarizer.Read(line)
	if err != nil {
		return err
	}
	var entry exchange.Entry
	if err := line.Decode(&entry); err != nil {
		return err
	}
	route := summary.Method + " " + summary.Path
	request := Exchange{
		Line: line.Number, Lane: summary.Lane, Title: strings.TrimSpace(route + " " + summary.Model), sort: route,
		Request: conversation(summary.Added), Answer: summary.Body + spoken(summary.Reply), IsError: entry.Cut || summary.Status/100 != 2,
		details: append(r.optionsOf(entry), field{"reasoning", summary.Reply.Reasoning, true}),
	}
	if entry.Cut {
		request.Answer = "(cut short) " + request.Answer
	}
	if summary.Status != http.StatusOK {
		request.Answer = fmt.Sprintf("%d %s", summary.Status, request.Answer)
	}
	into.Requests = append(into.Requests, request)
	into.Totals.addReply(len(summary.Reply.Calls), summary.Usage)
	return nil
}

// optionsOf returns a field for each member of a request other than its messages.
// Those that it has from an earlier line share that line's text.
func (r *requestReader) optionsOf(entry exchange.Entry) (fields []field) {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(entry.Request, &members, core.LenientJSON()) // a request with no JSON body has none
	texts := map[string]string{}
	for name, step := range entry.Same {
		texts[name] = r.options[step][name]
	}
	for name, value := range members {
		var text strings.Builder
		spread(&text, name, value)
		texts[name] = text.String()
	}
	r.options[entry.Step] = texts
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		fields = append(fields, field{"option " + name, texts[name], true})
	}
	return fields
}

func conversation(messages []llm.Message) string {
	var lines []string
	for _, message := range messages {
		lines = append(lines, fmt.Sprintf("%s: %s", message.Role, spoken(message)))
	}
	return strings.Join(lines, "\n")
}

// spoken is a message's text and calls, less their random ids.
func spoken(message llm.Message) string {
	lines := []string{message.Text}
	for _, call := range message.Calls {
		arguments := jsontext.Value(call.Arguments)
		_ = arguments.Format(jsontext.ReorderRawObjects(true)) // what is not JSON stays as it is
		lines = append(lines, call.Name+" "+string(arguments))
	}
	return strings.TrimPrefix(strings.Join(lines, "\n"), "\n")
}
