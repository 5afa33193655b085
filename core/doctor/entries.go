package doctor

import (
	"errors"
	"path"
	"slices"

	"dshkit/core/doctor/node"
	"dshkit/core/doctor/patch"
)

// entryPoints lists what dsh would load. An export that no row names cannot break it.
func (p *plugin) entryPoints() (entries []entryPoint) {
	modules, err := node.Open(p.Files)
	if err != nil {
		p.unreadable = append(p.unreadable, field{}.finding(Skip, "cannot find the entry points: "+err.Error(), "save it as UTF-8"))
		return nil
	}
	for _, subpath := range p.loadedSubpaths() {
		entries = append(entries, p.moduleEntry(modules, subpath))
	}
	if p.manifest.get("dsh", "client", "platform").text == "web" {
		entries = append(entries, p.clientEntry())
	}
	return entries
}

// loadedSubpaths are those of this package that its rows name, the root first.
// Where the rows cannot be read, a declared root is taken to be loaded.
func (p *plugin) loadedSubpaths() (subpaths []string) {
	rowsKnown := len(p.patches) > 0 && len(p.unparsed) == 0
	for _, parsed := range p.patches {
		for _, row := range parsed.Inserted() {
			name, subpath := node.Split(row.Name)
			if name == p.name && name != "" && row.Disabled != patch.True && !slices.Contains(subpaths, subpath) {
				subpaths = append(subpaths, subpath)
			}
		}
	}
	declared := p.manifest.get("main").exists() || p.manifest.get("exports", ".").exists()
	if i := slices.Index(subpaths, "."); i >= 0 {
		return slices.Concat([]string{"."}, subpaths[:i], subpaths[i+1:])
	} else if !rowsKnown && declared {
		return slices.Insert(subpaths, 0, ".")
	}
	return subpaths
}

func (p *plugin) moduleEntry(modules *node.Package, subpath string) entryPoint {
	exports, main := p.manifest.get("exports"), p.manifest.get("main")
	entry := entryPoint{role: roleRow, subpath: subpath, line: exports.get(subpath).line}
	if subpath == "." {
		entry.role = roleRoot
	}
	if subpath == "." && !exports.exists() {
		entry.line = main.line
		if _, ok := inPackage(main.text); main.text != "" && !ok {
			return entry.at(main.text)
		}
	}
	file, err := modules.Export(subpath, node.Import)
	if missing, ok := errors.AsType[*node.MissingError](err); ok {
		file = missing.Path
		if path.Ext(file) == "" && hasFile(p.Committed, file+".js") {
			file += ".js" // main may leave out the extension
		}
	}
	return entry.at(file)
}

// clientEntry follows dsh, which reads this export by itself and knows only the default condition.
func (p *plugin) clientEntry() entryPoint {
	client := p.manifest.get("exports", "./client")
	if client.isObject() {
		client = client.get("default")
	}
	return entryPoint{role: roleClient, subpath: "./client", line: client.line}.at(client.text)
}

func (e entryPoint) at(written string) entryPoint {
	if file, ok := inPackage(written); ok {
		e.path = file
	} else {
		e.outside = written
	}
	return e
}
