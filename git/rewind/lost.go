package rewind

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// keptObjects is what was committed at the start, and what is staged, committed or stashed at the end.
func keptObjects(ctx context.Context, repo *gitexec.Repo, before, after state) (map[string]bool, error) {
	git, tips := on(repo), after.objectsOf(differing(before.Refs, after.Refs))
	for _, stash := range without(after.Stashes, before.Stashes) {
		tips = append(tips, stash.Commit, stash.Commit+"^@") // its parents hold the staged and untracked files
	}
	tips = append(tips, strings.Fields(after.Operation["MERGE_AUTOSTASH"]+after.Operation["rebase-merge/autostash"])...)
	if commit := before.commit(); commit != "" {
		tips = append(tips, commit)
	}
	out, err := git.feed(ctx, terminated(tips, "\n"), "rev-list", "--objects", "--no-object-names", "--no-walk", "--indexed-objects", "--missing=allow-any", "--stdin")
	kept := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		kept[id] = true
	}
	return kept, err
}

func lostFiles(ctx context.Context, original *gitexec.Repo, files []change.File, kept map[string]bool) (lost []string, err error) {
	var regular []string
	for _, file := range files {
		if file.Folder || file.Status != change.Modified && file.Status != change.Deleted {
			continue
		}
		target, err := os.Readlink(filepath.Join(original.Root, file.Path))
		if err != nil {
			regular = append(regular, file.Path)
		} else if id, err := on(original).feed(ctx, target, "hash-object", "--stdin"); err != nil {
			return nil, err
		} else if !kept[strings.TrimSpace(id)] {
			lost = append(lost, file.Path)
		}
	}
	for paths := range slices.Chunk(regular, 200) {
		out, err := on(original).run(ctx, append([]string{"hash-object", "--"}, paths...)...)
		if err != nil {
			return nil, err
		}
		for i, id := range strings.Fields(out) {
			if !kept[id] {
				lost = append(lost, paths[i])
			}
		}
	}
	return sortedSet(lost), nil
}
