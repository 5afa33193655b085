package rewind

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// overwrittenBy lists the paths in which the revisions that a step names differ from
// the index and, if it can discard them, those with uncommitted changes.
func overwrittenBy(ctx context.Context, repo *gitexec.Repo, step policy.Verdict) (paths []string, err error) {
	if step.Subcommand == "mv" {
		return destinations(repo.Root, step.AllOperands()), nil
	}
	git := on(repo)
	now, err := readRefs(ctx, repo)
	if err != nil {
		return nil, err
	}
	trees, err := git.resolve(ctx, treesNamed(step, now))
	if err != nil {
		return nil, err
	}
	var comparisons [][]string
	for _, id := range trees {
		comparisons = append(comparisons, []string{"--cached", id})
	}
	if step.Risk == policy.High || stashesAway(step) {
		id, err := git.treeOf(ctx, now.commit())
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, []string{id})
	}
	if step.Subcommand == "stash" && !stashesAway(step) { // the tree of its untracked files lacks all others
		for i := range comparisons {
			comparisons[i] = append(comparisons[i], "--diff-filter=a")
		}
	}
	for _, with := range comparisons {
		found, err := git.list(ctx, slices.Concat([]string{"diff-index"}, with, []string{"-z", "--name-only", "--ignore-submodules", "--"}, pathspecs(step))...)
		if err != nil && !core.HasCode(err, core.GitFailed) { // a bad pathspec is for the step to report
			return nil, err
		}
		paths = append(paths, found...)
	}
	passing, err := replayedPaths(ctx, repo, step)
	return slices.Concat(paths, obstaclesTo(repo.Root, slices.Concat(paths, passing))), err
}

func obstaclesTo(root string, names []string) (obstacles []string) {
	for _, name := range names {
		if obstacle := policy.Obstacle(root, name); obstacle != "" {
			obstacles = append(obstacles, obstacle)
		}
	}
	return obstacles
}

// replayedPaths lists the files that the commits which a step applies one by one add or delete.
// Git writes those on its way, though no revision that the step names may have them.
func replayedPaths(ctx context.Context, repo *gitexec.Repo, step policy.Verdict) ([]string, error) {
	operands := step.AllOperands()
	if slices.ContainsFunc(operands, func(word string) bool { return len(word) > 1 && word[0] == '-' }) {
		return nil, nil // it names no revision, and must not pass for an option
	}
	for i, word := range operands {
		if word == "-" {
			operands[i] = "@{-1}"
		}
	}
	var ranges [][]string
	switch step.Subcommand {
	case "cherry-pick", "revert":
		ranges = [][]string{append([]string{"--no-walk"}, operands...)} // a range among them is still walked
	case "pull":
		ranges = [][]string{{"FETCH_HEAD..HEAD"}}
	case "rebase":
		ranges = [][]string{rebasedCommits(step, operands)}
	default:
		return nil, nil
	}
	operation, err := readOperation(repo.GitDir)
	if err != nil {
		return nil, err
	}
	if todo := idsIn(operation["sequencer/todo"] + operation["rebase-merge/git-rebase-todo"]); len(todo) > 0 {
		ranges = append(ranges, append([]string{"--no-walk"}, todo...))
	}
	var paths []string
	for _, revisions := range slices.DeleteFunc(ranges, func(revisions []string) bool { return len(revisions) == 0 }) {
		args := []string{"log", "--ignore-missing", "--format=", "--name-only", "-z", "--root", "-m", "--no-renames", "--diff-filter=AD"}
		// A revision that git refuses is for the step to report.
		out, err := repo.Run(ctx, gitexec.Call{Args: slices.Concat(args, revisions, []string{"--"}), Inert: true})
		if err != nil {
			return nil, err
		}
		paths = append(paths, gitexec.Records(out.Stdout)...)
	}
	return sortedSet(paths), nil
}

func rebasedCommits(step policy.Verdict, operands []string) []string {
	switch {
	case step.Has("continue", "skip", "abort", "quit"):
		return nil
	case step.Has("root"):
		return []string{append(operands, head)[0]}
	case len(operands) == 0:
		return []string{"@{upstream}..HEAD"}
	}
	return []string{operands[0] + ".." + append(operands, head)[1]}
}

// treesNamed guesses generously, since a name that stands for nothing is passed over.
func treesNamed(step policy.Verdict, now state) (trees []string) {
	words := slices.Clone(step.Operands)
	for _, option := range step.Options {
		if option.Name == "source" || option.Name == "onto" {
			words = append(words, option.Value)
		}
	}
	switch {
	case stashesAway(step), step.Subcommand == "rm":
		return nil
	case step.Subcommand == "stash":
		words = append(words, "0")
	case step.Has("abort"):
		words = append(words, "ORIG_HEAD")
	}
	if step.Subcommand == "pull" || len(words) == 0 && slices.Contains([]string{"merge", "rebase"}, step.Subcommand) {
		words = append(words, strings.TrimPrefix(now.branch(), "refs/heads/")) // for its likely upstream, below
	}
	if step.Subcommand == "pull" {
		words = append(words, "FETCH_HEAD")
	}
	var revisions []string
	for _, word := range words {
		if step.Subcommand == "stash" {
			if _, err := strconv.Atoi(word); err == nil {
				word = "stash@{" + word + "}"
			}
			revisions = append(revisions, word+"^3")
		} else if word == "-" {
			word = "@{-1}"
		}
		revisions = append(revisions, strings.Split(strings.ReplaceAll(word, "...", ".."), "..")...)
		for ref := range now.Refs {
			if isTracking(ref) && strings.HasSuffix(ref, "/"+word) {
				revisions = append(revisions, ref)
			}
		}
	}
	for _, revision := range revisions {
		if revision != "" {
			trees = append(trees, revision+"^{tree}")
		}
	}
	return trees
}

// destinations lists the files that `git mv` could overwrite.
func destinations(root string, operands []string) (paths []string) {
	if len(operands) < 2 {
		return nil
	}
	sources, target := operands[:len(operands)-1], path.Clean(operands[len(operands)-1])
	if info, err := os.Stat(filepath.Join(root, target)); err != nil || !info.IsDir() {
		return []string{target}
	}
	for _, source := range sources {
		paths = append(paths, path.Join(target, path.Base(source)))
	}
	return paths
}
