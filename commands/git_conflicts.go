package commands

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/core/tree"
	"dshkit/git"
	"dshkit/git/conflict"
)

func gitConflictsCommand() *command {
	return &command{
		name:     "conflicts",
		operands: "[PATH...]",
		summary:  "Show the files in conflict: their three sides, their blocks and a token",
		description: `Ours is what is checked out. In a rebase that is the new base with the commits replayed so far,
			and theirs is your commit.`,
		examples: []string{`dshkit git conflicts`, `dshkit git conflicts src/a.go --jq '.files[0].token'`},
		run:      showConflicts,
	}
}

type conflictsReport struct {
	underWay
	Files []conflict.File `json:"files"`
}

func showConflicts(in *invocation) (report, error) {
	repo, paths, err := repoAndPaths(in)
	if err != nil {
		return nil, err
	}
	files, err := conflict.Read(in.ctx, repo, paths...)
	if err != nil {
		return nil, err
	}
	return conflictsReport{underWayIn(repo), files}, nil
}

// repoAndPaths gives the operands as paths from the top of the checkout.
func repoAndPaths(in *invocation) (repo *gitexec.Repo, paths []string, err error) {
	if repo, err = repoOf(in); err != nil {
		return nil, nil, err
	}
	for _, given := range slices.Concat(in.operands, in.rest) {
		named := in.path(given)
		if filepath.IsAbs(given) { // the last element may be a link that is in conflict
			named = filepath.Join(tree.Resolve(filepath.Dir(named)), filepath.Base(named))
		}
		path, inside := repo.Relative(named)
		if !inside {
			return nil, nil, core.Errorf(core.Usage, "%q is not in %s", given, repo.Root).WithHint("name a file of the checkout")
		}
		paths = append(paths, path)
	}
	return repo, paths, nil
}

func (r conflictsReport) writeText(out *stream) {
	for _, file := range r.Files {
		out.printf("%s  %s  %s\n", paint(core.OneLine(file.Path), color.Bold), file.Kind, paint("token "+file.Token, color.Faint))
		out.printf("  base    %s\n  ours    %s\n  theirs  %s\n", describeSide(file.Base), describeSide(file.Ours), describeSide(file.Theirs))
		writeBlocks(out, file.Blocks)
		out.printf("\n")
	}
	if len(r.Files) == 0 {
		out.printf("No conflicts.\n")
	} else {
		out.printf("%-9s dshkit git resolve PATH --take ours|theirs|both|delete [--block N]\n", "resolve:")
	}
	r.underWay.writeText(out)
}

func describeSide(side *conflict.Side) string {
	if side == nil {
		return "no file"
	}
	origin := "of no known commit"
	if side.Commit != nil {
		origin = abbreviated(side.Commit.ID) + " " + side.Commit.Subject
	}
	kind := map[string]string{"100755": " (executable)", "120000": " (link)", "160000": " (submodule at " + abbreviated(side.ID) + ")"}[side.Mode]
	if side.Binary {
		kind += " (binary)"
	}
	return origin + kind
}

func writeBlocks(out *stream, blocks []conflict.Block) {
	write := func(name, text string, style color.Attribute) {
		for _, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			out.printf("    %-6s | %s\n", name, paint(strings.TrimSuffix(line, "\r"), style))
			name = ""
		}
	}
	for _, block := range blocks {
		out.printf("  %s\n", paint(fmt.Sprintf("block %d, lines %d-%d", block.Number, block.StartLine, block.EndLine), color.FgCyan))
		write("ours", block.Ours, color.FgGreen)
		if block.Base != nil {
			write("base", *block.Base, color.Faint)
		}
		write("theirs", block.Theirs, color.FgYellow)
	}
}

// underWay is the operation that has stopped, and the commands that propose each way out of it.
type underWay struct {
	Operation *git.Operation `json:"operation"`
	Next      []wayOut       `json:"next"`
}

type wayOut struct {
	Action  string `json:"action"`
	Command string `json:"command"`
}

func underWayIn(repo *gitexec.Repo) (found underWay) {
	operation := git.ReadOperation(repo)
	if operation == "" || operation == git.Bisect {
		return found
	}
	if found.Operation = &operation; operation == git.Am { // which the policy does not accept
		return found
	}
	for _, action := range []string{"continue", "skip", "abort"} {
		if action != "skip" || operation != git.Merge {
			found.Next = append(found.Next, wayOut{action, fmt.Sprintf("dshkit git propose --step 'git %s --%s'", operation, action)})
		}
	}
	return found
}

func (u underWay) writeText(out *stream) {
	for _, way := range u.Next {
		out.printf("%-9s %s\n", way.Action+":", way.Command)
	}
}
