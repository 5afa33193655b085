package commands

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/git"
)

func gitStateCommand() *command {
	return &command{
		name:        "state",
		summary:     "Print the branch, changed files, stashes and any operation under way",
		description: "Paths start at the top of the checkout. Ahead and behind are as of the last fetch.",
		examples: []string{
			`dshkit git state`,
			`dshkit git state --jq '.files[] | select(.conflict) | .path'`,
		},
		run: func(in *invocation) (report, error) {
			repo, err := repoOf(in)
			if err != nil {
				return nil, err
			}
			state, err := git.ReadState(in.ctx, repo)
			if err != nil {
				return nil, err
			}
			return gitStateReport(state), nil
		},
	}
}

type gitStateReport git.State

func (s gitStateReport) writeText(out *stream) {
	switch {
	case s.Branch == "":
		out.printf("Detached at %s", paint(abbreviated(s.Head), color.FgYellow))
	case s.Head == "":
		out.printf("On %s, with no commits yet", paint(s.Branch, color.Bold))
	default:
		out.printf("On %s at %s", paint(s.Branch, color.Bold), paint(abbreviated(s.Head), color.FgYellow))
	}
	out.printf("%s\n", describeUpstream(s.Upstream))
	if s.Operation != "" {
		out.printf("%s\n", paint("Under way: "+string(s.Operation), color.FgYellow))
	}
	if s.Clean {
		out.printf("No changes.\n")
	}
	s.writeFiles(out, "Conflicts", color.FgRed, func(f git.File) (string, string) { return f.Conflict, "" })
	s.writeFiles(out, "Staged", color.FgGreen, func(f git.File) (string, string) { return f.Staged, f.From })
	s.writeFiles(out, "Not staged", color.FgYellow, func(f git.File) (string, string) { return f.Unstaged, "" })
	if len(s.Stashes) > 0 {
		out.printf("\nStashes\n")
	}
	for _, stash := range s.Stashes {
		out.printf("  %-15s %s\n", stash.Name, stash.Message)
	}
	if len(s.Remotes) > 0 {
		out.printf("\nRemotes\n")
	}
	for _, remote := range s.Remotes {
		out.printf("  %-15s %s\n", remote.Name, remote.URL)
	}
}

func (s gitStateReport) writeFiles(out *stream, heading string, tint color.Attribute, about func(git.File) (status, from string)) {
	heading = "\n" + heading + "\n"
	for _, file := range s.Files {
		status, from := about(file)
		if status == "" {
			continue
		} else if from != "" {
			from += " -> "
		}
		out.printf("%s  %-15s %s\n", heading, paint(status, tint), strings.ReplaceAll(from+file.Path, "\n", `\n`))
		heading = ""
	}
}

// describeUpstream is a suffix such as " [origin/main: 2 ahead]".
func describeUpstream(upstream *git.Upstream) string {
	if upstream == nil {
		return ""
	}
	var facts []string
	if upstream.Gone {
		facts = append(facts, "gone")
	}
	if upstream.Ahead > 0 {
		facts = append(facts, fmt.Sprint(upstream.Ahead, " ahead"))
	}
	if upstream.Behind > 0 {
		facts = append(facts, fmt.Sprint(upstream.Behind, " behind"))
	}
	return fmt.Sprintf(" [%s: %s]", upstream.Name, cmp.Or(strings.Join(facts, ", "), "up to date"))
}

// abbreviated shortens an object's id.
func abbreviated(id string) string { return id[:min(len(id), 10)] }
