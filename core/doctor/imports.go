package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"dshkit/core/doctor/node"
	"dshkit/core/doctor/script"
	"dshkit/core/doctor/source"
)

// checkImports follows the imports from each entry point. It is Danger only where loading the plugin must hit the fault.
func checkImports(p *plugin) []Finding {
	graph := p.importGraph()
	if graph.err != nil {
		return []Finding{{Status: Skip, Message: "the code could not be read: " + graph.err.Error()}}
	}
	findings := p.clientInjectFindings()
	if len(graph.modules) == 0 && len(p.entries) > 0 {
		findings = append(findings, noEntryPoint())
	}
	for _, m := range graph.modules {
		if m.err != nil {
			findings = append(findings, p.unreadableModule(m))
			continue
		}
		if m.client {
			findings = append(findings, p.clientFindings(m)...)
		} else {
			findings = append(append(findings, p.nodeFindings(m)...), p.formatFindings(m)...)
		}
		if m.entry || m.client {
			findings = append(findings, p.serviceFindings(m)...)
		}
	}
	return findings
}

func (p *plugin) unreadableModule(m *module) Finding {
	status := m.loadFailure()
	if syntax, ok := errors.AsType[*script.SyntaxError](m.err); ok {
		return m.finding(status, syntax.Line, m.path+" does not parse as JavaScript: "+syntax.Message, "correct the file, or build it again")
	}
	// An installed plugin may be a link to a folder outside node_modules, where Node strips types.
	if errors.Is(m.err, node.ErrTypeScript) && p.Kind != source.KindInstalled {
		return m.finding(status, 0, m.path+" is TypeScript, which Node does not run from node_modules", "build it to JavaScript and name the built file")
	}
	return m.finding(Skip, 0, "its imports could not be followed: "+m.err.Error(), "read the file yourself")
}

// nodeFindings judges the imports in parallel, since each may have one of the host's modules to parse.
func (p *plugin) nodeFindings(m *module) []Finding {
	found := make([][]Finding, len(m.links))
	inParallel(m.links, func(i int, l link) { found[i] = p.linkFindings(m, l) })
	return slices.Concat(found...)
}

func (p *plugin) linkFindings(m *module, l link) []Finding {
	if missing, ok := errors.AsType[*node.MissingError](l.err); ok {
		return []Finding{p.missingImport(m, l, missing.Path)}
	}
	switch {
	case l.err != nil && strings.HasPrefix(l.Specifier, "#"):
		return []Finding{m.finding(m.failure(l), l.Line, l.Specifier+` is not mapped by "imports"`, fmt.Sprintf(`add %q to "imports" in package.json`, l.Specifier))}
	case l.err != nil:
		_, subpath := node.Split(l.Specifier)
		return []Finding{m.finding(m.failure(l), l.Line, l.Specifier+` is not in the package's own "exports"`, fmt.Sprintf(`add %q to "exports", or import the file by its path`, subpath))}
	case l.file == "":
		return p.packageFindings(m, l)
	}
	var findings []Finding
	absent, complete := p.absentNames(p.graph.pkg, l.file, l.Names)
	for _, name := range absent {
		if complete {
			findings = append(findings, m.finding(m.failure(l), name.Line, l.file+" does not export "+name.Text, "export it there, or build the package again"))
		}
	}
	return findings
}

// absentNames picks the names that a file is not seen to export. They are surely absent only if complete.
func (p *plugin) absentNames(pkg *node.Package, file string, names []script.Name) (absent []script.Name, complete bool) {
	if len(names) == 0 || !node.IsScript(file) {
		return nil, true
	}
	exports, complete := p.host.Modules().Exports(pkg, file)
	for _, name := range names {
		if _, found := slices.BinarySearch(exports, name.Text); !found {
			absent = append(absent, name)
		}
	}
	return absent, complete
}

func (p *plugin) missingImport(m *module, l link, file string) Finding {
	if !fs.ValidPath(file) {
		return m.finding(m.failure(l), l.Line, "the import "+l.Specifier+" leaves the package", "move the file into the package, or depend on the package that holds it")
	}
	if meant, err := p.graph.pkg.File(manifestFile, "./"+file, node.Require); err == nil {
		return m.finding(m.failure(l), l.Line, "the import "+l.Specifier+" names no file, and Node adds no extension or index.js here", "write the whole path, to "+meant)
	}
	if l.mode() == node.Require { // name the file that require would have found
		for _, candidate := range []string{file + ".js", file + ".json", path.Join(file, "index.js")} {
			if !hasFile(p.Committed, file) && hasFile(p.Committed, candidate) {
				file = candidate
			}
		}
	}
	why := p.missingArtifact("the imported file", file, l.Line)
	if m.failure(l) == Warn {
		why.Status = Warn
	}
	return m.finding(why.Status, l.Line, why.Message, why.Fix)
}
