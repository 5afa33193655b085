package tools

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"dshkit/core/tree"
)

const searchTimeout = 30 * time.Second

// list returns, sorted, the files that a search from root covers and that keep
// accepts. keep is given a file's real path and its name below root.
func (b *Box) list(ctx context.Context, root place, keep func(file, name string) bool) ([]string, error) {
	info, err := os.Stat(root.real)
	if err != nil {
		return nil, err
	}
	base, names := filepath.Dir(root.real), []string{filepath.Base(root.real)}
	sub, inside := below(b.realDir(), root.real)
	switch {
	case info.IsDir() && inside:
		base = b.realDir()
		names, err = b.tree.Files(ctx, sub)
	case info.IsDir():
		base = root.real
		names, err = tree.Open(base, b.cfg.Vars).Files(ctx, ".")
	case !info.Mode().IsRegular():
		err = fail(notRegularFile, "not a regular file")
	}
	hidden := b.hidden()
	var files []string
	for _, name := range names {
		file := filepath.Join(base, name)
		if info.IsDir() {
			name, _ = below(root.real, file)
		}
		if keep(file, name) && !slices.ContainsFunc(hidden, func(dir string) bool { return contains(dir, file) }) &&
			b.cfg.Sandbox.CheckRead(file) == nil && !isCassette(file) {
			files = append(files, file)
		}
	}
	return files, err
}

func isCassette(path string) bool {
	if filepath.Ext(path) != ".jsonl" { // no other file needs opening
		return false
	}
	file, _, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, tree.CassetteHead)
	n, _ := file.Read(head)
	return tree.IsCassette(path, head[:n])
}

// hidden lists the real paths of dshkit's own files and folders.
func (b *Box) hidden() []string {
	var paths []string
	for _, path := range append(slices.Clip(b.cfg.Hidden), b.cfg.Home) {
		// A private copy of the workspace may lie in the home.
		if resolved := tree.Resolve(path); path != "" && !contains(resolved, b.realDir()) {
			paths = append(paths, resolved)
		}
	}
	return paths
}

func searchFailure(ctx context.Context, root place, err error) error {
	if ctx.Err() != nil {
		return fail(searchAborted, "the search took over %v; give a narrower path", searchTimeout)
	}
	return fail(searchFailed, "%v", cannot("search", root.name, err))
}

// glob is a pattern for file names. The empty one matches everything.
type glob string

func parseGlob(pattern string) (glob, error) {
	if strings.HasPrefix(pattern, "!") {
		return "", fail(invalidPattern, "a glob cannot be negated; name the files that you want")
	}
	if !doublestar.ValidatePattern(pattern) {
		return "", fail(invalidPattern, "%q is not a valid glob: a bracket or a brace is not closed", pattern)
	}
	return glob(pattern), nil
}

// matches also takes the pattern literally, for names such as [id].tsx.
func (g glob) matches(name string) bool {
	pattern := string(g)
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	pattern = strings.TrimPrefix(pattern, "./")
	return g == "" || pattern == name || doublestar.MatchUnvalidated(pattern, name)
}

// MatchesGlob reports whether a slash-separated path matches pattern as it would for the glob tool.
func MatchesGlob(pattern, path string) bool { return glob(pattern).matches(path) }
