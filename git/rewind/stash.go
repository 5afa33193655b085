package rewind

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dshkit/core/gitexec"
)

// Stash is an entry of the stash list.
type Stash struct {
	Commit  string `json:"commit"`
	Message string `json:"message"`

	Name, Email, Date string `json:"-"` // of its line in the reflog
}

// StashMoves is what happens to the stash list.
type StashMoves struct {
	Added   []Stash `json:"added"`
	Dropped []Stash `json:"dropped"`
}

func stashMoves(from, to []Stash) StashMoves {
	return StashMoves{Added: without(to, from), Dropped: without(from, to)}
}

func without(all, some []Stash) []Stash {
	return slices.DeleteFunc(append([]Stash{}, all...), func(s Stash) bool { return slices.Contains(some, s) })
}

func readStashes(ctx context.Context, repo *gitexec.Repo) (stashes []Stash, err error) {
	out, err := on(repo).run(ctx, "log", "--walk-reflogs", "--date=raw", "--format=%H%x00%gs%x00%gn%x00%ge%x00%gd", stashRef, "--")
	for line := range strings.SplitSeq(out, "\n") {
		if fields := strings.Split(line, "\x00"); len(fields) == 5 {
			_, date, _ := strings.Cut(strings.TrimSuffix(fields[4], "}"), "{")
			stashes = append(stashes, Stash{fields[0], fields[1], fields[2], fields[3], date})
		}
	}
	slices.Reverse(stashes)
	return stashes, err
}

// stashesUndone is the list from before, less what was dropped since, below what was added since.
// It gives the same for a list that writeStashes left half done.
func stashesUndone(before, after, now []Stash) []Stash {
	want := without(before, without(after, now))
	for _, stash := range without(now, after) {
		if !slices.Contains(want, stash) {
			want = append(want, stash)
		}
	}
	return want
}

// writeStashes adds before it drops, so that no entry is ever missing from the list.
func writeStashes(ctx context.Context, repo *gitexec.Repo, now, want []Stash) error {
	var surplus []int
	kept := 0
	for i, stash := range now {
		if kept < len(want) && stash == want[kept] {
			kept++
		} else {
			surplus = append(surplus, i)
		}
	}
	if len(now) == 0 || len(want) == 0 { // the ref can outlive its entries
		if _, err := on(repo).run(ctx, "update-ref", "-d", stashRef); err != nil || len(want) == 0 {
			return err
		}
	}
	for _, s := range want[kept:] {
		author := on(repo, "GIT_COMMITTER_NAME="+s.Name, "GIT_COMMITTER_EMAIL="+s.Email, "GIT_COMMITTER_DATE=@"+s.Date)
		if _, err := author.run(ctx, "update-ref", "--create-reflog", "-m", cmp.Or(s.Message, " "), stashRef, s.Commit); err != nil {
			return err
		}
	}
	if len(surplus) == 0 {
		return nil
	}
	args := []string{"reflog", "delete", "--updateref", "--rewrite"}
	for _, i := range surplus {
		args = append(args, fmt.Sprintf("%s@{%d}", stashRef, len(now)+len(want)-kept-1-i))
	}
	_, err := on(repo).run(ctx, args...)
	return err
}
