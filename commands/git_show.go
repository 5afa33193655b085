package commands

import (
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core/change"
	"dshkit/git"
)

func gitShowCommand() *command {
	return &command{
		name:     "show",
		operands: "[REVISION]",
		summary:  "Print a commit's message, people, files and diff",
		description: `The default is HEAD. A merge is compared with its first parent.
On a terminal the text goes through $PAGER.`,
		examples: []string{
			`dshkit git show HEAD~2`,
			`dshkit git show v1.0 --jq .totals`,
		},
		flags: []cli.Flag{&cli.BoolFlag{Name: "stat", Usage: "leave out the diff"}},
		run:   showCommit,
	}
}

func showCommit(in *invocation) (report, error) {
	revisions := slices.Concat(in.operands, in.rest)
	if len(revisions) == 0 {
		revisions = []string{"HEAD"}
	} else if len(revisions) > 1 || revisions[0] == "" {
		return nil, in.command.usageError("git show takes one revision")
	}
	repo, err := repoOf(in)
	if err != nil {
		return nil, err
	}
	shown, err := git.Show(in.ctx, repo, revisions[0])
	if err != nil {
		return nil, err
	}
	found := gitShowReport{shown, in}
	if in.flags.Bool("stat") {
		return gitStatReport{found, summariesOf(change.Detail{Files: shown.Files})}, nil
	}
	return found, nil
}

type gitShowReport struct {
	git.Shown
	in *invocation
}

// gitStatReport has the files without their hunks.
type gitStatReport struct {
	gitShowReport
	Files []change.File `json:"files"`
}

func (r gitShowReport) writeText(out *stream) {
	terminal := terminalOf(out)
	terminal.Untitled, terminal.Stat = true, r.in.flags.Bool("stat")
	r.in.paged(func(w io.Writer) error {
		writeCommit(&stream{to: w, colored: out.colored, escapes: out.escapes, onFailure: func(error) {}}, r.Commit)
		return terminal.Write(w, change.Detail{Files: r.Files})
	})
}

func writeCommit(out *stream, c git.Commit) {
	out.printf("%-10s %s%s\n", "Commit", paint(c.ID, color.FgYellow), paint(decoration(c.Refs), color.FgCyan))
	for _, parent := range c.Parents {
		out.printf("%-10s %s\n", "Parent", parent)
	}
	const signed = "%-10s %s <%s>  %s\n"
	out.printf(signed, "Author", c.Author.Name, c.Author.Email, c.Author.Time)
	out.printf(signed, "Committer", c.Committer.Name, c.Committer.Email, c.Committer.Time)
	out.printf("\n%s\n", strings.ReplaceAll(indented(c.Message, "    "), "\n    \n", "\n\n"))
}
