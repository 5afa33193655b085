package rewind

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/gitexec"
	"dshkit/core/tree"
	"dshkit/git/policy"
)

// A baseline is the original as a rehearsal finds it.
type baseline struct {
	index     entries
	unsettled []string // sorted: the files that have changes, or that git has been told not to look at
}

func readBaseline(ctx context.Context, repo *gitexec.Repo, untrackedToo bool) (b baseline, err error) {
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"}
	if untrackedToo {
		args = append(args, "--untracked-files=all")
	}
	if _, err := os.Lstat(filepath.Join(repo.Root, ".gitmodules")); err == nil {
		args = append(args, "--ignore-submodules=none")
	}
	changed, err := on(repo).list(ctx, args...)
	if err != nil {
		return b, err
	}
	for _, entry := range changed {
		b.unsettled = append(b.unsettled, entry[len("XY "):])
	}
	b.index, err = readEntries(ctx, repo, indexOf(repo))
	for name, entry := range b.index {
		if !strings.HasSuffix(entry, " 0 0\n") { // stage 0, and no flag
			b.unsettled = append(b.unsettled, name)
		}
	}
	b.unsettled = sortedSet(b.unsettled)
	return b, err
}

// isCommitted reports whether the file is as HEAD has it.
func (b baseline) isCommitted(name string) bool {
	_, unsettled := slices.BinarySearch(b.unsettled, name)
	return b.index[name] != "" && !unsettled
}

// expectedPaths lists what steps can read and the index does not vouch for: files that differ
// from it, and those that the steps name. What they write shows in a rehearsal by itself.
func (b baseline) expectedPaths(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) ([]string, error) {
	// A sparse checkout sets skip-worktree as it sees fit.
	sparse, _ := on(repo).run(ctx, "config", "--type=bool", "core.sparseCheckout")
	if sparse == "true\n" || slices.ContainsFunc(steps, func(step policy.Verdict) bool { return step.Has("pathspec-from-file") }) {
		return []string{wholeCheckout}, nil
	}
	paths := b.unsettled
	for _, step := range steps {
		matched, err := matchedPaths(ctx, repo, step, sortedSet(paths))
		if err != nil {
			return nil, err
		}
		paths = slices.Concat(paths, matched, namedFiles(repo, step))
	}
	return paths, nil
}

// seesUntracked reports whether a step goes by the ignore rules to find files.
func seesUntracked(step policy.Verdict) bool {
	return step.Subcommand == "add" && !step.Has("update") || step.Subcommand == "clean" || stashesAway(step) && step.Has("include-untracked", "all")
}

// matchedPaths lists the files that a step's pathspecs need. Most steps do nothing to a file
// without changes, and then one such file is enough to keep git from finding no match.
func matchedPaths(ctx context.Context, repo *gitexec.Repo, step policy.Verdict, known []string) (paths []string, err error) {
	if !slices.Contains([]string{"add", "checkout", "commit", "reset", "restore", "rm", "stash"}, step.Subcommand) {
		return nil, nil
	}
	operands, args := step.AllOperands(), []string{"ls-files", "-z", "--cached"}
	if step.Subcommand == "add" && step.Has("force") {
		args = append(args, "--others")
	}
	magic := slices.ContainsFunc(operands, func(word string) bool { return strings.HasPrefix(word, ":") })
	needsAll := magic || step.Subcommand == "rm" || step.Subcommand == "add" && step.Has("force", "chmod", "renormalize")
	groups := slices.Collect(slices.Chunk(operands, 1))
	if needsAll {
		groups = [][]string{operands}
	}
	isOther := func(name string) bool { _, found := slices.BinarySearch(known, name); return !found }
	for _, pathspecs := range groups {
		// A pathspec that git refuses is for the step to report.
		out, err := repo.Run(ctx, gitexec.Call{Args: slices.Concat(args, []string{"--"}, pathspecs), Inert: true})
		if err != nil {
			return nil, err
		}
		matched := gitexec.Records(out.Stdout)
		if i := slices.IndexFunc(matched, isOther); i >= 0 && !needsAll {
			matched = matched[i : i+1]
		}
		paths = append(paths, matched...)
	}
	return paths, nil
}

// namedFiles lists what a step names literally, tracked or not.
func namedFiles(repo *gitexec.Repo, step policy.Verdict) (paths []string) {
	words := step.AllOperands()
	for _, option := range step.Options {
		if option.Name == "file" || option.Name == "template" {
			words = append(words, option.Value)
		}
	}
	for i, word := range words {
		abs := filepath.Join(repo.Root, word)
		name, inside := repo.Relative(abs)
		info, err := os.Lstat(abs)
		switch moved := step.Subcommand == "mv" && i < len(words)-1; {
		case err != nil || !inside:
		case info.IsDir() && !moved:
			paths = append(paths, path.Join(name, ".gitignore")) // the folder, without its content
		default:
			paths = append(paths, name)
			if target, inside := repo.Relative(tree.Resolve(abs)); inside && target != name {
				paths = append(paths, target)
			}
		}
	}
	return paths
}
