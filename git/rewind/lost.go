package rewind

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/change"
	"dshkit/core/gitexec"
)

// keptObjects is what was committed at the start, also in the given submodules, and what is staged, committed or stashed at the end.
func keptObjects(ctx context.Context, repo *gitexec.Repo, before, after state, submodules []string) (map[string]bool, error) {
	git, tips := on(repo), after.objectsOf(differing(before.Refs, after.Refs))
	for _, stash := range without(after.Stashes, before.Stashes) {
		tips = append(tips, stash.Commit, stash.Commit+"^@") // its parents hold the staged and untracked files
	}
	tips = append(tips, strings.Fields(after.Operation["MERGE_AUTOSTASH"]+after.Operation["rebase-merge/autostash"])...)
	if commit := before.commit(); commit != "" {
		tips = append(tips, commit)
	}
	listing := []string{"rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=allow-any"}
	out, err := git.feed(ctx, terminated(tips, "\n"), slices.Concat(listing, []string{"--indexed-objects", "--stdin"})...)
	for _, dir := range submodules {
		inner, _ := git.run(ctx, slices.Concat([]string{"-C", dir}, listing, []string{head, "--"})...) // one with no commit keeps nothing
		out += inner
	}
	kept := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		kept[id] = true
	}
	return kept, err
}

// uncommittedAmong lists the files that lose their content, but for those that HEAD is known to have.
func (b baseline) uncommittedAmong(files []change.File) (names []string) {
	for _, file := range files {
		if !file.Folder && (file.Status == change.Modified || file.Status == change.Deleted) && !b.isCommitted(file.Path) {
			names = append(names, file.Path)
		}
	}
	return names
}

// submodulesAround gives the absolute paths of those, nested ones too, that hold some files. Git keeps the history of one that it removes.
func (b baseline) submodulesAround(root string, names []string) []string {
	var inside []string
	for _, name := range names {
		var folders []string
		for dir := path.Dir(name); dir != wholeCheckout; dir = path.Dir(dir) {
			if folders = append(folders, filepath.Join(root, dir)); strings.HasPrefix(b.index[dir], gitlink) {
				inside = append(inside, folders...)
			}
		}
	}
	return slices.DeleteFunc(sortedSet(inside), func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, ".git"))
		return err != nil
	})
}

func lostFiles(ctx context.Context, original *gitexec.Repo, names []string, kept map[string]bool) (lost []string, err error) {
	var regular []string
	for _, name := range names {
		target, err := os.Readlink(filepath.Join(original.Root, name))
		if err != nil {
			regular = append(regular, name)
		} else if id, err := on(original).feed(ctx, target, "hash-object", "--stdin"); err != nil {
			return nil, err
		} else if !kept[strings.TrimSpace(id)] {
			lost = append(lost, name)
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
