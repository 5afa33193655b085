package rewind

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// exposure is the working files that some steps can harm.
type exposure struct {
	anyFile bool     // git decides which as it goes, so all that is not ignored needs saving
	named   []string // files and folders that are known to be at risk, ignored or not

	paths, unsaved []string // all that is in named, by whether it can be saved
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
	e.named = sortedSet(named)
	e.paths, e.unsaved = survey(repo.Root, home, e.named)
	return e, nil
}

// untrackedAtRisk lists the files that a step would remove or overwrite, and git has no copy of.
func untrackedAtRisk(ctx context.Context, repo *gitexec.Repo, step policy.Verdict) ([]string, error) {
	if step.Risk == policy.Safe || repo.Bare {
		return nil, nil
	}
	swept, err := sweptBy(ctx, repo, step, false)
	if err != nil || !checksOut(step) {
		return swept, err
	}
	overwritten, err := overwrittenBy(ctx, repo, step)
	if err != nil || len(overwritten) == 0 {
		return swept, err
	}
	index, err := readEntries(ctx, repo, indexOf(repo))
	return sortedSet(append(swept, slices.DeleteFunc(overwritten, func(name string) bool { return index[name] != "" })...)), err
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
