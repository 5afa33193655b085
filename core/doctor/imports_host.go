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
	"dshkit/core/doctor/source"
)

const hostScope = "@deepseek-ai/"

// needsHost is one finding however many imports it stands for.
func (p *plugin) needsHost() Finding {
	return Finding{
		Status:  Skip,
		Message: "without dsh's files, what it takes from dsh was compared only with the known removals",
		Fix:     howToReadHost(p.host),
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
	if node.Builtin(l.external) {
		return builtinFindings(m, l)
	}
	name, _ := node.Split(l.external)
	if strings.HasPrefix(l.external, "data:") || p.carries(name) {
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
	findings := []Finding{p.needsHost()}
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
			findings = append(findings, p.needsHost())
		case !named:
			findings = append(findings, m.finding(Warn, service.Line,
				fmt.Sprintf("no built-in row of dsh %s provides the service %s, so the plugin starts only if another plugin does", p.host.Version, service.Text),
				"install what provides it, use a dsh that has it, or take it out of inject and ask for it with ctx.get"))
		}
	}
	return findings
}
