package policy

import (
	"slices"
	"strings"
)

// A hazard is a way to lose something, and whether it applies to a command.
type hazard struct {
	applies bool
	reason  string
}

func applying(hazards []hazard) []string {
	var reasons []string
	for _, h := range hazards {
		if h.applies {
			reasons = append(reasons, h.reason)
		}
	}
	return reasons
}

// hazards says why a command needs confirming.
func (c Command) hazards() []string {
	return applying(slices.Concat(c.toUncommittedWork(), c.toHistory(), c.toLocalRefs(), c.toRemotes(), []hazard{
		{c.Has("no-verify") && c.is("commit", "merge", "pull", "push", "rebase"), "skips the repository's hooks"},
	}))
}

func (c Command) toUncommittedWork() []hazard {
	return []hazard{
		{c.is("reset") && c.Has("hard", "merge", "keep"), "can discard uncommitted changes; git stash would keep them"},
		{c.is("clean"), "deletes untracked files; --dry-run would list them"},
		{c.is("restore") && (!c.Has("staged") || c.Has("worktree")), "discards uncommitted edits to those paths; --staged alone would only unstage them"},
		{c.is("checkout") && c.checksOutPaths(), "discards uncommitted edits to those paths"},
		{c.is("checkout", "switch") && c.Has("force", "discard-changes"), "discards uncommitted changes; git stash would keep them"},
		{c.is("rm") && c.Has("force"), "removes files even if they have uncommitted changes"},
		{c.is("mv") && c.Has("force"), "overwrites the destination"},
		{c.is("merge", "cherry-pick", "revert") && c.Has("abort", "skip"), "discards the conflict resolutions made so far"},
	}
}

func (c Command) checksOutPaths() bool {
	return len(c.AfterDash) > 0 || len(c.Operands) > 1 || slices.Contains(c.Operands, ".") || c.Has("ours", "theirs", "pathspec-from-file")
}

func (c Command) toHistory() []hazard {
	rebase, rebases := c.Value("rebase")
	return []hazard{
		{c.is("commit") && c.Has("amend"), "rewrites the last commit"},
		{c.is("rebase"), "a rebase rewrites commits"},
		{rebases && !isFalse(rebase), "rebases, which rewrites local commits; --ff-only would not"},
		{c.is("reset") && len(c.Operands) > 0 && c.Operands[0] != "HEAD" && len(c.AfterDash) == 0,
			"can move the branch, leaving commits behind; to unstage paths, put -- before them"},
	}
}

// isFalse knows git's words for false.
func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}

func (c Command) toLocalRefs() []hazard {
	fetches := c.is("fetch", "pull")
	return []hazard{
		{c.is("branch") && c.Has("delete", "D", "delete-merged"), "deletes a branch"},
		{c.is("branch") && c.Has("force", "M", "C") || c.is("switch", "checkout") && c.Has("force-create", "B"), "overwrites the branch if it exists"},
		{c.is("tag") && c.Has("delete"), "deletes a tag"},
		{c.is("tag") && c.Has("force"), "overwrites the tag if it exists"},
		{c.is("stash drop", "stash clear"), "deletes stashed changes"},
		{c.is("reflog expire", "reflog delete", "reflog drop"), "deletes the records by which lost commits are found"},
		{fetches && (c.Has("force", "update-head-ok") || slices.ContainsFunc(c.refspecs(), forces)), "can overwrite local branches or tags"},
		{fetches && c.Has("prune-tags"), "deletes local tags that the remote does not have"},
		{fetches && c.Has("prune") && slices.ContainsFunc(c.refspecs(), hasDestination), "deletes local refs that the remote does not have"},
	}
}

func (c Command) toRemotes() []hazard {
	pushes := c.is("push")
	return []hazard{
		{pushes && (c.Has("force", "force-with-lease") || slices.ContainsFunc(c.refspecs(), forces)), "can overwrite commits on the remote"},
		{pushes && (c.Has("delete", "prune") || slices.ContainsFunc(c.refspecs(), deletes)), "deletes refs on the remote"},
		{pushes && c.Has("mirror"), "overwrites and deletes refs on the remote to match this repository"},
		{c.is("remote remove", "remote rm"), "removes a remote and its tracking branches"},
		{c.is("remote set-url"), "changes where fetches or pushes go"},
		{c.is("remote add") && c.Has("mirror"), "adds a mirror, with which a plain fetch or push overwrites refs"},
		{slices.ContainsFunc(c.repositories(), isAddress), notARemote},
	}
}

const notARemote = "goes to a URL or path, not to a configured remote"

func forces(refspec string) bool         { return strings.HasPrefix(refspec, "+") }
func hasDestination(refspec string) bool { return strings.Contains(refspec, ":") }

// deletes is false for a bare colon, which pushes the matching branches.
func deletes(refspec string) bool { return len(refspec) > 1 && refspec[0] == ':' }

func isAddress(repository string) bool {
	return strings.ContainsAny(repository, `:/\`) || strings.IndexAny(repository, ".~") == 0 ||
		strings.HasSuffix(repository, ".git") || strings.HasSuffix(repository, ".bundle")
}
