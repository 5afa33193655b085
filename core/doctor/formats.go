package doctor

import (
	"path"
	"slices"

	"dshkit/core/doctor/node"
	"dshkit/core/doctor/script"
)

// formatFindings is about a file that exists and parses, but that Node or dsh will not take as what it is.
func (p *plugin) formatFindings(m *module) (findings []Finding) {
	format := p.graph.pkg.Format(m.path)
	if m.Module && format == node.CommonJS {
		return []Finding{m.finding(m.loadFailure(), 0, m.path+" has import or export, but Node loads it as CommonJS",
			`name it .mjs, or set "type": "module" in package.json`)}
	}
	isModule := m.Module || format == node.ESModule
	for _, l := range m.links {
		switch kind := path.Ext(l.file); {
		case l.Global && l.Eager && isModule && !p.graph.setsRequire():
			findings = append(findings, m.finding(m.failure(l), l.Line, m.path+" calls require, which an ES module does not have",
				"use import, or make a require with createRequire(import.meta.url)"))
		case l.Form != script.Static:
		case kind == ".json" && !l.Attributes:
			findings = append(findings, m.finding(m.failure(l), l.Line, "Node refuses to import "+l.file+" without its type", `add with { type: "json" } to the import`))
		case kind == ".json" && slices.ContainsFunc(l.Names, func(name script.Name) bool { return name.Text != "default" }):
			findings = append(findings, m.finding(m.failure(l), l.Line, "Node gives "+l.file+" only a default export", "import the default, and read its keys"))
		case !node.IsScript(l.file) && !node.IsTypeScript(l.file) && !slices.Contains([]string{".json", ".wasm", ".node"}, kind):
			findings = append(findings, m.finding(m.failure(l), l.Line, "Node cannot import "+l.file, "bundle it, or read it with node:fs"))
		}
	}
	if m.entry && len(p.patches) > 0 && isModule && p.lacksPlugin(m) {
		findings = append(findings, m.finding(Danger, 0, m.path+" is an ES module that exports neither apply nor a default, so dsh finds no plugin in it",
			"export function apply(ctx); or, if it is CommonJS, name it .cjs"))
	}
	return findings
}

func (p *plugin) lacksPlugin(m *module) bool {
	exports, complete := p.host.Modules().Exports(p.graph.pkg, m.path)
	return (complete || !m.Module) && !slices.Contains(exports, "apply") && !slices.Contains(exports, "default")
}
