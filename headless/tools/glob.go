package tools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"dshkit/core/agent"
)

const maxShownFiles = 100

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (b *Box) glob(ctx context.Context, args globArgs) (agent.Output, error) {
	pattern, err := parseGlob(args.Pattern)
	if err != nil {
		return agent.Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	root, pattern := b.narrow(args.Path, pattern)
	files, err := b.list(ctx, root, func(_, name string) bool { return pattern.matches(name) })
	if err != nil || ctx.Err() != nil {
		return agent.Output{}, searchFailure(ctx, root, err)
	}
	if len(files) == 0 {
		return agent.Output{Text: "No files found"}, nil
	}
	for i, file := range files {
		files[i] = b.nameFound(root, file)
	}
	text := strings.Join(files[:min(len(files), maxShownFiles)], "\n")
	if len(files) > maxShownFiles {
		text += fmt.Sprintf("\n\n(Showing the first %d of %d files; narrow the pattern for the rest.)\n%s",
			maxShownFiles, len(files), b.spill("glob", strings.Join(files, "\n")+"\n", false))
	}
	return agent.Output{Text: text}, nil
}

// narrow moves the folders with which a pattern opens into the path to search.
// That walks less, and lets a pattern be absolute or name an ignored folder.
func (b *Box) narrow(path string, pattern glob) (place, glob) {
	folder, rest := doublestar.SplitPattern(string(pattern))
	if folder != "." {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(path, folder)
		}
		root := b.locate(folder)
		if info, err := os.Stat(root.real); err == nil && info.IsDir() {
			return root, glob("./" + rest)
		}
	}
	return b.locate(path), pattern
}
