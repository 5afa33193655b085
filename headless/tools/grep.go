package tools

import (
	"context"
	"fmt"
	"strings"

	"dshkit/core/agent"
)

const (
	maxShownMatches = 250
	maxKeptMatches  = 10_000
	maxMatches      = 100_000 // the search ends here
	maxMatchBytes   = 2000
)

type grepArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Include string `json:"include"`
}

// match is a line that grep found.
type match struct {
	file string
	line int
	text string
}

func (b *Box) grep(ctx context.Context, args grepArgs) (agent.Output, error) {
	pattern, err := compilePattern(args.Pattern)
	if err != nil {
		return agent.Output{}, err
	}
	include, err := parseGlob(args.Include)
	if err != nil {
		return agent.Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	root := b.locate(args.Path)
	files, err := b.list(ctx, root, func(file, name string) bool {
		return include.matches(name) || include.matches(b.relative(file))
	})
	if err != nil {
		return agent.Output{}, searchFailure(ctx, root, err)
	}
	found := pattern.searchAll(ctx, files)
	if ctx.Err() != nil {
		return agent.Output{}, searchFailure(ctx, root, ctx.Err())
	}
	out := b.reportMatches(root, found.matches, found.count)
	if found.unread != nil {
		out.Text += fmt.Sprintf("\n(Files that could not be searched: %d, starting with %s)", len(found.unread), b.nameFound(root, found.unread[0]))
	}
	return out, nil
}

func (b *Box) reportMatches(root place, matches []match, count int) agent.Output {
	heading := fmt.Sprintf("Found %d matches", count)
	switch {
	case count == 0:
		return agent.Output{Text: "No matches found"}
	case count == 1:
		heading = "Found 1 match"
	case count > maxMatches:
		heading = fmt.Sprintf("Found more than %d matches", maxMatches)
	}
	shown := 0
	for size := 0; shown < min(len(matches), maxShownMatches) && size < maxResult; shown++ {
		size += len(matches[shown].text)
	}
	text, private := b.group(root, matches[:shown])
	if shown < len(matches) {
		all, private := b.group(root, matches)
		text += fmt.Sprintf("\n(Showing the first %d; narrow the search for the rest.)\n%s", shown, b.spill("grep", all, private))
	}
	if len(matches) < count {
		text += fmt.Sprintf("\n[only the first %d matches were saved]", len(matches))
	}
	return agent.Output{Text: heading + "\n" + strings.TrimSuffix(text, "\n"), Private: private}
}

// group lists matches under the names of their files.
func (b *Box) group(root place, matches []match) (listing string, private bool) {
	var text strings.Builder
	for i, m := range matches {
		if i == 0 || m.file != matches[i-1].file {
			fmt.Fprintf(&text, "\n%s\n", b.nameFound(root, m.file))
			private = private || b.private(m.file)
		}
		fmt.Fprintf(&text, "Line %d: %s\n", m.line, m.text)
	}
	return text.String(), private
}
