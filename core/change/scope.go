package change

import (
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/tree"
)

// scope is a workspace, less what is no part of any change. Its paths hold no links.
type scope struct {
	dir     string
	exclude []string
	inside  map[string]bool // those of exclude that lie in dir, relative to it
}

func newScope(dir string, exclude []string) scope {
	s := scope{dir: tree.Resolve(dir), inside: map[string]bool{}}
	for _, name := range exclude {
		if name == "" {
			continue
		}
		name = tree.Resolve(name)
		s.exclude = append(s.exclude, name)
		if rel, ok := within(s.dir, name); ok {
			s.inside[rel] = true
		}
	}
	return s
}

// name gives an absolute path as an Edit names it.
func (s scope) name(abs string) string {
	if rel, ok := within(s.dir, abs); ok {
		return rel
	}
	return filepath.ToSlash(abs)
}

func (s scope) abs(path string) string {
	if isOutside(path) {
		return filepath.FromSlash(path)
	}
	return filepath.Join(s.dir, path)
}

// excludes is not moved by an excluded folder that holds the whole workspace,
// as dshkit's home may hold a private copy.
func (s scope) excludes(path string) bool {
	if isTemp(filepath.Base(path)) {
		return true
	}
	if isOutside(path) {
		return slices.ContainsFunc(s.exclude, func(folder string) bool {
			_, ok := within(folder, s.abs(path))
			return ok
		})
	}
	for path != "." && !s.inside[path] {
		path = parentOf(path)
	}
	return s.inside[path]
}

func isTemp(name string) bool {
	prefix, suffix, _ := strings.Cut(core.TempPattern, "*")
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// within gives abs relative to dir and slash-separated, if it is dir or lies in it.
func within(dir, abs string) (string, bool) {
	rel, err := filepath.Rel(dir, abs)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}
