// Package tree says which files make up a workspace. It applies git's ignore
// rules by reading the repository's files, so the answer needs no git binary
// and starts no program.
package tree

import (
	"cmp"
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
	dir string

	mu      sync.Mutex
	source  source
	folders map[string]*folder // by workspace-relative path
}

// Open returns the tree at dir. Nothing is read until it is asked a question.
func Open(dir string, vars core.Vars) *Tree {
	return &Tree{dir: dir, source: source{vars: vars}, folders: map[string]*folder{}}
}

// Ignored reports whether the slash-separated, workspace-relative path is
// ignored. A tracked file never is, nor a folder that holds one. Whatever
// belongs to a version control system always is.
func (t *Tree) Ignored(rel string, isDir bool) bool {
	if rel = path.Clean(rel); rel == "." || !filepath.IsLocal(rel) {
		return false
	}
	parent, name := split(rel)
	return t.In(parent).Ignores(name, isDir)
}

// Folder is one folder of a tree, for asking about many of its entries.
type Folder struct {
	tree  *Tree
	rules *folder
}

// In returns the folder at a clean, workspace-relative path.
func (t *Tree) In(rel string) Folder {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Folder{t, t.folder(rel)}
}

// Ignores is Tree.Ignored for the name of an entry.
func (f Folder) Ignores(name string, isDir bool) bool {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	return f.rules.ignores(name, isDir)
}

// Err is core.TooLarge once an ignore file, git's settings or its index has been found
// past its limit. From then on, whatever is not known to be tracked counts as ignored.
func (t *Tree) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.source.err
}

func (t *Tree) folder(rel string) *folder {
	found := t.folders[rel]
	if found != nil {
		return found
	}
	if rel == "." {
		found = workspaceFolder(Resolve(t.dir), &t.source)
	} else {
		parent, name := split(rel)
		found = t.folder(parent).enter(name)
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
	if err = cmp.Or(err, t.Err()); err != nil {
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
	folder, prefix := t.In(dir), strings.TrimPrefix(dir+"/", "./")
	for _, entry := range entries {
		rel := prefix + entry.Name()
		switch {
		case IsVCS(entry.Name()), !all && folder.Ignores(entry.Name(), entry.IsDir()):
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
