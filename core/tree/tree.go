// Package tree says which files make up a workspace. It applies git's ignore
// rules by reading the repository's files, so the answer needs no git binary
// and starts no program.
package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
)

// Tree is a workspace under its ignore rules. It keeps the rules that it has
// read, so open a new one for each operation. It is safe for concurrent use.
type Tree struct {
	dir  string
	vars core.Vars

	mu      sync.Mutex
	folders map[string]*folder // by workspace-relative path
}

// Open returns the tree at dir. Nothing is read until it is asked a question.
func Open(dir string, vars core.Vars) *Tree {
	return &Tree{dir: dir, vars: vars, folders: map[string]*folder{}}
}

// Ignored reports whether the slash-separated, workspace-relative path is
// ignored. A tracked file never is, nor a folder that holds one. Whatever
// belongs to a version control system always is.
func (t *Tree) Ignored(rel string, isDir bool) bool {
	if rel = path.Clean(rel); rel == "." || !filepath.IsLocal(rel) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	parent, name := split(rel)
	return t.folder(parent).ignores(name, isDir)
}

func (t *Tree) folder(rel string) *folder {
	found := t.folders[rel]
	if found != nil {
		return found
	}
	if rel == "." {
		found = workspaceFolder(Resolve(t.dir), t.vars)
	} else {
		parent, name := split(rel)
		found = t.folder(parent).enter(name, t.vars)
	}
	t.folders[rel] = found
	return found
}

func split(rel string) (parent, name string) {
	slash := strings.LastIndexByte(rel, '/')
	if slash < 0 {
		return ".", rel
	}
	return rel[:slash], rel[slash+1:]
}

// Files lists the unignored files and links at or below sub, sorted, as
// slash-separated paths relative to the workspace. If sub is itself ignored it
// was named on purpose, and all that is in it is listed. Links below sub are
// not followed, and folders below it that cannot be read are passed over.
func (t *Tree) Files(ctx context.Context, sub string) ([]string, error) {
	sub = path.Clean(filepath.ToSlash(sub))
	if !filepath.IsLocal(sub) {
		return nil, core.Errorf(core.Usage, "%s is not inside %s", sub, t.dir)
	}
	if slices.ContainsFunc(strings.Split(sub, "/"), IsVCS) {
		return nil, nil
	}
	info, err := os.Stat(filepath.Join(t.dir, sub))
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return listed(nil, sub, info.Mode()), nil
	}
	files, err := t.collect(ctx, nil, sub, t.Ignored(sub, true))
	if err != nil {
		return nil, err
	}
	slices.Sort(files)
	return files, nil
}

func (t *Tree) collect(ctx context.Context, files []string, dir string, all bool) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(t.dir, dir))
	if err = errors.Join(ctx.Err(), err); err != nil {
		return files, err
	}
	for _, entry := range entries {
		rel := path.Join(dir, entry.Name())
		switch {
		case IsVCS(entry.Name()), !all && t.Ignored(rel, entry.IsDir()):
		case entry.IsDir():
			files, _ = t.collect(ctx, files, rel, all)
		default:
			files = listed(files, rel, entry.Type())
		}
	}
	return files, ctx.Err()
}

func listed(files []string, rel string, mode fs.FileMode) []string {
	if mode.IsRegular() || mode&fs.ModeSymlink != 0 {
		return append(files, rel)
	}
	return files
}

// IsVCS reports whether name is where a version control system keeps its state.
func IsVCS(name string) bool {
	switch name {
	case ".git", ".hg", ".svn", ".bzr", ".jj", ".sl":
		return true
	}
	return false
}

const byteOrderMark = "\ufeff"

// Resolve makes name absolute and follows the links in as much of it as exists.
func Resolve(name string) string {
	if abs, err := filepath.Abs(name); err == nil {
		name = abs
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(Resolve(parent), filepath.Base(name))
	}
	return name
}
