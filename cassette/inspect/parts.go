package inspect

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/cassette"
	"dshkit/core"
)

// A part is a piece of a recording that is compared as one: a run, a step, a file, an exchange.
type part struct {
	kind, title string
	sort        string // parts of one kind and sort can be versions of each other
	at          Position
	fields      []field
	within      []*part
	diff        string // of a file: shown if the other recording leaves it alone
}

type field struct {
	name, text string
	minor      bool // not shown of a part that the other recording lacks
}

func (p *part) add(name, text string)      { p.fields = append(p.fields, field{name, text, false}) }
func (p *part) addMinor(name, text string) { p.fields = append(p.fields, field{name, text, true}) }

func (p *part) digest() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q%q", p.kind, p.title)
	for _, f := range p.fields {
		fmt.Fprintf(sum, "%q%d:%s", f.name, len(f.text), f.text)
	}
	for _, inner := range p.within {
		fmt.Fprint(sum, inner.digest())
	}
	return string(sum.Sum(nil))
}

func (c *Contents) parts() []*part {
	header := &part{kind: "header"}
	header.add("command", strings.Join(c.Command, " "))
	header.add("ignore", strings.Join(c.Ignore, "\n"))
	parts := []*part{header}
	for i, run := range c.Runs {
		parts = append(parts, runPart(run, Position{Run: i + 1}))
	}
	return append(parts, c.trafficParts()...)
}

func runPart(run *cassette.Transcript, at Position) *part {
	p := &part{kind: "run", title: firstLine(run.Task), at: at}
	p.addMinor("task", run.Task)
	p.addMinor("options", fmt.Sprintf("model: %s\neffort: %s\nreadOnly: %t\nbyOrder: %t", run.Model, run.Effort, run.ReadOnly, run.ByOrder))
	p.addMinor("effects known", fmt.Sprint(!run.EffectsUnknown()))
	for _, said := range run.History {
		p.addMinor("history", fmt.Sprintf("%s: %s\n", said.Role, said.Text))
	}
	p.addMinor("ending", endingOf(run.Error))
	for _, step := range run.Steps {
		p.within = append(p.within, stepPart(step, Position{Run: at.Run, Step: step.Step}))
	}
	for _, file := range run.Files {
		p.within = append(p.within, filePart(file, at))
	}
	return p
}

func endingOf(failure *core.Error) string {
	if failure == nil {
		return "completed"
	}
	return string(failure.Code)
}

func stepPart(step cassette.TranscriptStep, at Position) *part {
	p := &part{kind: "step", at: at}
	for _, given := range step.Instructions {
		p.add(given.File, given.Text)
	}
	p.addMinor("reasoning", step.Reasoning)
	p.add("text", step.Text)
	var calls []string
	for i, call := range step.Calls {
		calls, p.sort = append(calls, call.Call), p.sort+call.Name+" "
		of := ""
		if i > 0 {
			of = fmt.Sprintf(" of call %d", i+1)
		}
		p.addMinor("tool"+of, call.Name)
		p.addMinor("arguments"+of, readable(call.Arguments))
		p.add("result"+of, call.Result)
		p.addMinor("status"+of, statusOf(call))
	}
	p.title = cmp.Or(strings.Join(calls, ", "), "the answer")
	return p
}

func statusOf(call cassette.TranscriptCall) string {
	switch {
	case call.NotRun:
		return "not run"
	case call.IsError:
		return "error"
	}
	return "ok"
}

func filePart(file cassette.TranscriptFile, at Position) *part {
	p := &part{kind: "file", title: file.Path, sort: file.Path, at: at, diff: cassette.ShortDiff(file.Start, file.End)}
	if file.Omitted != "" {
		p.add("content", fmt.Sprintf("%s, and left out (%s)", file.Status, file.Omitted))
	}
	p.addMinor("before the run", file.Start)
	p.addMinor("after the run", file.End)
	return p
}

// readable spreads JSON over lines, a line for each value and whatever the order of its keys, so that a diff shows what changed.
func readable(value jsontext.Value) string {
	var text strings.Builder
	spread(&text, "", value)
	return text.String()
}

func spread(text *strings.Builder, path string, value jsontext.Value) {
	var members map[string]jsontext.Value
	var items []jsontext.Value
	var content string
	switch decode := func(into any) bool { return json.Unmarshal(value, into, core.LenientJSON()) == nil }; {
	case value.Kind() == '{' && decode(&members) && len(members) > 0:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			spread(text, strings.TrimPrefix(path+"."+key, "."), members[key])
		}
	case value.Kind() == '[' && decode(&items) && len(items) > 0:
		for _, item := range items {
			spread(text, path+"[]", item)
		}
	case value.Kind() == '"' && decode(&content) && strings.Contains(content, "\n"):
		for line := range strings.SplitSeq(content, "\n") {
			fmt.Fprintf(text, "%s| %s\n", path, line)
		}
	case len(value) > 0:
		fmt.Fprintf(text, "%s: %s\n", path, plain(value))
	}
}

// plain undoes the escapes that one JSON tool writes and another does not.
func plain(value jsontext.Value) jsontext.Value {
	return core.MapStrings(value, func(_, text string) string { return text })
}

func firstLine(text string) string {
	first, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		return first + " …"
	}
	return first
}
