package doctor

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/semver"
	"dshkit/core/doctor/source"
)

func checkDependencies(p *plugin) (findings []Finding) {
	required := p.manifest.get("dependencies").children
	for _, dependency := range slices.Concat(required, p.manifest.get("optionalDependencies").children) {
		if host.Owns(dependency.key) {
			findings = append(findings, p.shadowing(dependency))
		}
	}
	if p.Kind == source.KindInstalled {
		return findings // its specs have been installed
	}
	for _, dependency := range required {
		if status, reason := p.specFault(dependency); status != OK && !p.vendors(dependency.key) {
			findings = append(findings, dependency.finding(status,
				fmt.Sprintf("%s is wanted as %q, %s", dependency.key, source.Redact(dependency.text), reason),
				"give it the range of a published version, or bundle it into the built files"))
		}
	}
	return findings
}

// shadowing is about a host package that pnpm hoists over the host's own copy. Only a second
// dsh-tools is known to be fatal, and only before 0.2: it has symbols of its own.
func (p *plugin) shadowing(dependency field) Finding {
	status, effect := Warn, "which then stands in for dsh's own"
	if dependency.key == "@deepseek-ai/dsh-tools" {
		effect = "and on dsh 0.1 every tool call then fails"
		if p.host.Known() && semver.Compare(p.host.Version, "0.2.0-0") < 0 {
			status = Danger
		}
	}
	return dependency.finding(status, fmt.Sprintf("it installs a second %s, %s", dependency.key, effect),
		"move it to peerDependencies, and to devDependencies for the build")
}

func (p *plugin) specFault(dependency field) (Status, string) {
	spec := dependency.text
	protocol, rest, _ := strings.Cut(spec, ":")
	switch {
	case !dependency.isString():
		return Danger, "since its range is not a string"
	case strings.HasPrefix(spec, "workspace:") || strings.HasPrefix(spec, "catalog:"):
		return Danger, "which pnpm resolves only in the author's workspace"
	case strings.HasPrefix(spec, "file:") && !p.holds(rest), strings.HasPrefix(spec, ".") && !p.holds(spec):
		return Danger, "a path that is not in the package"
	case strings.HasPrefix(spec, "link:") && !p.holds(rest):
		return Warn, "a link that will lead nowhere once installed"
	case slices.Contains([]string{"file", "link", "npm", "jsr"}, protocol), strings.HasPrefix(spec, "."):
		return OK, ""
	case strings.ContainsAny(spec, ":/"):
		return Warn, "and by default pnpm 11 refuses a dependency from outside a registry"
	case !semver.ValidRange(spec) && strings.ContainsAny(spec, " ^<>=|,") && !strings.ContainsAny(spec, "0123456789"):
		return Danger, "which is neither a range nor a tag"
	case !semver.ValidRange(spec) && strings.ContainsAny(spec, " ^<>=|,"):
		return Warn, "which is not a valid range" // pnpm may still read it loosely
	}
	return OK, ""
}

// vendors reports whether a dependency comes inside the package, so that pnpm does not resolve it.
func (p *plugin) vendors(name string) bool {
	return slices.ContainsFunc([]string{"bundledDependencies", "bundleDependencies"}, func(key string) bool {
		bundled := p.manifest.get(key)
		return bundled.kind == 't' || slices.ContainsFunc(bundled.children, func(f field) bool { return f.text == name })
	})
}

func (p *plugin) holds(written string) bool {
	name, ok := inPackage(written)
	if !ok {
		return false
	}
	_, err := fs.Stat(p.Files, name)
	return err == nil
}
