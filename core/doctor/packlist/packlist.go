// Package packlist finds the files that npm keeps when it packs a folder.
package packlist

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"dshkit/core"
)

const (
	// clutter is left out of every folder, unless a rule asks for it.
	clutter = `.npmignore .gitignore .npmrc npm-debug.log .*.swp *.orig
		**/{.git,.svn,.hg,CVS,.DS_Store,._*}/** .git .svn .hg CVS .DS_Store ._*
		/.lock-wscript /.wafpickle-* /build/config.gypi /archived-packages/**`
	// fixed holds at the top of the package, whatever its own rules say.
	fixed = `!/package.json !/{readme,copying,license,licence}{,.*[^~$]}
		/.git /node_modules .npmrc /package-lock.json /yarn.lock /pnpm-lock.yaml /bun.lockb`
)

// Files lists the regular files of the package in fsys that packing keeps, in the order of fs.WalkDir.
// Bundled dependencies are not listed. A manifest that is absent or broken sets no rules.
func Files(fsys fs.FS) ([]string, error) {
	manifest, err := readText(fsys, "package.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	w := walker{fsys: fsys}
	if w.clutter, err = parseRules(strings.Fields(clutter)); err != nil {
		return nil, err
	}
	if listed := gjson.Get(manifest, "files"); listed.IsArray() {
		w.allowed, w.named = allowList(fsys, listed.Array())
	}
	var last []string
	for _, name := range slices.Backward(w.named) {
		last = append(last, "!"+name)
	}
	err = w.walk(&folder{path: "."}, slices.Concat(last, strings.Fields(fixed), entryRules(manifest)))
	return w.kept, err
}

func readText(fsys fs.FS, name string) (string, error) {
	data, err := core.ReadFound(fsys, name, core.MaxSettingsFile)
	return core.DecodeText(data), err
}

// allowList turns the manifest's `files` into rules. Entries that name a file come apart, as they outrank ignore files.
func allowList(fsys fs.FS, entries []gjson.Result) (rules, named []string) {
	rules = []string{"*"}
	for _, entry := range entries {
		pattern := entry.String()
		if strings.HasPrefix(pattern, "./") {
			pattern = pattern[1:]
		}
		if strings.HasSuffix(pattern, "/*") {
			pattern += "*"
		}
		switch info, err := fs.Stat(fsys, path.Join(".", strings.TrimLeft(pattern, "!"))); {
		case err != nil:
			rules = append(rules, "!"+pattern)
		case info.IsDir():
			rules = append(rules, "!"+pattern, "!"+pattern+"/**")
		default:
			named = append(named, pattern)
		}
	}
	return rules, named
}

// entryRules keep `browser`, `main` and `bin`. As in npm, a `main` spelled with ./ matches nothing.
func entryRules(manifest string) (rules []string) {
	for _, field := range gjson.GetMany(manifest, "browser", "main") {
		if field.Str != "" {
			rules = append(rules, "!/"+field.Str)
		}
	}
	gjson.Get(manifest, "bin").ForEach(func(_, program gjson.Result) bool {
		if program.Str != "" {
			rules = append(rules, "!"+path.Join("/", program.Str))
		}
		return true
	})
	return rules
}

type walker struct {
	fsys    fs.FS
	clutter []rule
	allowed []string // from `files`; nil if there is none
	named   []string
	kept    []string
}

type folder struct {
	parent *folder
	path   string
	rules  []rule
	chosen bool // it was kept for its own sake, so its rules may overrule its parents'
}

// walk visits dir, in which the rules of last have the last word.
func (w *walker) walk(dir *folder, last []string) error {
	entries, err := fs.ReadDir(w.fsys, dir.path)
	if err != nil {
		return err
	}
	own, err := w.ownRules(dir, entries)
	if err != nil {
		return err
	}
	rules, err := parseRules(slices.Concat(own, last))
	if err != nil {
		return err
	}
	dir.rules = slices.Concat(w.clutter, rules)
	for _, entry := range entries {
		name, full := entry.Name(), path.Join(dir.path, entry.Name())
		switch {
		case strings.Contains(name, "*"):
		case entry.Type().IsRegular() && dir.keeps(name, false, ""):
			w.kept = append(w.kept, full)
		case entry.IsDir() && dir.keeps(name, true, ""):
			child := &folder{parent: dir, path: full, chosen: dir.keeps(name, false, "") || dir.keeps(name+"/", false, "")}
			if err := w.walk(child, w.namedIn(child)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ownRules come from the first there is of `files`, .npmignore and .gitignore.
func (w *walker) ownRules(dir *folder, entries []fs.DirEntry) ([]string, error) {
	if dir.parent == nil && w.allowed != nil {
		return w.allowed, nil
	}
	for _, name := range []string{".npmignore", ".gitignore"} {
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name && !e.IsDir() }) {
			text, err := readText(w.fsys, path.Join(dir.path, name))
			return strings.Split(text, "\n"), err
		}
	}
	return nil, nil
}

// namedIn keeps the files that `files` names in dir. npm does so only one level down.
func (w *walker) namedIn(dir *folder) []string {
	rules := []string{"/.git"}
	for _, name := range w.named {
		if name = path.Join(".", name); dir.parent.parent == nil && path.Dir(name) == dir.path {
			rules = append(rules, "!"+path.Base(name))
		}
	}
	return rules
}

// keeps applies the rules of each folder from the top down. When a folder below asks, base is the last part of name.
func (f *folder) keeps(name string, isDir bool, base string) bool {
	kept := true
	if f.parent != nil {
		if kept = f.parent.keeps(path.Base(f.path)+"/"+name, isDir, cmp.Or(base, name)); !kept && !f.chosen {
			return false
		}
	}
	whole, short := spell(name), spell(base)
	for _, r := range f.rules {
		if r.keep == kept {
			continue
		}
		if r.matchesFile(whole) || isDir && (r.matchesFolder(whole) || base != "" && r.floating && r.matchesFolder(short)) {
			kept = r.keep
		}
	}
	return kept
}
