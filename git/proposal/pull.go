package proposal

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/gitexec"
	"dshkit/git/policy"
)

// A splitPull is a pull in two halves, so that what its commits would overwrite is known between them.
type splitPull struct {
	fetch []string
	merge []string // a pull of what fetch brought; nil if only the pull as written does all that it says

	tracking  string // the ref that the pull follows
	fetchHead []byte // as fetch left it
}

// split gives nil for any step but a pull.
func split(step policy.Verdict) *splitPull {
	if step.Subcommand != "pull" || step.Has("dry-run") {
		return nil
	}
	p := &splitPull{fetch: []string{"fetch", "--no-recurse-submodules"}, tracking: "@{upstream}"}
	merge, whole := []string{"pull", "--append"}, true
	for _, option := range step.Options {
		switch option.Name {
		case "quiet", "verbose":
			p.fetch, merge = append(p.fetch, option.String()), append(merge, option.String())
		case "prune", "no-prune", "force", "tags", "no-tags", "ipv4", "ipv6", "update-shallow", "depth", "shallow-since", "shallow-exclude", "server-option":
			p.fetch = append(p.fetch, option.String())
		case "refmap":
			p.fetch = append(p.fetch, "--refmap="+option.Value) // which may be empty
		case "all", "append", "no-append", "deepen", "unshallow", "negotiation-tip", "recurse-submodules", "set-upstream":
			whole = false
		default:
			merge = append(merge, option.String())
		}
	}
	p.fetch = append(p.fetch, "--")
	operands := step.AllOperands()
	for i, operand := range operands {
		if source, _, hasDestination := strings.Cut(operand, ":"); i > 0 && hasDestination {
			operand, whole = source, false // that is for the pull to write
		}
		p.fetch = append(p.fetch, operand)
	}
	if len(operands) > 1 {
		p.tracking = "refs/remotes/" + operands[0] + "/" + strings.TrimPrefix(strings.TrimLeft(operands[1], "+"), "refs/heads/")
	}
	if whole {
		// A pull always fetches. This one adds nothing, from this repository, to FETCH_HEAD.
		p.merge = slices.Concat(merge, []string{"--", ".", "refs/dshkit/none/*:refs/dshkit/none/*"})
	}
	return p
}

func readFetchHead(repo *gitexec.Repo) []byte {
	data, _ := os.ReadFile(filepath.Join(repo.GitDir, "FETCH_HEAD")) // without it, the pull runs as written
	return data
}

// secondHalf is the call that finishes the pull: without the remote if that gives the same result, else as written.
func (p *splitPull) secondHalf(ctx context.Context, repo *gitexec.Repo, step policy.Verdict) gitexec.Call {
	_, noSubmodules := os.Lstat(filepath.Join(repo.Root, ".gitmodules"))
	protocols := strings.Split(repo.Vars().Get("GIT_ALLOW_PROTOCOL"), ":")
	hasCommitToMerge := bytes.Contains(p.fetchHead, []byte("\t\t"))
	if p.merge == nil || noSubmodules == nil || !slices.Contains(protocols, "file") ||
		!hasCommitToMerge || p.wasRewritten(ctx, repo) || !bytes.Equal(p.fetchHead, readFetchHead(repo)) {
		return gitexec.Call{Args: step.Args}
	}
	return gitexec.Call{Args: p.merge, Env: []string{"GIT_REFLOG_ACTION=" + strings.Join(step.Args, " ")}}
}

// wasRewritten reports whether the remote has dropped commits that HEAD took from it.
// A rebase leaves those out only if the pull names the remote.
func (p *splitPull) wasRewritten(ctx context.Context, repo *gitexec.Repo) bool {
	fork, err := repo.Read(ctx, "merge-base", "--fork-point", p.tracking, "HEAD")
	if err != nil { // there is none
		return false
	}
	_, err = repo.Read(ctx, "merge-base", "--is-ancestor", strings.TrimSpace(string(fork)), "FETCH_HEAD")
	return err != nil
}
