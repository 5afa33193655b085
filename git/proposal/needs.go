package proposal

import (
	"slices"
	"strconv"
	"strings"

	"dshkit/git/policy"
)

// needs says what the effect of a step depends on, besides configuration and hooks.
type needs struct {
	head      bool     // the current branch, its commit, and any operation under way
	revisions []string // words that may name a commit
	refs      []string // whole folders of refs
	stashes   bool     // the whole list
	inputs    []string // files that options name
	landing   string   // a commit whose files replace untracked ones

	// These are narrowed to paths, if there are any.
	staged, modified, untracked, ignored bool
	paths                                []string
}

func needsOf(step policy.Verdict) needs {
	var n needs
	operands := step.AllOperands()
	switch step.Subcommand {
	case "add":
		n = needs{paths: operands, modified: true, untracked: !step.Has("update"), ignored: step.Has("force")}
	case "rm", "mv":
		n = needs{paths: operands, staged: true, modified: true, untracked: step.Subcommand == "mv"}
	case "clean":
		n = needs{paths: operands, untracked: !step.Has("X"), ignored: step.Has("x", "X")}
	case "commit":
		n = needs{head: true, staged: true, modified: step.Has("all", "pathspec-from-file") || len(operands) > 0}
		if !step.Has("include") {
			n.paths = operands
		}
	case "restore":
		n = needs{head: step.Has("staged"), paths: operands, staged: true, modified: step.Risk == policy.High}
	case "reset", "checkout", "switch":
		n = needsOfMove(step)
	case "merge", "rebase", "cherry-pick", "revert", "pull":
		n = needsOfMerge(step)
	case "stash":
		n = needsOfStash(step)
	case "push":
		n = needsOfPush(step)
	case "branch", "tag", "reflog":
		n = needs{revisions: operands, head: len(operands) < 2 && !step.Has("delete", "D")}
		if step.Has("delete-merged") || step.Verb == "expire" {
			n.refs = []string{"refs"}
		}
	case "fetch":
		if step.Risk == policy.High {
			n.refs = []string{"refs/heads", "refs/tags"}
		}
	case "hash-object":
		n.inputs = operands
	}
	return n.withOptions(step.Options)
}

func (n needs) withOptions(options []policy.Option) needs {
	for _, option := range options {
		switch option.Name {
		case "onto", "source", "reuse-message", "fixup", "squash":
			n.revisions = append(n.revisions, option.Value)
		case "file", "pathspec-from-file":
			n.inputs = append(n.inputs, option.Value)
		case "create", "force-create", "b", "B":
			n.revisions = append(n.revisions, "refs/heads/"+option.Value)
		case "update-refs":
			n.refs = append(n.refs, "refs/heads")
		}
	}
	return n
}

// needsOfMove leaves out the changes that a plain switch carries along, or refuses to overwrite.
func needsOfMove(step policy.Verdict) needs {
	n := needs{head: true, revisions: step.Operands, staged: step.Subcommand == "reset", paths: step.AfterDash}
	switch {
	case step.Has("hard", "merge", "keep", "force", "discard-changes") && len(step.AfterDash) == 0:
		n.staged, n.modified = true, true
		if len(step.Operands) > 0 {
			n.landing = step.Operands[0]
		}
	case step.Subcommand == "checkout" && step.Risk == policy.High && !step.Has("B"):
		n.staged, n.modified, n.paths = true, true, step.AllOperands()
	}
	return n
}

func needsOfMerge(step policy.Verdict) needs {
	discards := step.Has("abort", "skip")
	n := needs{head: true, staged: discards || step.Has("continue"), modified: discards}
	if step.Subcommand != "pull" && !n.staged {
		if n.revisions = step.AllOperands(); len(n.revisions) == 0 {
			n.revisions = []string{"@{upstream}"}
		}
	}
	return n
}

func needsOfStash(step policy.Verdict) needs {
	operands := step.AllOperands()
	switch step.Verb {
	case "clear":
		return needs{stashes: true}
	case "push", "save":
		n := needs{head: true, staged: true, modified: true, untracked: step.Has("include-untracked", "all"), ignored: step.Has("all")}
		if step.Verb == "push" {
			n.paths = operands
		}
		return n
	}
	n := needs{head: step.Verb != "drop", revisions: []string{"stash@{0}"}}
	if step.Verb == "branch" && len(operands) > 0 {
		operands = operands[1:]
	}
	if len(operands) > 0 {
		if _, err := strconv.Atoi(operands[0]); err == nil {
			operands = []string{"stash@{" + operands[0] + "}"}
		}
		n.revisions = operands
	}
	return n
}

func needsOfPush(step policy.Verdict) needs {
	operands := step.AllOperands()
	refspecs := operands[min(1, len(operands)):]
	n := needs{head: len(refspecs) == 0 || slices.Contains(refspecs, "HEAD"), revisions: refspecs}
	patterns := slices.ContainsFunc(refspecs, func(refspec string) bool { return strings.Contains(refspec, "*") })
	matching := slices.Contains(refspecs, ":") || slices.Contains(refspecs, "+:")
	if step.Has("all", "branches", "mirror", "prune") || patterns || matching {
		n.refs = append(n.refs, "refs/heads")
	}
	if step.Has("tags", "follow-tags", "mirror") || patterns {
		n.refs = append(n.refs, "refs/tags")
	}
	if step.Risk < policy.High {
		return n
	}
	// What is overwritten, as last fetched. A fetch since then would also renew a lease unseen.
	if n.head {
		n.revisions = append(n.revisions, "@{push}", "@{upstream}")
	}
	for _, refspec := range refspecs {
		destination := strings.TrimPrefix(refspec[strings.LastIndexByte(refspec, ':')+1:], "+")
		n.revisions = append(n.revisions, "refs/remotes/"+operands[0]+"/"+strings.TrimPrefix(destination, "refs/heads/"))
	}
	if len(n.refs) > 0 {
		n.refs = append(n.refs, "refs/remotes")
	}
	return n
}

// revisionsIn takes apart a range or a refspec.
func revisionsIn(word string) []string {
	if word == "-" {
		return []string{"@{-1}"}
	}
	if strings.HasPrefix(word, ":/") { // a search for a message
		return []string{word}
	}
	return strings.FieldsFunc(strings.NewReplacer("...", ":", "..", ":").Replace(strings.TrimLeft(word, "+^")), func(r rune) bool { return r == ':' })
}
