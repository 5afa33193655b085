package inspect

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
)

// A part is a piece of a recording that is compared as one: a run, a step, a file, an exchange.
type part struct {
	kind, title string
	sort        string // parts of one kind and sort can be versions of each other
	at          Position
	fields      []field
	within      []*part
	file        *cassette.TranscriptFile // its change is shown if the other recording leaves it alone
	sum         string                   // see digest
}

type field struct {
	name, text string
	minor      bool // not shown of a part that the other recording lacks
}

func (p *part) add(name, text string)      { p.fields = append(p.fields, field{name, text, false}) }
func (p *part) addMinor(name, text string) { p.fields = append(p.fields, field{name, text, true}) }

// digest is equal for parts with equal content.
func (p *part) digest() string {
	if p.sum != "" {
		return p.sum
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q%q", p.kind, p.title)
	for _, f := range p.fields {
		fmt.Fprintf(sum, "%q%d:%s", f.name, len(f.text), f.text)
	}
	for _, inner := range p.within {
		fmt.Fprint(sum, inner.digest())
	}
	p.sum = string(sum.Sum(nil))
	return p.sum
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
	p.addMinor("flags", strings.Join(run.Options, "\n"))
	p.addMinor("effects known", fmt.Sprint(!run.EffectsUnknown()))
	for _, said := range run.History {
		p.addMinor("history", fmt.Sprintf("%s: %s\n", said.Role, said.Text))
	}
	p.addMinor("ending", endingOf(run.Error))
	p.within = append(checkParts(run.Checks, at), stepParts(run.Steps, at)...)
	for _, file := range run.Files {
		p.within = append(p.within, filePart(file, at))
	}
	return p
}

// stepParts puts a subagent's steps within the step that started it, so that
// they are paired with those of the same subagent, whatever its lane is called.
func stepParts(steps []cassette.TranscriptStep, run Position) (parts []*part) {
	starters := map[string]*part{} // by the lane that they may have started
	for _, step := range steps {
		at := Position{Run: run.Run, Lane: step.Lane, Step: step.Step}
		p := stepPart(step, at)
		if starter := starters[step.Lane]; starter != nil {
			starter.within = append(starter.within, p)
		} else {
			parts = append(append(parts, p), checkParts(step.Checks, at)...)
		}
		for i, call := range step.Calls {
			if call.Name == agent.SubagentTool {
				starters[agent.ChildLane(step.Lane, step.Step, i)] = p
			}
		}
	}
	for _, starter := range starters { // subagents that worked at once are compared one by one
		slices.SortStableFunc(starter.within, func(a, b *part) int {
			return cmp.Or(len(a.at.Lane)-len(b.at.Lane), strings.Compare(a.at.Lane, b.at.Lane))
		})
	}
	return parts
}

func checkParts(checks []cassette.TranscriptCheck, at Position) (parts []*part) {
	for _, check := range checks {
		p := &part{kind: "check", title: check.Check, sort: check.Name, at: at}
		p.add("outcome", check.Outcome())
		p.add("result", check.Result)
		parts = append(parts, p)
	}
	return parts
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
	for _, compaction := range step.Compactions {
		p.addMinor("compaction", fmt.Sprintf("keeps %d replies\n%s\n", compaction.Keep, compaction.Summary))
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
		p.addMinor("image"+of, call.Image)
		p.add("denied"+of, strings.Join(call.Denied, "\n"))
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
	p := &part{kind: "file", title: file.Path, sort: file.Path, at: at, file: &file}
	if file.Omitted != "" {
		p.add("content", fmt.Sprintf("%s, and left out (%s)", file.Status, file.Omitted))
	}
	p.addMinor("before the run", file.Start)
	p.addMinor("after the run", file.End)
	return p
}

func firstLine(text string) string {
	first, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		return first + " …"
	}
	return first
}
