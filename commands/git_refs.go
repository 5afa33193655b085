package commands

import (
	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/git"
)

func gitRefsCommand() *command {
	return &command{
		name:    "refs",
		summary: "List branches, remote branches and tags",
		examples: []string{
			`dshkit git refs`,
			`dshkit git refs --jq '.branches[] | select(.upstream.gone) | .name'`,
		},
		run: func(in *invocation) (report, error) {
			repo, err := repoOf(in)
			if err != nil {
				return nil, err
			}
			refs, err := git.ReadRefs(in.ctx, repo)
			if err != nil {
				return nil, err
			}
			return gitRefsReport(refs), nil
		},
	}
}

type gitRefsReport git.Refs

func (r gitRefsReport) writeText(out *stream) {
	gap := ""
	for _, group := range []struct {
		heading string
		refs    []git.Ref
	}{{"Branches", r.Branches}, {"Remote branches", r.RemoteBranches}, {"Tags", r.Tags}} {
		if len(group.refs) > 0 {
			out.printf("%s%s\n", gap, group.heading)
			writeRefList(out, group.refs)
			gap = "\n"
		}
	}
	if gap == "" {
		out.printf("No branches or tags.\n")
	}
}

func writeRefList(out *stream, refs []git.Ref) {
	width := 0
	for _, ref := range refs {
		width = max(width, core.Columns(ref.Name))
	}
	for _, ref := range refs {
		mark := " "
		if ref.Current {
			mark = "*"
		}
		out.printf("%s %-*s  %s%s %s\n", mark, width, paint(ref.Name, color.Bold),
			paint(abbreviated(ref.ID), color.FgYellow), paint(describeUpstream(ref.Upstream), color.FgCyan), ref.Subject)
	}
}
