package cassette

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/tree"
)

// Find lists the cassettes at the absolute paths: each file that is named, and
// in each folder the unignored .jsonl files that are cassettes.
func Find(ctx context.Context, paths []string, vars core.Vars) ([]string, error) {
	var found []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, core.Errorf(core.NotFound, "there is no cassette or folder at %s", path)
		}
		if !info.IsDir() {
			found = append(found, path)
			continue
		}
		inFolder, err := cassettesIn(ctx, path, vars)
		if err != nil {
			return nil, err
		}
		if len(inFolder) == 0 {
			return nil, core.Errorf(core.NotFound, "there are no cassettes in %s", path).WithHint("record one with `dshkit run TASK --record NAME.jsonl`")
		}
		found = append(found, inFolder...)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func cassettesIn(ctx context.Context, folder string, vars core.Vars) ([]string, error) {
	names, err := tree.Open(folder, vars).Files(ctx, ".")
	var found []string
	for _, name := range names {
		if path := filepath.Join(folder, name); isCassette(path) {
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
	head, _ := io.ReadAll(io.LimitReader(file, 1024))
	const written = `{"kind":"cassette"`
	cutShort := len(head) > 0 && string(head) == written[:min(len(head), len(written))]
	return cutShort || opening().MatchString(core.DecodeText(head))
}

// opening is a header however a JSON tool has spaced and sorted it, also in a merge conflict.
var opening = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A\s*(?:<<<<<<<.*\n)?\{[^\n]*\s*"kind"\s*:\s*"cassette"`)
})
