package doctor

import (
	"cmp"
	"fmt"
	"path"

	"dshkit/core/doctor/source"
)

// checkScripts is Danger where every pnpm refuses the target as given. A folder may yet be linked, or published built.
func checkScripts(p *plugin) (findings []Finding) {
	const allow = "list the package under allowBuilds in the profile's pnpm-workspace.yaml, by the key that pnpm prints"
	refused := Warn
	if p.Kind == source.KindGit {
		refused = Danger
	}
	for _, script := range p.buildScripts() {
		findings = append(findings, script.finding(refused,
			fmt.Sprintf("pnpm refuses to install it from git until its %s script may run: %s", script.key, script.text),
			"install a built package from a registry; or read the script, then "+allow+" (in pnpm 11, "+p.name+"@URL#COMMIT: true)"))
	}
	for _, script := range p.installScripts() {
		findings = append(findings, script.finding(Warn,
			fmt.Sprintf("unless its %s script may run, pnpm 10 skips it and pnpm 11 fails: %s", script.key, script.text),
			"read the script, then "+allow))
	}
	if len(p.installScripts()) == 0 && p.manifest.get("gypfile").kind != 'f' && hasFile(p.Files, "binding.gyp") {
		findings = append(findings, Finding{Status: Warn, File: "binding.gyp",
			Message: "installing compiles native code with node-gyp", Fix: "read the file, then " + allow})
	}
	return findings
}

// installScripts run wherever the package comes from.
func (p *plugin) installScripts() []field {
	return p.scriptsNamed("preinstall", "install", "postinstall")
}

// buildScripts are those that pnpm runs to make a package out of a repository.
func (p *plugin) buildScripts() []field {
	switch {
	case !p.fromRepository():
		return nil
	case hasFile(p.Committed, path.Clean(cmp.Or(p.manifest.get("main").text, "index.js"))):
		return p.scriptsNamed("prepare")
	default:
		return p.scriptsNamed("prepare", "prepublish", "prepack", "publish")
	}
}

func (p *plugin) fromRepository() bool {
	return p.Kind == source.KindGit || p.Kind == source.KindFolder
}

func (p *plugin) scriptsNamed(names ...string) (scripts []field) {
	for _, name := range names {
		if script := p.manifest.get("scripts", name); script.text != "" {
			scripts = append(scripts, script)
		}
	}
	return scripts
}
