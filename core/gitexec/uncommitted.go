package gitexec

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"dshkit/core"
)

// Uncommitted is the diff from HEAD to the files of the opened folder, untracked ones
// included. It leaves out the given absolute paths, and writes nothing to the repository.
func (r *Repo) Uncommitted(ctx context.Context, except []string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "dshkit-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	if err := CopyFile(filepath.Join(r.GitDir, "index"), index, core.PrivateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	git := func(args ...string) ([]byte, error) {
		return r.Output(ctx, Call{Args: args, Dir: r.Prefix, Inert: true, Env: []string{
			"GIT_INDEX_FILE=" + index, "GIT_OBJECT_DIRECTORY=" + scratch,
			"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strconv.Quote(filepath.Join(r.CommonDir, "objects")),
		}})
	}
	base, err := git("rev-parse", "--verify", "--quiet", "HEAD")
	if err != nil { // before the first commit
		if base, err = git("hash-object", "-t", "tree", "--stdin"); err != nil {
			return nil, err
		}
	}
	if _, err := git("-c", "core.splitIndex=false", "add", "--intent-to-add", "--ignore-removal", "--", "."); err != nil {
		return nil, err
	}
	// The options undo settings, so that the same change reads the same on every machine.
	diff := []string{
		"-c", "core.quotePath=false", "diff", "--relative", "--no-color", "--full-index", "--find-renames", "--unified=3",
		"--diff-algorithm=myers", "--src-prefix=a/", "--dst-prefix=b/", strings.TrimSpace(string(base)), "--", ".",
	}
	for _, path := range except {
		if name, inside := r.Relative(path); inside {
			diff = append(diff, ":(top,exclude,literal)"+name)
		}
	}
	return git(diff...)
}
