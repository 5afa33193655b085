package doctor

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"dshkit/core/doctor/semver"
)

const leavesPackage = "name a file inside the package, by its path from the package's root"

func checkBundle(p *plugin) []Finding {
	if !p.manifest.exists() {
		return p.unreadable
	}
	findings := slices.Concat(p.unreadable, p.patchFieldFindings(), p.platformFindings(), p.clientFieldFindings())
	if p.name == "" {
		findings = append(findings, p.manifest.get("name").finding(Warn,
			"the package has no name for its rows to refer to", `add "name"`))
	}
	return findings
}

func (p *plugin) patchFieldFindings() (findings []Finding) {
	declared := p.manifest.get("dsh", "bundle", "patch")
	if written, meant := p.manifest.misspelt("dsh", "bundle", "patch"); written.exists() {
		return []Finding{written.finding(Danger, fmt.Sprintf("dsh ignores the key %q, so it finds no dsh.bundle.patch and never loads the package", written.key),
			fmt.Sprintf("write %q", meant))}
	}
	if !declared.exists() {
		return []Finding{declared.finding(Danger,
			"dsh.bundle.patch is missing, so dsh installs the package but never loads it",
			`add "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}, with a patch that inserts the plugin's row`)}
	}
	if declared.isList() && p.host.Known() && !p.host.Rules().PatchList {
		findings = append(findings, declared.finding(Danger,
			fmt.Sprintf("dsh.bundle.patch is a list, but dsh %s takes only one path", p.host.Version),
			"join the patches into one file, and name it in a string"))
	}
	for _, named := range p.patchFields() {
		if named.text == "" {
			findings = append(findings, named.finding(Danger, "dsh.bundle.patch is not a path", `write it as "./cordis.patch.yml"`))
		} else if _, ok := inPackage(named.text); !ok {
			findings = append(findings, named.finding(Danger, "the patch "+named.text+" is outside the package", leavesPackage))
		}
	}
	return findings
}

const platformNames = "aix android darwin freebsd haiku linux openbsd sunos win32 cygwin netbsd wsl"

// platformFindings only warns: which release of 0.2 first reads the list is not known, and the plugin may be meant for another machine.
func (p *plugin) platformFindings() []Finding {
	list := p.manifest.get("dsh", "bundle", "platforms")
	if !list.exists() || p.host.Known() && semver.Compare(p.host.Version, "0.2.0-0") < 0 {
		return nil
	}
	const fix = "list some of these, or remove the field: " + platformNames
	if !list.isList() || len(list.children) == 0 {
		return []Finding{list.finding(Warn, "dsh.bundle.platforms is not a list of at least one platform", fix)}
	}
	var listed []string
	for _, platform := range list.children {
		if !slices.Contains(strings.Fields(platformNames), platform.text) {
			return []Finding{platform.finding(Warn, fmt.Sprintf("dsh.bundle.platforms has %q, which is no platform of dsh's", platform.text), fix)}
		}
		listed = append(listed, platform.text)
	}
	if here := thisPlatform(); !slices.Contains(listed, here) {
		return []Finding{list.finding(Warn, fmt.Sprintf("the bundle is only for %s, and this machine is %s", strings.Join(listed, ", "), here),
			fmt.Sprintf("use it there; or, if it works here, add %q to dsh.bundle.platforms", here))}
	}
	return nil
}

// thisPlatform is Node's name for this system.
func thisPlatform() string { return strings.Replace(runtime.GOOS, "windows", "win32", 1) }

func (p *plugin) clientFieldFindings() (findings []Finding) {
	client := p.manifest.get("dsh", "client")
	if platform := client.get("platform"); client.isObject() && !platform.isString() {
		findings = append(findings, platform.finding(Danger, "dsh.client needs a platform", `add "platform": "web" to dsh.client`))
	}
	for _, list := range []field{client.get("inject"), client.get("external")} {
		if list.exists() && (!list.isList() || slices.ContainsFunc(list.children, func(f field) bool { return !f.isString() })) {
			findings = append(findings, list.finding(Danger, "dsh.client."+list.key+" is not a list of strings", `write it as ["NAME", …]`))
		}
	}
	for _, module := range client.get("external").children {
		if module.isString() && module.text == p.name {
			findings = append(findings, module.finding(Danger, "dsh.client.external names the package itself", "remove "+p.name+" from that list"))
		}
	}
	return findings
}
