package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/node"
	"dshkit/core/doctor/semver"
	"dshkit/core/doctor/source"
)

const hostScope = "@deepseek-ai/"

// needsHost is one finding however many imports it stands for.
func needsHost() Finding {
	return Finding{
		Status:  Skip,
		Message: "without dsh's files, what it takes from dsh was compared only with the known removals",
		Fix:     seeInstallation,
	}
}

func removalText(what string, removal host.Removal) (message, fix string) {
	fix = "do without it"
	if removal.Instead != "" {
		fix = "use " + removal.Instead
	}
	return fmt.Sprintf("dsh %s removed %s", removal.Since, what), fix + ", or keep to a dsh before " + removal.Since
}

// packageFindings looks for a package where Node would: with the plugin, then in the host.
func (p *plugin) packageFindings(m *module, l link) []Finding {
	name, _ := node.Split(l.external)
	if node.Builtin(l.external) || strings.HasPrefix(l.external, "data:") || p.carries(name) {
		return nil
	}
	pkg, err := p.host.Modules().Package(name)
	switch {
	case err == nil:
		return p.hostImportFindings(m, l, pkg)
	case !errors.Is(err, fs.ErrNotExist):
		return []Finding{m.finding(Skip, l.Line, "dsh's "+name+" could not be read: "+err.Error(), "install dsh again")}
	case l.Caught: // the usual way to use a package if it happens to be there
		return nil
	}
	if removal, ok := p.host.Removed(l.external); ok {
		message, fix := removalText(l.external, removal)
		return []Finding{m.finding(m.failure(l), l.Line, message, fix)}
	}
	if !strings.HasPrefix(name, hostScope) || p.host.Installed() {
		return []Finding{p.absentPackage(m, l, name)}
	}
	findings := []Finding{needsHost()}
	for _, imported := range l.Names {
		if removal, ok := p.host.RemovedExport(l.external, imported.Text); ok {
			message, fix := removalText(imported.Text+" from "+name, removal)
			findings = append(findings, m.finding(m.failure(l), imported.Line, message, fix))
		}
	}
	return findings
}

// carries reports whether a package arrives with the plugin, or lies beside it where it is installed.
func (p *plugin) carries(name string) bool {
	if p.brings(name) || hasFile(p.Files, "node_modules/"+name+"/"+manifestFile) {
		return true
	}
	if p.Kind != source.KindInstalled || strings.HasPrefix(name, hostScope) || !filepath.IsLocal(name) {
		return false
	}
	for dir := p.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "node_modules", name, manifestFile)); err == nil {
			return true
		}
	}
	return false
}

func (p *plugin) absentPackage(m *module, l link, name string) Finding {
	declare := fmt.Sprintf(`add %q to "dependencies", or bundle it`, name)
	switch {
	case name == "" || strings.Contains(name, ":"):
		return m.finding(m.failure(l), l.Line, fmt.Sprintf("the import %q names nothing that is installed", l.external), "import a file of the package by a relative path")
	case host.Owns(name):
		return m.finding(m.failure(l), l.Line, fmt.Sprintf("dsh %s has no %s", p.host.Version, name), "do without it, or use a dsh that has it")
	case p.manifest.get("peerDependencies", name).exists():
		return m.finding(Warn, l.Line, name+" is only a peer, and dsh installs no peers", "install it into the profile too; or "+declare)
	case !p.host.Installed():
		return m.finding(Warn, l.Line, name+" is not a dependency, so it is found only if dsh happens to carry it", declare)
	case len(p.manifest.get("dependencies").children) > 0 && p.Kind != source.KindInstalled:
		return m.finding(Warn, l.Line, name+" is neither a dependency nor part of dsh, so it is found only if a dependency brings it", declare)
	}
	return m.finding(m.failure(l), l.Line, name+" is neither a dependency nor part of dsh", declare)
}

func (p *plugin) hostImportFindings(m *module, l link, pkg *node.Package) (findings []Finding) {
	name, subpath := node.Split(l.external)
	where := fmt.Sprintf("%s of dsh %s", name, p.host.Version)
	file, err := pkg.Export(subpath, l.mode())
	if err != nil {
		return []Finding{m.finding(m.failure(l), l.Line, fmt.Sprintf("%s does not export the subpath %q", where, subpath), `import a subpath that its "exports" lists`)}
	}
	absent, complete := p.absentNames(pkg, file, l.Names)
	for _, imported := range absent {
		fix := "do without it, or use a dsh that has it"
		if removal, ok := p.host.RemovedExport(l.external, imported.Text); ok {
			_, fix = removalText(imported.Text, removal)
		}
		if complete {
			findings = append(findings, m.finding(m.failure(l), imported.Line, where+" does not export "+imported.Text, fix))
		} else if imported.Text != "default" && strings.HasPrefix(name, hostScope) {
			findings = append(findings, m.finding(Skip, l.Line, "not every export of "+where+" can be read without running it", ""))
		}
	}
	return findings
}

// serviceFindings looks at what a row waits for. dsh never starts one whose service is absent.
func (p *plugin) serviceFindings(m *module) (findings []Finding) {
	for _, service := range m.Injections {
		if slices.ContainsFunc(p.graph.modules, func(other *module) bool { return other.err == nil && slices.Contains(other.Provides, service.Text) }) {
			continue
		}
		if removal, ok := p.host.RemovedService(service.Text); ok {
			message, fix := removalText("the service "+service.Text, removal)
			findings = append(findings, m.finding(Danger, service.Line, message+", so the plugin never starts", fix))
			continue
		}
		if m.client { // the browser has services of its own
			continue
		}
		switch named, known := p.host.NamesService(service.Text); {
		case !known:
			findings = append(findings, needsHost())
		case !named:
			findings = append(findings, m.finding(Warn, service.Line,
				fmt.Sprintf("no built-in row of dsh %s provides the service %s, so the plugin starts only if another plugin does", p.host.Version, service.Text),
				"install what provides it, use a dsh that has it, or take it out of inject and ask for it with ctx.get"))
		}
	}
	return findings
}

// baselineModule reports whether dsh's page gives a module to every client bundle.
func baselineModule(specifier string) bool {
	return slices.Contains([]string{
		"react", "react/jsx-runtime", "react-dom", "react-dom/client",
		hostScope + "cordis", hostScope + "dsh-client-ui-slots", hostScope + "dsh-client-ui-primitives",
	}, specifier)
}

func (p *plugin) clientFindings(m *module) (findings []Finding) {
	const build = "build it as one script that calls window.__ModuleLoader__.load({id, factory})"
	if m.Module {
		return []Finding{m.finding(Danger, 0, m.path+" is an ES module, but the browser loads it as a classic script", build)}
	}
	if !m.Registers && len(m.Imports) > 0 {
		findings = append(findings, m.finding(Warn, 0, m.path+" is not seen to register with dsh's module loader", build))
	}
	client := p.manifest.get("dsh", "client")
	declared := slices.Concat(client.get("inject").children, client.get("external").children)
	for _, l := range m.links {
		name := strings.TrimSuffix(l.Specifier, "/client")
		switch {
		case baselineModule(l.Specifier), name == p.name, l.Caught:
		case host.TracksVersion(name):
			if fault, ok := p.clientPackageFault(name, m.failure(l)); ok {
				findings = append(findings, m.finding(fault.Status, l.Line, fault.Message, fault.Fix))
			} else if !p.host.Installed() {
				findings = append(findings, needsHost())
			}
		case !slices.ContainsFunc(declared, func(f field) bool { return strings.TrimSuffix(f.text, "/client") == name }):
			findings = append(findings, m.finding(m.failure(l), l.Line, "the browser's require cannot supply "+l.Specifier,
				"bundle it into "+m.path+"; or, if it is another plugin's client, list it in dsh.client.external"))
		}
	}
	return findings
}

func (p *plugin) clientPackageFault(specifier string, status Status) (Finding, bool) {
	name, _ := node.Split(specifier)
	if baselineModule(specifier) || p.carries(name) || p.host.Provides(name) {
		return Finding{}, false
	}
	if removal, ok := p.host.Removed(specifier); ok {
		message, fix := removalText(name, removal)
		return Finding{Status: status, Message: message + ", which the plugin's browser half asks for", Fix: fix}, true
	}
	return Finding{
		Status: status, Fix: "do without it, or use a dsh that has it",
		Message: fmt.Sprintf("dsh %s has no %s, which the plugin's browser half asks for", p.host.Version, name),
	}, p.host.Installed()
}

func (p *plugin) clientInjectFindings() (findings []Finding) {
	client := p.manifest.get("dsh", "client")
	if client.get("platform").text != "web" {
		return nil
	}
	// Early releases only pass these lists on; from 0.1.2 a removed package in them is known to stop the page.
	strict, _ := semver.Satisfies(">=0.1.2-0", p.host.Version, true)
	for _, listed := range slices.Concat(client.get("inject").children, client.get("external").children) {
		status := Warn
		if _, removed := p.host.Removed(listed.text); removed && strict {
			status = Danger
		}
		if fault, ok := p.clientPackageFault(listed.text, status); ok && host.TracksVersion(listed.text) {
			findings = append(findings, listed.finding(status, fault.Message, "take it out of dsh.client; "+fault.Fix))
		}
	}
	return findings
}
