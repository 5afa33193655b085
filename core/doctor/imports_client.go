package doctor

import (
	"fmt"
	"slices"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/node"
	"dshkit/core/doctor/semver"
)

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
				findings = append(findings, p.needsHost())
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
