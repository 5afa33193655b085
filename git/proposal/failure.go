package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/git"
	"dshkit/git/policy"
)

// A failure is a step that went wrong, and where that has left the checkout.
type failure struct {
	policy.Verdict
	state git.State
	rest  []string // the steps that were not reached
}

// A remedy is what is known about one kind of failure.
type remedy struct {
	cause   string
	phrases []string // one of which git prints, under LC_ALL=C
	advice  string
	steps   func(failure) []string // nil, or giving nil, if no command is sure to help
}

// remedies has none that overrides a refusal of git's, as `add -f` or a forced push would.
func remedies() []remedy {
	return []remedy{
		{"locked", []string{".lock': File exists"}, "another git is at work, or one crashed and left its lock file", nil},
		{"read_only", []string{"Read-only file system", "cannot lock ref", "insufficient permission"}, "git cannot write there; check the permissions and the ref's name", nil},
		{"ignored_path", []string{"ignored by one of your .gitignore"}, "an ignored file may hold secrets: leave it out, or change .gitignore", nil},
		{"no_such_path", []string{"did not match any file"}, "check the path, which starts at the top of the checkout", nil},
		{"branch_exists", []string{"a branch named", "A branch named"}, "the branch exists: switch to it, or choose another name", switchInstead},
		{"no_identity", []string{"identity unknown"}, "set user.name and user.email with `git config`", nil},
		{"credentials", []string{"could not read Username", "could not read Password", "Authentication failed", "Permission denied (publickey"},
			"the remote wants credentials, and nothing may prompt: set up a credential helper or an SSH agent", nil},
		{"connection", []string{"Could not read from remote", "unable to access"}, "check the remote's address and the network", nil},
		{"push_rejected", []string{"(fetch first)", "(non-fast-forward)"}, "the remote has commits that are not here: rebase onto them, then push", pullFirst},
		{"conflict", []string{"CONFLICT (", "unmerged files", "resolve your current index", "You must edit all merge conflicts"},
			"resolve what `dshkit git conflicts` lists and propose to continue, or else abort", abort},
		{"empty_pick", []string{"cherry-pick is now empty"}, "that commit changes nothing here: skip it", skip},
		{"nothing_staged", []string{"nothing to commit", "no changes added to commit", "nothing added to commit"}, "stage the changes first", stageFirst},
		{"no_upstream", []string{"has no upstream branch"}, "push the branch and set its upstream", setUpstream},
		{"diverged", []string{"divergent branches", "Not possible to fast-forward"}, "both sides have new commits: merge or rebase", mergeInstead},
		{"local_changes", []string{"Your local changes to the following files would be overwritten", "You have unstaged changes"},
			"stash the uncommitted changes, and bring them back afterwards", stashAround},
		{"untracked_files", []string{"would be overwritten by"}, "move those untracked files out of the way", nil},
		{"not_merged", []string{"not fully merged"}, "the branch has commits that are nowhere else: merge it first", nil},
		{"detached", []string{"not currently on a branch"}, "switch to a branch first", nil},
		{"no_such_revision", []string{"invalid reference", "unknown revision"}, "check the name with `dshkit git refs`, or fetch first", nil},
	}
}

func remedyFor(output string, err error) remedy {
	switch {
	case errors.Is(err, errRiskRose):
		return remedy{cause: "risk_rose", advice: "confirm the steps that are left", steps: func(f failure) []string { return f.retry() }}
	case core.HasCode(err, core.Timeout):
		return remedy{cause: "timeout", advice: "it may have done part of its work; --timeout allows more time"}
	case core.HasCode(err, core.Interrupted):
		return remedy{cause: "interrupted", advice: "it may have done part of its work"}
	}
	for _, known := range remedies() {
		if slices.ContainsFunc(known.phrases, func(phrase string) bool { return strings.Contains(output, phrase) }) {
			return known
		}
	}
	return remedy{cause: "unknown"}
}

// explain gives p its diagnostics and any recovery, and returns the error for the user.
func (m Manager) explain(ctx context.Context, p *Proposal, i int, verdict policy.Verdict, err error) error {
	step := p.Steps[i]
	output := step.Stdout + step.Stderr
	known := remedyFor(output, err)
	p.Diagnostics = &Diagnostics{Step: i + 1, Command: step.Command, Output: output, Cause: known.cause, Advice: known.advice}
	if state, err := git.ReadState(ctx, m.Repo); err == nil {
		p.Diagnostics.State = shareable(m.Repo, state)
		if known.steps != nil {
			steps := known.steps(failure{verdict, state, p.Commands()[i+1:]})
			// With no steps, or none that can be proposed, the advice stands alone.
			if recovery, err := m.Propose(ctx, Draft{Intent: cmp.Or(p.Intent, "Recover from a failed step"), Explanation: known.advice, Steps: steps}); err == nil {
				p.Recovery = recovery
			}
		}
	}
	failed := core.AsError(fmt.Errorf("step %d, %s: %w", i+1, step.Command, err))
	if p.Recovery != nil {
		return failed.WithHint("%s; the recovery is `dshkit git execute %s`", known.advice, p.Recovery.ID)
	}
	return failed.WithHint("%s", cmp.Or(known.advice, "`dshkit git propose --fix "+p.ID+"` asks the model for a way on"))
}

func line(words ...string) string { return "git " + policy.Quote(words) }

// retry is the failed step and those after it, with others in front.
func (f failure) retry(first ...string) []string {
	return slices.Concat(first, []string{f.Line()}, f.rest)
}

// instead is the steps after the failed one, with others in its place.
func (f failure) instead(steps ...string) []string { return append(steps, f.rest...) }

func switchInstead(f failure) []string {
	for _, option := range []string{"create", "b"} {
		if name, given := f.Value(option); given {
			return f.instead(line("switch", name))
		}
	}
	return nil
}

// pullFirst helps only a push of the current branch.
func pullFirst(f failure) []string {
	operands, branch := f.AllOperands(), f.state.Branch
	switch {
	case f.Subcommand != "push" || branch == "":
	case len(operands) == 0 && f.state.Upstream != nil:
		return f.retry(line("pull", "--rebase"))
	case len(operands) == 1, len(operands) == 2 && (operands[1] == branch || operands[1] == "HEAD"):
		return f.retry(line("pull", "--rebase", operands[0], branch))
	}
	return nil
}

func abort(f failure) []string {
	if !slices.Contains([]git.Operation{git.Merge, git.Rebase, git.CherryPick, git.Revert}, f.state.Operation) || f.Has("continue") || f.Subcommand == "commit" {
		return nil // nor is it for one who is halfway through resolving
	}
	return []string{line(string(f.state.Operation), "--abort")}
}

func skip(f failure) []string { return f.instead(line("cherry-pick", "--skip")) }

// stageFirst leaves out untracked files, which nobody has looked at.
func stageFirst(f failure) []string {
	modified := func(file git.File) bool { return file.Unstaged != "" && file.Unstaged != git.Untracked }
	if f.Subcommand != "commit" || len(f.AllOperands()) > 0 || !slices.ContainsFunc(f.state.Files, modified) {
		return nil
	}
	return f.retry(line("add", "--update"))
}

func setUpstream(f failure) []string {
	remotes := f.AllOperands()
	if len(remotes) == 0 {
		for _, remote := range f.state.Remotes {
			if remote.Name == "origin" || len(f.state.Remotes) == 1 {
				remotes = []string{remote.Name}
			}
		}
	}
	if f.Subcommand != "push" || len(remotes) != 1 {
		return nil
	}
	words := slices.DeleteFunc(slices.Clone(f.Args), func(word string) bool { return word == remotes[0] || word == "--" })
	return f.instead(line(append(words, "--set-upstream", remotes[0], f.state.Branch)...))
}

func mergeInstead(f failure) []string {
	if f.Subcommand != "pull" || f.Has("ff-only") {
		return nil
	}
	return f.instead(line(slices.Concat([]string{"pull", "--no-rebase", "--ff"}, f.Args[1:])...))
}

func stashAround(f failure) []string {
	// With nothing to stash, the pop would take an older entry.
	stashable := func(file git.File) bool { return !file.Submodule && file.Unstaged != git.Untracked }
	if f.state.Operation != "" || f.Subcommand == "stash" || !slices.ContainsFunc(f.state.Files, stashable) {
		return nil
	}
	return f.instead(line("stash", "push"), f.Line(), line("stash", "pop"))
}
