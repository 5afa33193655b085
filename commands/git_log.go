package commands

import (
	"os"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/git"
)

func gitLogCommand() *command {
	return &command{
		name:        "log",
		operands:    "[REVISION] [-- PATH...]",
		summary:     "Print the newest commits as a graph",
		description: "REVISION is anything that git takes for one, or a range. The default is HEAD.",
		examples: []string{
			`dshkit git log --all`,
			`dshkit git log origin/main..HEAD --jq '.commits[].subject'`,
			`dshkit git log -n 5 -- src`,
		},
		flags: []cli.Flag{
			&cli.IntFlag{Name: "max-count", Aliases: []string{"n"}, Usage: "print at most `N` commits", Value: 20},
			&cli.BoolFlag{Name: "all", Usage: "start from every branch and tag as well"},
		},
		run: showGitLog,
	}
}

func showGitLog(in *invocation) (report, error) {
	query := git.LogQuery{Revision: strings.Join(in.operands, ""), Paths: in.rest, Limit: in.flags.Int("max-count"), All: in.flags.Bool("all")}
	switch {
	case len(in.operands) > 1:
		return nil, in.command.usageError("git log takes one revision, and paths after --")
	case len(in.operands) == 1 && query.Revision == "":
		return nil, in.command.usageError("the revision is empty")
	case query.Limit < 1:
		return nil, in.command.usageError("-n must be at least 1")
	}
	history, err := git.Log(in.ctx, gitexec.At(in.dir, in.env.Vars), query)
	if _, noFile := os.Lstat(in.path(query.Revision)); noFile == nil && core.HasCode(err, core.NotFound) {
		return nil, core.AsError(err).WithHint("a path goes after --")
	} else if err != nil {
		return nil, err
	}
	return gitLogReport(history), nil
}

type gitLogReport git.History

func (r gitLogReport) writeText(out *stream) {
	rows, width := git.History(r).Graph(), 0
	for _, row := range rows {
		width = max(width, len([]rune(row.Lanes)))
	}
	for _, row := range rows {
		c := row.Commit
		if c == nil {
			out.printf("%s\n", paint(row.Lanes, color.FgBlue))
			continue
		}
		day, _, _ := strings.Cut(c.Author.Time, "T")
		out.printf("%-*s %s%s %s  %s\n", width, paint(row.Lanes, color.FgBlue), paint(abbreviated(c.ID), color.FgYellow),
			paint(decoration(c.Refs), color.FgCyan), c.Subject, paint(c.Author.Name+", "+day, color.Faint))
	}
	if r.More {
		out.printf("%s\n", paint("… -n shows more", color.Faint))
	} else if len(rows) == 0 {
		out.printf("No commits.\n")
	}
}

func decoration(refs []string) string {
	if len(refs) == 0 {
		return ""
	}
	return " (" + strings.Join(refs, ", ") + ")"
}
