package doctor

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"dshkit/core/doctor/node"
	"dshkit/core/doctor/script"
)

// An importGraph is the files that a plugin's entry points reach, nearest first.
type importGraph struct {
	pkg     *node.Package
	err     error // why there is no pkg
	modules []*module
	byPath  map[string]*module
}

type module struct {
	*script.File // nil if err is set
	path         string
	err          error
	links        []link
	entry        bool // dsh loads it as a plugin
	client       bool
	eager        bool // loading the plugin always loads it
}

// A link is an import and where it leads: to a file of the plugin, to another package, or to an error.
type link struct {
	script.Import
	file, external string
	err            error
}

func (l link) mode() node.Mode {
	if l.Form == script.Require {
		return node.Require
	}
	return node.Import
}

func (m *module) finding(status Status, line int, message, fix string) Finding {
	return Finding{Status: status, Message: message, Fix: fix, File: m.path, Line: line}
}

// failure is the status of an import that cannot succeed.
func (m *module) failure(l link) Status {
	if m.eager && l.Eager {
		return Danger
	}
	return Warn
}

// loadFailure is the status of a fault in the file as a whole.
func (m *module) loadFailure() Status { return m.failure(link{Import: script.Import{Eager: true}}) }

// importGraph reads the plugin's code on first use.
func (p *plugin) importGraph() *importGraph {
	if p.graph != nil {
		return p.graph
	}
	g := &importGraph{byPath: map[string]*module{}}
	p.graph = g
	if g.pkg, g.err = node.Open(p.Files); g.err != nil {
		return g
	}
	for _, entry := range p.entries {
		if entry.path != "" && hasFile(p.Files, entry.path) {
			if m := g.add(entry.path); entry.role == roleClient {
				m.client = true
			} else {
				m.entry = true
			}
		}
	}
	roots := g.modules
	for done := 0; done < len(g.modules); {
		level := g.modules[done:]
		done = len(g.modules)
		g.expand(level)
	}
	for _, root := range roots {
		g.markEager(root)
	}
	return g
}

func (g *importGraph) add(file string) *module {
	if g.byPath[file] == nil {
		g.byPath[file] = &module{path: file}
		g.modules = append(g.modules, g.byPath[file])
	}
	return g.byPath[file]
}

// expand parses modules in parallel and adds the scripts that they import.
func (g *importGraph) expand(level []*module) {
	inParallel(level, func(_ int, m *module) { g.read(m) })
	for _, m := range level {
		for _, l := range m.links {
			if l.file != "" && (node.IsScript(l.file) || node.IsTypeScript(l.file)) {
				g.add(l.file)
			}
		}
	}
}

func (g *importGraph) read(m *module) {
	if m.File, m.err = g.pkg.Script(m.path); m.err != nil {
		return
	}
	for _, request := range m.Imports {
		l := link{Import: request, external: request.Specifier}
		// A browser has only the factory's require. In Node a parameter of that name is some bundler's own.
		if m.client != (request.Form == script.Factory) {
			continue
		}
		if !m.client {
			l.file, l.external, l.err = g.pkg.Resolve(m.path, l.Specifier, l.mode())
		}
		m.links = append(m.links, l)
	}
}

func (g *importGraph) markEager(m *module) {
	if m == nil || m.eager {
		return
	}
	m.eager = true
	for _, l := range m.links {
		if l.Eager {
			g.markEager(g.byPath[l.file])
		}
	}
}

// setsRequire reports whether some module gives the others a global require.
func (g *importGraph) setsRequire() bool {
	return slices.ContainsFunc(g.modules, func(m *module) bool { return m.err == nil && m.SetsRequire })
}

// inParallel keeps a goroutine for each core, since a new one for each item would grow its stack anew for the parser.
func inParallel[T any](items []T, work func(int, T)) {
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(len(items), runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(taken.Add(1) - 1); i < len(items); i = int(taken.Add(1) - 1) {
				work(i, items[i])
			}
		})
	}
	workers.Wait()
}
