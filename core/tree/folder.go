package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	source   *source
	abs      string
	names    []string // the path from the project's root
	rules    *ruleSet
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
func workspaceFolder(dir string, from *source) *folder {
	root := ProjectRoot(dir)
	f := &folder{source: from, abs: root, rules: newRuleSet()}
	f.load()
	untracked := f.checkout == nil
	for name := range strings.SplitSeq(filepath.ToSlash(dir[len(root):]), "/") {
		if name == "" {
			continue
		}
		if f.ignores(name, true) {
			// Working in an ignored folder is deliberate: the rules that hide it give way.
			names := f.child(name)
			f.rules = newRuleSet(slices.DeleteFunc(f.rules.all, func(r rule) bool { return r.matches(names, true) }))
			untracked = true
		}
		f = f.enter(name)
	}
	if untracked {
		f.rules, f.caches = newRuleSet(parseRules(defaultRules, 0, false), f.rules.all), true
	}
	return f
}

// child is the path of an entry. It is valid until the next call.
func (f *folder) child(name string) []string {
	f.names = slices.Grow(f.names, 1)
	return append(f.names, name)
}

func (f *folder) enter(name string) *folder {
	inner := *f
	inner.abs, inner.names = filepath.Join(f.abs, name), slices.Clone(f.child(name))
	inner.excluded, inner.vcs = f.excludes(name, true), f.vcs || IsVCS(name)
	if !inner.vcs && (!inner.excluded || f.tracks(name)) {
		inner.load()
	}
	return &inner
}

// load adds the folder's own rules. A nested repository adds to its parent's.
func (f *folder) load() {
	var text []string
	if repo, ok := RepoAt(f.abs); ok {
		config := repo.readConfig(f.source)
		f.checkout = &checkout{depth: len(f.names), foldCase: config.ignoreCase, tracked: repo.lazyIndex(config)}
		personal, _ := f.source.text(config.excludesFile) // in a container, HOME is often another user's
		text = append(text, personal, f.ignoreFile(filepath.Join(repo.CommonDir, "info", "exclude")))
	}
	own := filepath.Join(f.abs, ".gitignore")
	if info, err := os.Lstat(own); err == nil && info.Mode().IsRegular() { // git follows no link here
		text = append(text, f.ignoreFile(own))
	}
	if text != nil {
		foldCase := f.checkout != nil && f.checkout.foldCase
		f.rules = newRuleSet(f.rules.all, parseRules(strings.Join(text, "\n"), len(f.names), foldCase))
	}
}

// ignoreFile takes one that may not be read to hide everything, since it may hide secrets.
func (f *folder) ignoreFile(name string) string {
	text, denied := f.source.text(name)
	f.excluded = f.excluded || denied
	return text
}

func (f *folder) ignores(name string, isDir bool) bool {
	return f.vcs || IsVCS(name) || f.excludes(name, isDir) && !f.tracks(name)
}

func (f *folder) excludes(name string, isDir bool) bool {
	if f.excluded || f.source.err != nil {
		return true
	}
	names := f.child(name)
	for _, r := range f.rules.endingIn(name[len(name)-1]) {
		if r.matches(names, isDir) {
			return !r.negated
		}
	}
	return isDir && f.caches &&
		strings.HasPrefix(readLine(filepath.Join(f.abs, name, "CACHEDIR.TAG")), "Signature: 8a477f597d28d172789f06886806bc55")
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
