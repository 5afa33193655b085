package source

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/gitexec"
)

// fetchGit reads one commit out of a bare repository. Nothing is checked out, so no hook, filter or submodule takes part.
func fetchGit(ctx context.Context, t target, options Options) (*Package, error) {
	dir, err := os.MkdirTemp("", "dshkit-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go watchSize(ctx, dir, stop)
	repo := gitexec.At(dir, options.Vars)
	if _, err := repo.Output(ctx, gitexec.Call{Args: []string{"init", "--quiet", "--bare", "--template="}}); err != nil {
		return nil, err
	}
	repo = repo.WithGitDir(dir)
	var committed *fileSet
	commit, err := fetchCommit(ctx, repo, t)
	if err == nil {
		committed, err = readCommit(ctx, repo, commit+":"+t.subdir)
	}
	if err = cmp.Or(context.Cause(ctx), err); core.HasCode(err, core.GitFailed) {
		said, _, _ := strings.Cut(strings.ReplaceAll(err.Error(), t.location, Redact(t.location)), "\n\n")
		return nil, core.Errorf(core.GitFailed, "%s", strings.Join(strings.Fields(said), " ")).WithHint("check the address and the ref with `git ls-remote %s`", Redact(t.location))
	} else if err != nil {
		return nil, err
	}
	files, err := packed(committed)
	if err != nil {
		return nil, err
	}
	return &Package{Kind: KindGit, Files: files, Committed: committed, Present: committed}, nil
}

// watchSize stops a fetch that would fill the disk, for which git has no limit of its own.
func watchSize(ctx context.Context, dir string, stop context.CancelCauseFunc) {
	for glance := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-glance {
		var size int64
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error { // files come and go meanwhile
			if info != nil {
				size += info.Size()
			}
			return nil
		})
		if size > maxFetched {
			stop(core.Errorf(core.TooLarge, "git fetched more than %d MiB", maxFetched>>20).WithHint("clone the repository yourself, and name the plugin's folder"))
		}
	}
}

// fetchCommit returns a name for the commit in repo.
func fetchCommit(ctx context.Context, repo *gitexec.Repo, t target) (commit string, err error) {
	ref := cmp.Or(t.wanted, "HEAD")
	if t.tagRange != "" {
		if ref, err = highestTag(ctx, repo, t); err != nil {
			return "", err
		}
	}
	_, err = repo.Read(ctx, "fetch", "--quiet", "--no-recurse-submodules", "--no-tags", "--depth=1", "--", t.location, ref)
	if err == nil || strings.Trim(ref, "0123456789abcdef") != "" {
		return "FETCH_HEAD", err
	}
	// A server does not know a shortened id, so the history has to be searched here.
	_, err = repo.Read(ctx, "fetch", "--quiet", "--no-recurse-submodules", "--tags", "--", t.location, "refs/heads/*:refs/remotes/origin/*")
	return ref, err
}

func highestTag(ctx context.Context, repo *gitexec.Repo, t target) (string, error) {
	out, err := repo.Read(ctx, "ls-remote", "--tags", "--refs", "--", t.location)
	if err != nil {
		return "", err
	}
	var tags []string
	for line := range strings.Lines(string(out)) {
		_, tag, _ := strings.Cut(strings.TrimSpace(line), "refs/tags/")
		tags = append(tags, tag)
	}
	if tag := highest(tags, t.tagRange); tag != "" {
		return "refs/tags/" + tag, nil
	}
	return "", core.Errorf(core.GitFailed, "the repository has no tag that matches %q", t.tagRange)
}

func readCommit(ctx context.Context, repo *gitexec.Repo, tree string) (*fileSet, error) {
	out, err := repo.Read(ctx, "ls-tree", "-r", "-z", "--long", "--full-tree", tree)
	if err != nil {
		return nil, err
	}
	var names, ids []string
	total := 0
	for _, record := range gitexec.Records(out) {
		about, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(about) // mode, type, id, size
		if !fs.ValidPath(name) {
			return nil, refused(name, "is not a path inside its folder")
		}
		if !strings.HasPrefix(fields[0], "100") { // a link or a submodule
			continue
		}
		size, _ := strconv.Atoi(fields[3])
		if total += size; total > maxBytes || len(names) == maxEntries {
			return nil, tooLarge()
		}
		names, ids = append(names, name), append(ids, fields[2])
	}
	blobs, err := repo.Blobs(ctx, ids, maxBytes, maxBytes)
	if err != nil {
		return nil, err
	}
	files := newFileSet()
	for i, name := range names {
		if err := files.addData(name, blobs[ids[i]]); err != nil {
			return nil, err
		}
	}
	return files, nil
}
