package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

// defaultRules stand in for the .gitignore that a folder outside git often lacks.
const defaultRules = `node_modules/
__pycache__/
.venv/
.tox/
.mypy_cache/
.pytest_cache/
.ruff_cache/
.gradle/
.next/
.DS_Store
`

// folder holds the rules in force in one folder.
type folder struct {
	abs      string
	names    []string // the path from the project's root
	rules    []rule   // the last that matches decides
	checkout *checkout
	excluded bool // all that is untracked in here is ignored
	vcs      bool
	caches   bool // a CACHEDIR.TAG makes a folder ignored
}

// checkout is the nearest repository above a folder.
type checkout struct {
	depth    int // how many names lead from the project's root to the repository's
	foldCase bool
	tracked  func() index
}

// workspaceFolder gathers the rules from the project's root down to dir.
func workspaceFolder(dir string, vars core.Vars) *folder {
	root := ProjectRoot(dir)
	f := &folder{abs: root}
	f.load(vars)
	untracked := f.checkout == nil
	for name := range strings.SplitSeq(filepath.ToSlash(dir[len(root):]), "/") {
		if name == "" {
			continue
		}
		if f.ignores(name, true) {
			// Working in an ignored folder is deliberate: the rules that hide it give way.
			names := f.child(name)
			f.rules = slices.DeleteFunc(f.rules, func(r rule) bool { return r.matches(names, true) })
			untracked = true
		}
		f = f.enter(name, vars)
	}
	if untracked {
		f.rules, f.caches = slices.Concat(parseRules(defaultRules, 0, false), f.rules), true
	}
	return f
}

// child is the path of an entry. It is valid until the next call.
func (f *folder) child(name string) []string {
	f.names = slices.Grow(f.names, 1)
	return append(f.names, name)
}

func (f *folder) enter(name string, vars core.Vars) *folder {
	inner := *f
	inner.abs, inner.names = filepath.Join(f.abs, name), slices.Clone(f.child(name))
	inner.excluded, inner.vcs = f.excludes(name, true), f.vcs || IsVCS(name)
	if !inner.vcs && (!inner.excluded || f.tracks(name)) {
		inner.load(vars)
	}
	return &inner
}

// load adds the folder's own rules. A nested repository adds to its parent's.
func (f *folder) load(vars core.Vars) {
	var text []string
	if repo, ok := RepoAt(f.abs); ok {
		config := repo.readConfig(vars)
		f.checkout = &checkout{depth: len(f.names), foldCase: config.ignoreCase, tracked: repo.lazyIndex(config)}
		text = append(text, readText(config.excludesFile), readText(filepath.Join(repo.CommonDir, "info", "exclude")))
	}
	own := filepath.Join(f.abs, ".gitignore")
	if info, err := os.Lstat(own); err == nil && info.Mode().IsRegular() { // git follows no link here
		text = append(text, readText(own))
	}
	if text != nil {
		foldCase := f.checkout != nil && f.checkout.foldCase
		f.rules = slices.Concat(f.rules, parseRules(strings.Join(text, "\n"), len(f.names), foldCase))
	}
}

func (f *folder) ignores(name string, isDir bool) bool {
	return f.vcs || IsVCS(name) || f.excludes(name, isDir) && !f.tracks(name)
}

func (f *folder) excludes(name string, isDir bool) bool {
	if f.excluded {
		return true
	}
	names := f.child(name)
	for i := len(f.rules) - 1; i >= 0; i-- {
		if r := &f.rules[i]; r.matches(names, isDir) {
			return !r.negated
		}
	}
	return isDir && f.caches &&
		strings.HasPrefix(readText(filepath.Join(f.abs, name, "CACHEDIR.TAG")), "Signature: 8a477f597d28d172789f06886806bc55")
}

func (f *folder) tracks(name string) bool {
	if f.checkout == nil {
		return false
	}
	rel := strings.Join(f.child(name)[f.checkout.depth:], "/")
	if f.checkout.foldCase {
		rel = strings.ToLower(rel)
	}
	return f.checkout.tracked().holds(rel)
}

const (
	maxTextSize = 8 << 20   // of ignore files and settings
	maxListSize = 512 << 20 // of the index and the packed refs
)

// readText returns a file's bytes without a byte order mark.
func readText(name string) string {
	return strings.TrimPrefix(string(readFile(name, maxTextSize)), byteOrderMark)
}

// readFile gives nothing for what is not a readable, regular file of at most limit bytes.
func readFile(name string, limit int) []byte {
	data, _ := core.ReadFoundAt(name, limit)
	return data
}
