package cassette

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"dshkit/core"
	"dshkit/core/tree"
)

// Find lists the cassettes at the absolute paths: each file that is named, and the
// unignored .jsonl cassettes in each folder and under each glob. Every path must give one.
func Find(ctx context.Context, paths []string, vars core.Vars) ([]string, error) {
	var found []string
	for _, path := range paths {
		named, err := cassettesAt(ctx, filepath.Clean(path), vars)
		if err != nil {
			return nil, err
		}
		if len(named) == 0 {
			return nil, core.Errorf(core.NotFound, "there are no cassettes in %s", path).WithHint("record one with `dshkit run TASK --record NAME.jsonl`")
		}
		found = append(found, named...)
	}
	slices.SortFunc(found, func(a, b string) int { return strings.Compare(filepath.ToSlash(a), filepath.ToSlash(b)) })
	return slices.Compact(found), nil
}

func cassettesAt(ctx context.Context, path string, vars core.Vars) ([]string, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return []string{path}, nil
	}
	// What exists is no pattern, whatever brackets its name has.
	folder := path
	for !isFolder(folder) && filepath.Dir(folder) != folder {
		folder = filepath.Dir(folder)
	}
	glob := strings.TrimPrefix(filepath.ToSlash(path[len(folder):]), "/")
	switch first, _, _ := strings.Cut(glob, "/"); {
	case glob == "":
		glob = "**"
	case !strings.ContainsAny(first, "*?[{"):
		return nil, core.Errorf(core.NotFound, "there is no cassette or folder at %s", path)
	case !doublestar.ValidatePattern(glob):
		return nil, core.Errorf(core.Usage, "%s is neither a file nor a glob", path).WithHint("close each [ and {")
	}
	return cassettesIn(ctx, folder, glob, vars)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// cassettesIn lists the cassettes that match glob, or lie in a folder that does.
func cassettesIn(ctx context.Context, folder, glob string, vars core.Vars) ([]string, error) {
	names, err := tree.Open(folder, vars).Files(ctx, ".")
	var found []string
	for _, name := range names {
		matches := doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**/*", name)
		if path := filepath.Join(folder, name); matches && isCassette(path) {
			found = append(found, path)
		}
	}
	return found, err
}

// isCassette errs towards yes, so that a damaged or unreadable cassette fails its suite instead of leaving it.
func isCassette(path string) bool {
	if !strings.HasSuffix(path, ".jsonl") {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular() && startsAsCassette(path)
}

func startsAsCassette(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, tree.CassetteHead))
	return tree.OpensCassette(head)
}
