package commands

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/redact"
	"dshkit/core/session"
)

func sessionSearchCommand() *command {
	return &command{
		name:     "search",
		operands: "TEXT",
		summary:  "Search what was said in every session",
		description: `Looks in prompts, answers, reasoning, tool calls and tool results, of the last written session
			first. Each message that matches gives one snippet, with secrets redacted. No match is not an error.`,
		examples: []string{
			`dshkit session search "connection refused"`,
			`dshkit session search --regex 'rm -r?f' --in call --here`,
		},
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "regex", Usage: "take TEXT as a regular expression"},
			&cli.BoolFlag{Name: "case-sensitive", Usage: "tell upper case from lower"},
			&cli.StringSliceFlag{Name: "in", Usage: "look only in `PART`: prompt, answer, reasoning, call, result, or injected context"},
			&cli.BoolFlag{Name: "here", Usage: "only the sessions of this directory"},
			sourceFlag(),
			&cli.IntFlag{Name: "limit", Usage: "stop after `N` matches", Value: 100},
		},
		run: searchSessions,
	}
}

type searchReport struct{ session.Found }

func searchSessions(in *invocation) (report, error) {
	words, limit := slices.Concat(in.operands, in.rest), in.flags.Int("limit")
	switch {
	case len(words) != 1 || words[0] == "":
		return nil, in.command.usageError("give one text to search for, in quotes if it has spaces")
	case limit < 1:
		return nil, in.command.usageError("--limit must be at least 1, not %d", limit)
	}
	scope := scopeOf(in, in.flags.Bool("here"))
	parts, errParts := partsToSearch(in)
	settings, errSettings := in.settings()
	if err := cmp.Or(errParts, errSettings); err != nil {
		return nil, err
	}
	found, err := homesOf(settings).Search(in.ctx, session.Query{
		Pattern: words[0], Regex: in.flags.Bool("regex"), CaseSensitive: in.flags.Bool("case-sensitive"),
		Scope: scope, Parts: parts, Limit: limit,
		Secrets: func(cwd string) *redact.Redactor { return secretsIn(in, settings, cwd) },
	})
	if err != nil {
		return nil, err
	}
	warnOfSkipped(in, found.Skipped)
	if found.Truncated {
		in.warn("there are more than %s; raise --limit to see the rest", core.Counted(limit, "result"))
	}
	return searchReport{found}, nil
}

func partsToSearch(in *invocation) (parts []session.Part, err error) {
	said := []session.Part{session.InPrompt, session.InAnswer, session.InReasoning, session.InCall, session.InResult}
	if !in.flags.IsSet("in") {
		return said, nil
	}
	for name := range strings.SplitSeq(strings.Join(in.flags.StringSlice("in"), ","), ",") {
		if parts = append(parts, session.Part(name)); !slices.Contains(append(said, session.InContext), session.Part(name)) {
			return nil, in.command.usageError("--in must be prompt, answer, reasoning, call, result or context, not %q", name)
		}
	}
	return parts, nil
}

func (r searchReport) writeText(out *stream) {
	if len(r.Matches) == 0 {
		out.printf("No matches.\n")
	}
	for i, match := range r.Matches {
		if i == 0 || match.Path != r.Matches[i-1].Path {
			if i > 0 {
				out.printf("\n")
			}
			out.printf("%s  %s\n", paint(shortSessionID(match.ID), color.FgCyan), paint(core.OneLine(match.Title), color.Bold))
		}
		text := match.Snippet
		out.printf("  %-17s  %s%s%s\n", paint(fmt.Sprintf("turn %d %s", match.Turn, match.Part), color.Faint),
			core.Printable(text[:match.Start]), paint(core.Printable(text[match.Start:match.End]), color.FgRed, color.Bold), core.Printable(text[match.End:]))
	}
}
