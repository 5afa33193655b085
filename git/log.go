package git

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// Commit is a commit without its files. Its message holds no credential.
type Commit struct {
	ID        string    `json:"id"`
	Parents   []string  `json:"parents"` // none at the edge of a shallow clone
	Refs      []string  `json:"refs"`    // such as "HEAD -> main" and "tag: v1"
	Author    Signature `json:"author"`
	Committer Signature `json:"committer"`
	Subject   string    `json:"subject"`
	Message   string    `json:"message"` // whole, with the subject

	links []string // the nearest ancestors that the same log would list
}

// Signature says who and when.
type Signature struct {
	Name  string `json:"name"`
	Email string `json:"email"`
	Time  string `json:"time"` // RFC 3339, in that person's zone
}

// LogQuery chooses commits.
type LogQuery struct {
	Revision string   // a revision or a range; empty for HEAD
	All      bool     // every branch and tag as well
	Paths    []string // pathspecs, from the folder that was opened
	Limit    int
}

// History is the newest part of a log. No commit in it comes after a parent.
type History struct {
	Commits []Commit `json:"commits"`
	More    bool     `json:"more"` // the limit left some out
}

// Log lists commits. It is empty before the first one.
func Log(ctx context.Context, repo *gitexec.Repo, query LogQuery) (History, error) {
	args := []string{"--max-count=" + strconv.Itoa(min(query.Limit, 1<<30)+1), "--parents"}
	if query.All {
		args = append(args, "--branches", "--remotes", "--tags")
	}
	if query.Revision == "" {
		args = append(args, "--ignore-missing")
	}
	args = slices.Concat(args, []string{"--end-of-options", cmp.Or(query.Revision, "HEAD"), "--"}, query.Paths)
	commits, err := listCommits(ctx, repo, nil, args...)
	if err != nil {
		return History{}, revisionError(err, query.Revision)
	}
	history := History{Commits: childrenFirst(commits[:min(len(commits), query.Limit)]), More: len(commits) > query.Limit}
	if len(query.Paths) > 0 && len(history.Commits) > 0 {
		err = restoreParents(ctx, repo, history.Commits)
	}
	return history, err
}

func listCommits(ctx context.Context, repo *gitexec.Repo, stdin []byte, args ...string) ([]Commit, error) {
	fields := []string{"%H", "%P", "%D", "%aN", "%aE", "%aI", "%cN", "%cE", "%cI", "%s", "%B"}
	args = append([]string{"rev-list", "--encoding=UTF-8", "--format=%x00" + strings.Join(fields, "%x00") + "%x00"}, args...)
	out, err := repo.Output(ctx, gitexec.Call{Args: args, Dir: repo.Prefix, Stdin: stdin, Inert: true})
	if err != nil {
		return nil, err
	}
	var commits []Commit
	// Before each commit's fields stands a header of git's own.
	for f := strings.Split(string(out), "\x00"); len(f) > len(fields); f = f[len(fields)+1:] {
		parents := strings.Fields(f[2])
		commits = append(commits, Commit{
			ID: f[1], Parents: parents, links: parents, Refs: refNames(f[3]),
			Author: Signature{f[4], f[5], f[6]}, Committer: Signature{f[7], f[8], f[9]},
			Subject: repo.Redact(f[10]), Message: repo.Redact(strings.TrimRight(f[11], "\r\n")),
		})
	}
	return commits, nil
}

func refNames(decoration string) []string {
	return slices.DeleteFunc(strings.Split(decoration, ", "), func(name string) bool {
		return name == "" || name == "grafted" || name == "replaced"
	})
}

// restoreParents is for a log of paths, where git gives as parents the nearest ancestors that touch them.
func restoreParents(ctx context.Context, repo *gitexec.Repo, commits []Commit) error {
	var ids []byte
	for _, commit := range commits {
		ids = append(ids, commit.ID+"\n"...)
	}
	whole, err := listCommits(ctx, repo, ids, "--no-walk=unsorted", "--stdin")
	for i, commit := range whole {
		commits[i].Parents = commit.Parents
	}
	return err
}

// childrenFirst mends the order by date where clocks disagreed or stood still.
// Git's --topo-order would read the whole history to do so.
func childrenFirst(commits []Commit) []Commit {
	children := map[string][]Commit{}
	for _, commit := range commits {
		for _, parent := range commit.links {
			children[parent] = append(children[parent], commit)
		}
	}
	var sorted []Commit
	placed := map[string]bool{}
	var place func([]Commit)
	place = func(some []Commit) {
		for _, commit := range some {
			if !placed[commit.ID] {
				placed[commit.ID] = true
				place(children[commit.ID])
				sorted = append(sorted, commit)
			}
		}
	}
	place(commits)
	return sorted
}

// revisionError tells a revision that names nothing from a failure of git's.
func revisionError(err error, revision string) error {
	signs := []string{"bad revision", "bad object " + revision, "Invalid revision range", "Invalid symmetric difference", "Needed a single revision"}
	if revision != "" && slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(err.Error(), sign) }) {
		return noCommit(revision)
	}
	return err
}

func noCommit(revision string) error {
	return core.Errorf(core.NotFound, "%q names no commit in this repository", revision).WithHint("`dshkit git refs` lists branches and tags")
}
