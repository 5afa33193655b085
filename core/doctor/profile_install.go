package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"dshkit/core"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/semver"
)

// checkCopies looks for real folders that stand in front of dsh's own packages.
func (p *profile) checkCopies() (findings []Finding) {
	linksPackages := semver.Compare(p.host.Version, "0.2.0-0") < 0 // later versions resolve them in memory
	for _, name := range p.hostPackagesIn("node_modules") {
		f := Finding{Status: Warn, File: path.Join("node_modules", name, manifestFile),
			Message: "a second copy of " + name + " hides dsh's own",
			Fix:     "remove or update the plugin that has it under dependencies: see " + p.command("why %s", name)}
		if name == "@deepseek-ai/dsh-tools" && linksPackages {
			f.Status, f.Message = Danger, f.Message+": every tool call fails"
		}
		findings = append(findings, f)
	}
	if linksPackages {
		for _, name := range p.hostPackagesIn("../node_modules") {
			findings = append(findings, Finding{Status: Danger, File: path.Join("../node_modules", name, manifestFile),
				Message: "dsh does not boot, as a folder stands where it links " + name, Fix: "delete the folder"})
		}
	}
	return findings
}

func (p *profile) hostPackagesIn(folder string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(p.dir, folder, "@deepseek-ai")) // most profiles have none
	for _, entry := range entries {
		name := "@deepseek-ai/" + entry.Name()
		_, provided := p.host.Package(name)
		if entry.IsDir() && host.Owns(name) && (provided || !p.host.Installed() && !p.isPlugin(name)) {
			names = append(names, name)
		}
	}
	return names
}

func (p *profile) isPlugin(name string) bool {
	return slices.ContainsFunc(p.members, func(m *member) bool { return m.name == name && m.result != nil })
}

func (p *profile) checkAllowBuilds() []Finding {
	const file = "pnpm-workspace.yaml"
	data, findings := p.readOptional(file)
	var settings struct {
		AllowBuilds map[string]yaml.Node `yaml:"allowBuilds"`
	}
	if err := yaml.Unmarshal([]byte(core.DecodeText(data)), &settings); err != nil {
		return []Finding{{Status: Danger, File: file, Message: "no plugin can be added, as pnpm cannot read its settings: " + err.Error(),
			Fix: "correct the YAML; allowBuilds maps each package to true or false"}}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.AllowBuilds)) {
		if value := settings.AllowBuilds[name]; value.ShortTag() != "!!bool" {
			findings = append(findings, Finding{Status: Danger, File: file, Line: value.Line,
				Message: fmt.Sprintf("allowBuilds has %q for %s, so later installs fail", value.Value, name), Fix: "write true or false"})
		}
	}
	return findings
}

// applyExemptions lets through the gate what the user has allowed, and reports the records that dsh ignores.
func (p *profile) applyExemptions() []Finding {
	const file = "compatibility.json"
	data, findings := p.readOptional(file)
	if data == nil || !p.host.Rules().PeerGate {
		return findings
	}
	ignored := func(at field, message string) Finding {
		return Finding{Status: Warn, File: file, Line: at.line, Message: message, Fix: `write exact versions: {"NAME@1.2.3": ["` + p.host.Version + `"]}`}
	}
	records, err := parseManifest(data)
	if err != nil {
		return []Finding{ignored(records, "dsh cannot read the exemptions: "+err.Error())}
	}
	for _, record := range records.children {
		inexact := func(f field) bool { return !semver.Valid(f.text) }
		at := strings.LastIndex(record.key, "@")
		if at < 1 || !semver.Valid(record.key[at+1:]) || !record.isList() || slices.ContainsFunc(record.children, inexact) {
			findings = append(findings, ignored(record, "dsh ignores the exemption for "+record.key))
		} else if slices.ContainsFunc(record.children, func(f field) bool { return f.text == p.host.Version }) {
			p.exempt(record.key)
		}
	}
	return findings
}

func (p *profile) exempt(release string) {
	for _, m := range p.members {
		if m.result != nil && m.release() == release {
			soften(m.result, "peers", "exempted in compatibility.json, else: ")
		}
	}
}

func (m *member) release() string {
	return strings.TrimSuffix(cmp.Or(m.result.Name, m.name)+"@"+m.result.Version, "@")
}

// checkUpgrade lists the plugins that fail on the version asked about, each with what its user can do.
func (p *profile) checkUpgrade() (findings []Finding) {
	for _, m := range p.members {
		if m.result == nil || m.result.Verdict != Danger {
			continue
		}
		failed := slices.DeleteFunc(slices.Clone(m.result.Checks), func(c Check) bool { return c.Status != Danger })
		fix := "get a release made for it with " + p.command("add %s@latest", m.name) + ", or run " + p.command("remove %s", m.name)
		if len(failed) == 1 && failed[0].ID == "peers" {
			fix += "; or accept the risk with " + p.command("allow-version %s --dsh-version %s --accept-risk", m.release(), p.host.Version)
		}
		findings = append(findings, m.at.finding(Danger, fmt.Sprintf("%s fails on dsh %s: %s", m.release(), p.host.Version, failed[0].Message), fix))
	}
	return findings
}
