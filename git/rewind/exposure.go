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

// exposure is the working files that some steps can harm.
type exposure struct {
	anyFile bool     // git decides which as it goes, so all that is not ignored needs saving
	paths   []string // known to be at risk, ignored or not
	unsaved []string
}

// Unsaved is Point.Unsaved, without saving.
func Unsaved(ctx context.Context, repo *gitexec.Repo, steps []policy.Verdict) ([]string, error) {
	risk, err := assess(ctx, repo, "", steps)
	return risk.unsaved, err
}

func assess(ctx context.Context, repo *gitexec.Repo, home string, steps []policy.Verdict) (exposure, error) {
	var e exposure
	var named []string
	for i, step := range steps {
		if step.Risk == policy.Safe || repo.Bare {
			continue
		}
		// Where an earlier step changes the ignore rules, what is ignored now may not be by then.
		rulesChange := slices.ContainsFunc(named, func(name string) bool { return path.Base(name) == ".gitignore" })
		swept, err := sweptBy(ctx, repo, step, rulesChange)
		if err != nil {
			return e, err
		}
		if named = append(named, swept...); checksOut(step) {
			overwritten, err := overwrittenBy(ctx, repo, step)
			if err != nil {
				return e, err
			}
			named = append(named, overwritten...)
		}
		sweepsMore := step.Subcommand == "clean" && i > 0 // an earlier step may have left files untracked
		e.anyFile = e.anyFile || checksOut(step) || sweepsMore || step.Subcommand == "commit" && hasHook(ctx, repo, "pre-commit")
	}
	e.paths, e.unsaved = survey(repo.Root, home, sortedSet(named))
	return e, nil
}

// untrackedAtRisk lists the files that a step would overwrite and git has no copy of.
func untrackedAtRisk(ctx context.Context, repo *gitexec.Repo, step policy.Verdict) ([]string, error) {
	if step.Risk == policy.Safe || repo.Bare || !checksOut(step) {
		return nil, nil
	}
	overwritten, err := overwrittenBy(ctx, repo, step)
	if err != nil || len(overwritten) == 0 {
		return nil, err
	}
	index, err := readEntries(ctx, repo, indexOf(repo))
	return slices.DeleteFunc(sortedSet(overwritten), func(name string) bool { return index[name] != "" }), err
}

// checksOut reports whether a step can write or remove tracked files.
func checksOut(step policy.Verdict) bool {
	switch step.Subcommand {
	case "merge", "pull", "rebase", "cherry-pick", "revert", "mv":
		return true
	case "switch", "checkout":
		onlyBranches := step.Risk == policy.Normal && len(step.AllOperands()) == 0 && step.Has("create", "b")
		return !onlyBranches
	case "reset":
		return step.Has("hard", "merge", "keep")
	case "restore":
		return step.Has("worktree") || !step.Has("staged")
	case "rm":
		return !step.Has("cached")
	case "stash":
		return step.Verb != "drop" && step.Verb != "clear"
	}
	return false
}

func stashesAway(step policy.Verdict) bool {
	return step.Subcommand == "stash" && (step.Verb == "push" || step.Verb == "save")
}

func hasHook(ctx context.Context, repo *gitexec.Repo, name string) bool {
	dir, _ := repo.HooksDir(ctx)
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// pathspecs are those that limit a step. None stands for everything.
func pathspecs(step policy.Verdict) []string {
	switch {
	case slices.Contains([]string{"clean", "restore", "rm"}, step.Subcommand), step.Verb == "push":
		return step.AllOperands()
	case step.Subcommand == "checkout":
		return step.AfterDash
	}
	return nil
}

// sweptBy lists the untracked files and folders that a step removes, by asking for a dry run of clean.
func sweptBy(ctx context.Context, repo *gitexec.Repo, step policy.Verdict, alsoIgnored bool) (paths []string, err error) {
	var flags []string
	switch {
	case step.Subcommand == "clean":
		for _, option := range step.Options {
			switch option.Name {
			case "d", "x", "X":
				flags = append(flags, "-"+option.Name)
			case "force":
				flags = append(flags, "--force")
			case "exclude":
				flags = append(flags, "--exclude="+option.Value)
			}
		}
	case stashesAway(step) && step.Has("all"):
		flags = []string{"-d", "-x"}
	case stashesAway(step) && step.Has("include-untracked"):
		flags = []string{"-d"}
	default:
		return nil, nil
	}
	if alsoIgnored && !step.Has("X") {
		flags = append(flags, "-x")
	}
	// If git refuses these arguments, it will refuse the step too.
	out, err := repo.Run(ctx, gitexec.Call{Args: slices.Concat([]string{"-c", "core.quotePath=true", "clean", "--dry-run"}, flags, []string{"--"}, pathspecs(step)), Inert: true})
	for line := range strings.SplitSeq(string(out.Stdout), "\n") {
		if name, ok := strings.CutPrefix(line, "Would remove "); ok {
			if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
				name = unquoted
			}
			paths = append(paths, path.Clean(name))
		}
	}
	return paths, err
}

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
			comparisons[i] = append([]string{"--diff-filter=a"}, comparisons[i]...)
		}
	}
	for _, with := range comparisons {
		found, err := git.list(ctx, slices.Concat([]string{"diff-index", "-z", "--name-only", "--ignore-submodules"}, with, []string{"--"}, pathspecs(step))...)
		if err != nil && !core.HasCode(err, core.GitFailed) { // a bad pathspec is for the step to report
			return nil, err
		}
		for _, name := range found {
			paths = append(paths, name)
			if obstacle := policy.Obstacle(repo.Root, name); obstacle != "" && obstacle != name {
				paths = append(paths, obstacle)
			}
		}
	}
	return paths, nil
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
