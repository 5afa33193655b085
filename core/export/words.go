package export

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/session"
)

// Duration gives "840 ms", "12.5 s", "3m 07s" or "2h 05m".
func Duration(ms int64) string {
	switch seconds := ms / 1000; {
	case seconds < 1:
		return fmt.Sprintf("%d ms", ms)
	case seconds < 60:
		return fmt.Sprintf("%.1f s", float64(ms)/1000)
	case seconds < 3600:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh %02dm", seconds/3600, seconds/60%60)
	}
}

// Cells are the tokens in, the cache hit rate, the tokens out and the cost, as a table shows them.
func (t Totals) Cells() (in, cached, out, cost string) {
	in, cached, out = billing.TokenCells(t.Usage)
	switch {
	case t.Cost != nil:
		return in, cached, out, billing.Rounded(t.Cost.Amount)
	case len(t.Unpriced)+t.Unmetered > 0:
		return in, cached, out, "?"
	}
	return in, cached, out, "-"
}

// Work counts what was done, as "1 turn, 3 steps, 2 tool calls".
func (t Totals) Work() string {
	work := core.Counted(t.Turns, "turn") + ", " + core.Counted(t.Steps, "step") + ", " + core.Counted(t.ToolCalls, "tool call")
	if t.Retries == 1 {
		return work + ", 1 retry"
	} else if t.Retries > 1 {
		return fmt.Sprintf("%s, %d retries", work, t.Retries)
	}
	return work
}

type fact struct{ name, value string }

// facts head a document.
func (s *Session) facts() (facts []fact) {
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, fact{name, value})
		}
	}
	add("Session", s.ID)
	add("Comes from", s.Parent)
	add("Folder", s.Cwd)
	if !s.Created.IsZero() {
		add("Started", s.Created.Format("2006-01-02 15:04 UTC"))
	}
	add("Model", strings.Join(s.Models, ", "))
	add("Work", s.Totals.Work())
	if t := s.Totals; t.ModelMs+t.ToolMs+t.RetryMs > 0 {
		add("Time", fmt.Sprintf("model %s, tools %s, retries %s", Duration(t.ModelMs), Duration(t.ToolMs), Duration(t.RetryMs)))
	}
	add("Tokens", billing.DescribeTokens(s.Totals.Usage))
	add("Cost", s.Totals.Price())
	if s.WithChildren.Turns > s.Totals.Turns {
		add("With subagents", billing.DescribeTokens(s.WithChildren.Usage)+"; "+s.WithChildren.Price())
	}
	add("Warning", s.WithChildren.PriceWarning)
	return facts
}

func (s *Session) name() string { return cmp.Or(s.Title, s.ID) }

func (t *Turn) heading() string {
	heading := fmt.Sprint("Turn ", t.Number)
	if t.Number == 0 {
		heading = "Outside a turn"
	}
	if t.Inherited {
		heading += " (inherited, not counted)"
	}
	return heading
}

// ending is empty for a turn that ended well.
func (t *Turn) ending() string {
	switch {
	case t.Number == 0 || t.End != nil && *t.End == "completed":
		return ""
	case t.End == nil:
		return "This turn has no end: it is still running, or its program died."
	case t.Error != "":
		return "The turn failed: " + t.Error
	}
	return "The turn ended early: " + *t.End
}

// heading names an item that is shown folded.
func (item *Item) heading() string {
	switch {
	case item.Kind == Context:
		return "Injected context: " + item.Source
	case item.Kind == Subagent:
		return "Subagent: " + item.Session.name() + " (" + item.totals.Work() + ")"
	case item.Error != "":
		return "Compaction failed"
	case item.Text == "":
		return "Compaction: about " + billing.Tokens(item.ShadowedTokens) + " tokens of tool output were shortened"
	}
	return "Compaction: about " + billing.Tokens(item.ShadowedTokens) + " tokens became a summary"
}

// remarks are what went wrong on the way to an item.
func (item *Item) remarks() (remarks []string) {
	for _, failed := range item.Failed {
		remark := "A request failed: " + failed.Error
		if failed.WaitMs > 0 {
			remark += " (retried after " + Duration(failed.WaitMs) + ")"
		}
		remarks = append(remarks, remark)
	}
	if item.Error != "" {
		remarks = append(remarks, "Not whole: "+item.Error)
	}
	return remarks
}

func describeAttachment(a session.Attachment) string {
	about := strings.Join(strings.Fields(a.Name+" "+a.MediaType), ", ")
	if a.Bytes > 0 {
		about += ", " + core.Counted(int(a.Bytes), "byte")
	}
	return strings.TrimSuffix("Attached "+a.Kind+", not included: "+about, ": ")
}

func (c *Call) describe() string {
	if c.Name == "" {
		return "a result whose call is not in the log"
	}
	described := agent.Describe(llm.ToolCall{Name: c.Name, Arguments: c.Arguments})
	if described == c.Name {
		if why := gjson.Get(c.Arguments, "description").Str; why != "" {
			described += ": " + why
		}
	}
	return shorten(oneLine(described), 120)
}

// outcome is what stands beside a call's name.
func (c *Call) outcome() string {
	var parts []string
	if c.Result == nil {
		parts = append(parts, "no result")
	} else if c.IsError {
		parts = append(parts, "failed")
	}
	added, removed := 0, 0
	for _, file := range c.Files {
		added, removed = added+file.Added, removed+file.Removed
	}
	if added+removed > 0 {
		parts = append(parts, fmt.Sprintf("+%d -%d", added, removed))
	}
	if c.Ms > 0 {
		parts = append(parts, Duration(c.Ms))
	}
	return strings.Join(parts, ", ")
}

// input is a call's arguments as a person reads them, with strings unescaped. It is empty if a diff says it all.
func (c *Call) input() string {
	if len(c.Files) > 0 && len(c.Files[0].Hunks) > 0 {
		return ""
	}
	arguments := gjson.Parse(c.Arguments)
	if !arguments.IsObject() || !jsontext.Value(c.Arguments).IsValid(core.LenientJSON()) {
		return c.Arguments
	}
	var lines []string
	for name, value := range arguments.ForEach {
		if text := value.String(); strings.Contains(text, "\n") {
			lines = append(lines, name.Str+":", "  "+strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  "))
		} else {
			lines = append(lines, name.Str+": "+text)
		}
	}
	return strings.Join(lines, "\n")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func shorten(line string, runes int) string {
	if utf8.RuneCountInString(line) <= runes {
		return line
	}
	return fmt.Sprintf("%.*s…", runes-1, line)
}
