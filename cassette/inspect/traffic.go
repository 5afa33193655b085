package inspect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"dshkit/cassette"
	"dshkit/cassette/mcp"
)

// Exchange is a request of another program, to a model or to an MCP server, and its answer.
type Exchange struct {
	Line    int    `json:"line"`
	Lane    string `json:"lane"`
	Title   string `json:"title"`
	Request string `json:"request"`
	Answer  string `json:"answer"`
	IsError bool   `json:"isError"`

	sort    string  // exchanges of one sort can be versions of each other
	details []field // compared, but not shown
}

func (c *Contents) readMCP(line cassette.Line) error {
	summary, err := mcp.Summarize(line)
	c.MCP = append(c.MCP, Exchange{
		Line: line.Number, Lane: summary.Lane, Title: summary.Lane + ": " + summary.Title,
		Request: summary.Request, Answer: summary.Answer, IsError: summary.IsError, sort: summary.Lane + " " + summary.Method,
		details: []field{{"the server's messages", readableIfJSON(gjson.GetBytes(line.Data, "{during,after}").Raw), true}},
	})
	return err
}

func (c *Contents) trafficParts() (parts []*part) {
	for _, request := range c.Requests {
		parts = append(parts, request.part("request"))
	}
	// Which server was asked first is no difference.
	for _, message := range slices.SortedStableFunc(slices.Values(c.MCP), func(a, b Exchange) int { return cmp.Compare(a.Lane, b.Lane) }) {
		parts = append(parts, message.part("mcp"))
	}
	return parts
}

func (e Exchange) part(kind string) *part {
	p := &part{kind: kind, title: e.Title, sort: e.sort, at: Position{Line: e.Line}, fields: slices.Clone(e.details)}
	p.add("request", readableIfJSON(e.Request))
	p.add("answer", readableIfJSON(e.Answer))
	p.addMinor("status", statusOf(cassette.TranscriptCall{IsError: e.IsError}))
	return p
}
