package node

import (
	"io/fs"
	"slices"
)

// Library is a set of packages that import each other by name. It opens each once and is safe for concurrent use.
type Library struct {
	find     func(name string) (fs.FS, bool)
	packages memo[*Package]
}

// NewLibrary makes a library of the packages that find knows.
func NewLibrary(find func(name string) (fs.FS, bool)) *Library { return &Library{find: find} }

// Package opens a package. The error is fs.ErrNotExist if the library has none of that name.
func (l *Library) Package(name string) (*Package, error) {
	return l.packages.get(name, func() (*Package, error) {
		files, ok := l.find(name)
		if !ok {
			return nil, fs.ErrNotExist
		}
		return Open(files)
	})
}

// Exports lists, sorted, the names that a file exports, through `export *`. The list is not complete when some of them
// come from CommonJS, or from a module that cannot be found or read.
func (l *Library) Exports(p *Package, file string) (names []string, complete bool) {
	list, _ := p.exports.get(file, func() (exportList, error) { return l.listExports(p, file), nil })
	return list.names, list.complete
}

type exportList struct {
	names    []string
	complete bool
}

func (l *Library) listExports(p *Package, file string) exportList {
	type module struct {
		pkg  *Package
		file string
	}
	var names []string
	complete := true
	modules := []module{{p, file}}
	for i := 0; i < len(modules); i++ {
		m := modules[i]
		parsed, err := m.pkg.Script(m.file)
		if err != nil || !parsed.Module {
			complete = false
			continue
		}
		for _, name := range parsed.Exports {
			if i == 0 || name != "default" {
				names = append(names, name)
			}
		}
		for _, request := range parsed.Imports {
			if !request.Star {
				continue
			}
			if pkg, file, err := l.resolve(m.pkg, m.file, request.Specifier); err != nil {
				complete = false
			} else if next := (module{pkg, file}); !slices.Contains(modules, next) {
				modules = append(modules, next)
			}
		}
	}
	slices.Sort(names)
	return exportList{slices.Compact(names), complete}
}

func (l *Library) resolve(p *Package, from, specifier string) (*Package, string, error) {
	file, external, err := p.Resolve(from, specifier, Import)
	if external == "" {
		return p, file, err
	}
	name, subpath := Split(external)
	if p, err = l.Package(name); err != nil {
		return nil, "", err
	}
	file, err = p.Export(subpath, Import)
	return p, file, err
}
