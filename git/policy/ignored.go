package policy

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/gitexec"
)

// overwrittenIgnored lists the ignored files that stand where a command would put tracked ones.
func overwrittenIgnored(ctx context.Context, repo *gitexec.Repo, c Command) ([]string, error) {
	if repo.Bare {
		return nil, nil
	}
	var obstacles []string
	for _, revision := range c.incoming() {
		commit, err := resolve(ctx, repo, c, revision)
		if err != nil {
			return nil, err
		}
		if commit == "" {
			continue // git will say so itself
		}
		arriving, err := repo.Read(ctx, "diff-index", "--cached", "--name-only", "--no-renames", "--diff-filter=D", "-z", commit, "--")
		if err != nil {
			return nil, err
		}
		for _, name := range gitexec.Records(arriving) {
			if found := Obstacle(repo.Root, name); found != "" {
				obstacles = append(obstacles, ":(literal)"+found)
			}
		}
	}
	slices.Sort(obstacles)
	const batch = 100 // paths on one command line
	var ignored []string
	for paths := range slices.Chunk(slices.Compact(obstacles), batch) {
		listed, err := repo.Read(ctx, append([]string{"ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--"}, paths...)...)
		if err != nil {
			return nil, err
		}
		ignored = append(ignored, gitexec.Records(listed)...)
	}
	return ignored, nil
}

// incoming lists the revisions whose files a command brings into the work tree.
// For a pull, that is only what has been fetched so far.
func (c Command) incoming() []string {
	operands := c.AllOperands()
	switch {
	case c.is("switch", "checkout") && c.Has("no-overwrite-ignore"), c.is("checkout") && c.checksOutPaths():
		return nil
	case c.is("pull") && len(operands) > 1:
		return []string{"refs/remotes/" + operands[0] + "/" + operands[1], "FETCH_HEAD"}
	case c.is("pull") && len(operands) == 1:
		return []string{"@{upstream}", "FETCH_HEAD"}
	case c.is("pull"), c.is("merge") && len(operands) == 0 && !c.Has("abort", "continue", "quit"):
		return []string{"@{upstream}"}
	case c.is("switch", "checkout", "merge", "cherry-pick"):
		return operands
	}
	return nil
}

// resolve finds the commit that a command means by a word. It is empty if there is none.
func resolve(ctx context.Context, repo *gitexec.Repo, c Command, revision string) (string, error) {
	if revision == "-" {
		revision = "@{-1}"
	}
	switches := c.is("switch", "checkout")
	candidates := []string{revision}
	if switches {
		candidates = []string{"refs/heads/" + revision, revision} // a branch wins over a tag of its name
	}
	for _, candidate := range candidates {
		out, err := repo.Run(ctx, gitexec.Call{Args: []string{"rev-list", "--no-walk", "-1", "--end-of-options", candidate, "--"}, Inert: true})
		if err != nil || out.ExitCode == 0 {
			return strings.TrimSpace(string(out.Stdout)), err
		}
	}
	if !switches {
		return "", nil
	}
	guessed, err := repo.Read(ctx, "for-each-ref", "--count=1", "--format=%(objectname)", "refs/remotes/*/"+revision)
	return strings.TrimSpace(string(guessed)), err
}

// Obstacle is what must go for a file to be written: whatever has its name, or a file in place of one of its folders.
func Obstacle(root, name string) string {
	for at := name; at != "."; at = path.Dir(at) {
		info, err := os.Lstat(filepath.Join(root, at))
		switch {
		case err != nil:
		case at == name || !info.IsDir():
			return at
		default:
			return ""
		}
	}
	return ""
}

func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
