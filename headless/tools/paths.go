package tools

import (
	"path/filepath"
	"strings"

	"dshkit/core/tree"
)

// place is a path that the model gave.
type place struct {
	abs  string
	real string // abs with its symbolic links followed
	name string // as results show it: relative if in the workspace, else as it was given
}

func (b *Box) locate(written string) place {
	path := written
	// Taken literally, these would make folders named ~ and $TMPDIR in the workspace.
	switch first, rest, _ := strings.Cut(path, "/"); {
	case first == "~" && b.cfg.Vars.Get("HOME") != "":
		path = filepath.Join(b.cfg.Vars.Get("HOME"), rest)
	case first == "$TMPDIR" || first == "${TMPDIR}":
		if temp, err := b.cfg.Sandbox.TempDir(); err == nil {
			path = filepath.Join(temp, rest)
		}
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(b.cfg.Dir, path)
	} else if b.cfg.Redirect != nil {
		path = b.cfg.Redirect(filepath.Clean(path))
	}
	path = filepath.Clean(path)
	at := place{abs: path, real: tree.Resolve(path), name: written}
	for _, dir := range []string{b.cfg.Dir, b.realDir()} {
		if rel, inside := below(dir, path); inside {
			at.name = rel
			break
		}
	}
	return at
}

// below returns path relative to dir, with slashes, if it is dir or lies in it. Both must be clean.
func below(dir, path string) (string, bool) {
	const separator = string(filepath.Separator)
	if path == dir {
		return ".", true
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator))
	if !ok || !strings.HasPrefix(rest, separator) {
		return "", false
	}
	return filepath.ToSlash(rest[1:]), true
}

func contains(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

// relative names a real path as change.Edit does.
func (b *Box) relative(path string) string {
	if rel, inside := below(b.realDir(), path); inside {
		return rel
	}
	return path
}

// private reports whether the content of the file at a real path must stay out of a recording.
func (b *Box) private(path string) bool {
	if !b.cfg.Effects {
		return false
	}
	if private, ours := b.spills[path]; ours {
		return private
	}
	rel, inside := below(b.realDir(), path)
	return !inside || b.tree.Ignored(rel, false)
}

// withRelativePaths takes the workspace's location out of a message.
func (b *Box) withRelativePaths(message string) string {
	return strings.ReplaceAll(message, b.realDir()+string(filepath.Separator), "")
}

// nameFound names a file that a search from root has found: outside the workspace, the way the model named root.
func (b *Box) nameFound(root place, file string) string {
	if rel, inside := below(b.realDir(), file); inside {
		return rel
	}
	rel, _ := below(root.real, file)
	return filepath.ToSlash(filepath.Join(root.name, rel))
}
