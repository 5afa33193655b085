package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"dshkit/core/llm/llmtest"
)

var grepPatterns = []string{
	`ErrUnexpectedEOF`, `\w+Timeout\(`, `^func \(\w+ \*?\w+\) Close`, `TODO|FIXME|XXX`, `(?i)deadline exceeded`, `if .* != nil`, `err$`,
}

// grepGoSource sets a whole run that makes one grep call in Go's own source beside ripgrep.
func grepGoSource(b *bench) ([]row, error) {
	root, err := exec.CommandContext(b.ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("go env GOROOT: %w", err)
	}
	var rows []row
	for _, pattern := range grepPatterns {
		ours, theirs, err := b.compareGreps(filepath.Join(strings.TrimSpace(string(root)), "src"), pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		work := "`grep` for `" + strings.ReplaceAll(pattern, "|", `\|`) + "`"
		rows = append(rows, row{work: work, measure: cpuTime, ours: ours, others: []sample{theirs}, limit: 2 * theirs.cpu})
	}
	return rows, nil
}

// compareGreps fails unless the model is told of as many matches as ripgrep prints.
func (b *bench) compareGreps(dir, pattern string) (ours, theirs sample, err error) {
	start := func(*bench, string, string) (launch, error) { return launch{args: []string{"rg"}}, nil }
	ripgrep := job{agent: agent{name: "ripgrep", launch: start}, command: []string{"--hidden", "--line-number", "--regexp", pattern, "."}}
	var ourRuns, theirRuns []usage
	for range b.runs {
		printed, err := b.execute(ripgrep, dir, noModel)
		if err != nil {
			return ours, theirs, fmt.Errorf("rg: %w", err)
		}
		got, err := b.try(job{
			agent: dshkit, flags: []string{"-C", dir},
			steps: []llmtest.Turn{step(call("grep", `{"pattern":%q}`, pattern))},
			shown: []string{fmt.Sprintf("Found %d match", bytes.Count(printed.stdout, []byte("\n")))},
		})
		if err != nil {
			return ours, theirs, err
		}
		ourRuns, theirRuns = append(ourRuns, got.usage), append(theirRuns, printed.usage)
	}
	return sample{dshkit.name, outcome{usage: medians(ourRuns)}}, sample{ripgrep.agent.name, outcome{usage: medians(theirRuns)}}, nil
}
