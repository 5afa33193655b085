package rewind

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// keepObjects packs what the earlier state needs and the execution let go of, which `git gc` would drop.
func (p *Point) keepObjects(ctx context.Context) error {
	r, git := &p.record, on(p.repo)
	moved := r.movedRefs()
	names := r.Before.objectsOf(moved)
	for _, stash := range without(r.Before.Stashes, r.After.Stashes) {
		names = append(names, stash.Commit)
	}
	if len(differing(r.Before.Operation, r.After.Operation)) > 0 {
		mentioned, err := git.resolve(ctx, idsIn(strings.Join(slices.Collect(maps.Values(r.Before.Operation)), "\n")))
		if err != nil {
			return err
		}
		names = append(names, mentioned...)
	}
	r.Roots = sortedSet(names)
	if !r.SameIndex {
		staged, err := p.stagedBlobs(ctx)
		if err != nil {
			return err
		}
		names = append(names, staged...)
	}
	if len(names) == 0 {
		return nil
	}
	// Other refs may go later. While these stay, the undo is possible.
	for _, id := range r.After.objectsOf(append(moved, head, r.After.branch())) {
		names = append(names, "^"+id)
	}
	return p.withSideStore(func(side plumbing, _ string) error {
		_, err := side.feed(ctx, terminated(names, "\n"), "-c", "pack.writeReverseIndex=false", "pack-objects",
			"--revs", "--quiet", "--non-empty", "--window=0", "--missing=allow-any", p.path(packPrefix))
		for _, file := range filesIn(p.dir, packPrefix+"-") {
			err = errors.Join(err, os.Chmod(file, core.PrivateFile))
		}
		return err
	})
}

// idsIn finds what may be the ids of commits, whole or shortened as in a list of things to do.
func idsIn(text string) []string {
	return sortedSet(regexp.MustCompile(`\b[0-9a-f]{4,64}\b`).FindAllString(text, -1))
}

// stagedBlobs lists what the earlier index holds and HEAD now does not.
func (p *Point) stagedBlobs(ctx context.Context) (ids []string, err error) {
	git := onIndex(p.repo, p.path(indexBefore))
	tree, err := git.treeOf(ctx, p.record.After.commit())
	if err != nil {
		return nil, err
	}
	fields, err := git.list(ctx, "diff-index", "--cached", "-z", "--raw", "--no-abbrev", "--ignore-submodules", "--diff-filter=d", tree, "--")
	var unmerged []string
	for pair := range slices.Chunk(fields, 2) {
		if info := strings.Fields(pair[0]); info[4] == "U" {
			unmerged = append(unmerged, pair[1])
		} else if info[1] != gitlink {
			ids = append(ids, info[3])
		}
	}
	if err != nil || len(unmerged) == 0 {
		return ids, err
	}
	index, err := readEntries(ctx, p.repo, p.path(indexBefore))
	return append(ids, index.blobs(unmerged)...), err
}

// withSideStore runs work on an object store in the annex that borrows the repository's.
func (p *Point) withSideStore(work func(side plumbing, packDir string) error) error {
	dir := p.path("side")
	defer os.RemoveAll(dir)
	err := errors.Join(
		os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "info"), core.PrivateDir), os.Mkdir(filepath.Join(dir, "pack"), core.PrivateDir),
		os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte(filepath.Join(p.repo.CommonDir, "objects")+"\n"), core.PrivateFile),
	)
	if err != nil {
		return err
	}
	return work(on(p.repo, "GIT_OBJECT_DIRECTORY="+dir), filepath.Join(dir, "pack"))
}

// checkObjects makes sure that the repository and the saved pack together hold all of some objects.
func (p *Point) checkObjects(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return p.withSideStore(func(side plumbing, packDir string) error {
		if err := p.copyPacks(packDir); err != nil {
			return err
		}
		_, err := side.feed(ctx, terminated(ids, "\n"), "rev-list", "--quiet", "--objects", "--missing=allow-promisor", "--stdin", "--not", "--all")
		if core.HasCode(err, core.GitFailed) {
			return core.Errorf(core.Stale, "history that the undo builds on has since been deleted and collected: %v", err).
				WithHint("nothing was changed; undo later executions first, or fetch that history again")
		}
		return err
	})
}

// copyPacks writes each pack before its index, which is what makes git see it.
func (p *Point) copyPacks(to string) error {
	for _, file := range slices.Backward(filesIn(p.dir, packPrefix+"-")) {
		target := filepath.Join(to, "pack"+strings.TrimPrefix(filepath.Base(file), packPrefix))
		if _, err := os.Stat(target); err == nil {
			continue
		}
		if err := errors.Join(os.MkdirAll(to, os.ModePerm), gitexec.CopyFile(file, target, 0o444)); err != nil {
			return err
		}
		_ = os.Chtimes(target, time.Time{}, time.Now()) // or a `git gc` under way would take its objects for long unused
	}
	return nil
}
