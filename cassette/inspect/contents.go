// Package inspect reads whole cassettes for people: to show one, to compare two, and to scan them.
// Start with Read; Diff and Scan build on what it returns.
package inspect

import (
	"dshkit/cassette"
	"dshkit/core/llm"
)

// Contents is all that a cassette holds.
type Contents struct {
	Note     string                 `json:"note"`
	Command  []string               `json:"command"`
	Ignore   []string               `json:"ignore"`
	Partial  bool                   `json:"partial"`
	Totals   Totals                 `json:"totals"`
	Runs     []*cassette.Transcript `json:"runs"`
	Requests []Exchange             `json:"requests"`
	MCP      []Exchange             `json:"mcp"`
}

// Totals sum up a cassette.
type Totals struct {
	Runs        int        `json:"runs"`
	Steps       int        `json:"steps"`
	Requests    int        `json:"requests"`
	Calls       int        `json:"calls"` // that a model made, in runs and in requests
	MCPMessages int        `json:"mcpMessages"`
	Usage       *llm.Usage `json:"usage"` // nil if no reply states any
	Files       *int       `json:"files"` // nil if some run's effects are unknown
	Added       int        `json:"added"`
	Removed     int        `json:"removed"`
}

// Read reads the cassette at path, which must be sound in every line.
func Read(path string) (*Contents, error) {
	c := &Contents{}
	loaded, err := c.load(path)
	if err != nil {
		return nil, err
	}
	header := loaded.Header
	c.Note, c.Command, c.Ignore, c.Partial, c.Runs = header.Note, header.Command, header.Ignore, header.Partial, loaded.Transcripts()
	c.Totals.Requests, c.Totals.MCPMessages = len(c.Requests), len(c.MCP)
	c.countRuns()
	return c, nil
}

// load checks the whole cassette, and fills in its traffic.
func (c *Contents) load(path string) (*cassette.Cassette, error) {
	requests := requestReader{options: map[int]map[string]string{}}
	return cassette.LoadWithTraffic(path, func(line cassette.Line) error {
		if line.Kind == cassette.KindHTTP {
			return requests.read(line, c)
		}
		return c.readMCP(line)
	})
}

func (c *Contents) countRuns() {
	totals, files, known := &c.Totals, map[string]bool{}, true
	for _, run := range c.Runs {
		totals.Runs, totals.Steps, known = totals.Runs+1, totals.Steps+len(run.Steps), known && !run.EffectsUnknown()
		for _, step := range run.Steps {
			totals.addReply(len(step.Calls), step.Usage)
		}
		for _, file := range run.Files {
			files[file.Path], totals.Added, totals.Removed = true, totals.Added+file.Added, totals.Removed+file.Removed
		}
	}
	if known {
		totals.Files = new(len(files))
	}
}

func (t *Totals) addReply(calls int, usage *llm.Usage) {
	t.Calls += calls
	if usage == nil {
		return
	}
	if t.Usage == nil {
		t.Usage = &llm.Usage{}
	}
	*t.Usage = t.Usage.Plus(*usage)
}
