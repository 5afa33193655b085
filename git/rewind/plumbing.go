package rewind

import (
	"context"
	"os"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// plumbing runs git with no configured program, and perhaps on another index or object store.
type plumbing struct {
	repo *gitexec.Repo
	env  []string
}

func on(repo *gitexec.Repo, env ...string) plumbing { return plumbing{repo, env} }

func (g plumbing) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, "", args...)
}

func (g plumbing) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	out, err := g.repo.Output(ctx, gitexec.Call{Args: args, Stdin: []byte(stdin), Env: g.env, Inert: true})
	return string(out), err
}

// list returns output that is separated by NULs.
func (g plumbing) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	return gitexec.Records([]byte(out)), err
}

// resolve returns the ids of those names that stand for an object.
func (g plumbing) resolve(ctx context.Context, names []string) (ids []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := g.feed(ctx, terminated(names, "\n"), "cat-file", "--batch-check=%(objectname)")
	for line := range strings.Lines(out) {
		if !strings.Contains(line, " ") { // as in "NAME missing"
			ids = append(ids, strings.TrimSpace(line))
		}
	}
	return sortedSet(ids), err
}

// treeOf names a commit's files, which on an unborn branch are none.
func (g plumbing) treeOf(ctx context.Context, commit string) (string, error) {
	if commit != "" {
		return commit, nil
	}
	out, err := g.run(ctx, "hash-object", "-t", "tree", "--stdin")
	return strings.TrimSpace(out), err
}

func terminated(items []string, end string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, end) + end
}

// sortedSet is never nil.
func sortedSet(items []string) []string {
	set := append([]string{}, items...)
	slices.Sort(set)
	return slices.Compact(set)
}

// differing lists the keys whose values differ, or that only one map has.
func differing(a, b map[string]string) (keys []string) {
	shared := 0
	for key, x := range a {
		y, inB := b[key]
		if inB {
			shared++
		}
		if !inB || x != y {
			keys = append(keys, key)
		}
	}
	if shared < len(b) {
		for key := range b {
			if _, inA := a[key]; !inA {
				keys = append(keys, key)
			}
		}
	}
	return sortedSet(keys)
}

func sameAt(a, b map[string]string, key string) bool {
	x, inA := a[key]
	y, inB := b[key]
	return x == y && inA == inB
}

// filesIn lists the paths in a folder whose names have a prefix.
func filesIn(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed holds nothing of use
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, core.Resolve(dir, entry.Name()))
		}
	}
	return paths
}
