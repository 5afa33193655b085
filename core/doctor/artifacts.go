package doctor

import (
	"fmt"
	"slices"
)

func checkArtifacts(p *plugin) (findings []Finding) {
	rules := p.host.Rules()
	for _, named := range p.patchFields() {
		if file, ok := inPackage(named.text); ok && !hasFile(p.Files, file) {
			findings = append(findings, p.stopsBoot(p.missingArtifact("the patch", file, named.line), rules.BadBundleFatal))
		}
	}
	for _, entry := range p.entries {
		at := field{line: entry.line}
		switch {
		case entry.outside != "":
			findings = append(findings, at.finding(Danger, "the entry point "+entry.outside+" is outside the package", leavesPackage))
		case entry.path == "":
			findings = append(findings, at.finding(Danger,
				fmt.Sprintf("dsh loads %s%s, for which exports names no file in the package", p.name, entry.subpath[1:]),
				fmt.Sprintf(`add %q: "./FILE.js" to exports`, entry.subpath)))
		case !hasFile(p.Files, entry.path):
			missing := p.missingArtifact("the entry point", entry.path, entry.line)
			findings = append(findings, p.stopsBoot(missing, rules.LoadFailureFatal && entry.role != roleClient))
		}
	}
	return findings
}

// missingArtifact says why a file would not arrive, which decides the fix.
func (p *plugin) missingArtifact(what, file string, line int) Finding {
	at, what := field{line: line}, what+" "+file
	makers := slices.Concat(p.buildScripts(), p.installScripts())
	switch {
	case hasFile(p.Committed, file) && p.manifest.get("files").isList():
		return at.finding(Danger, what+` would not be installed, because "files" leaves it out`, fmt.Sprintf(`add %q to "files"`, file))
	case hasFile(p.Committed, file):
		return at.finding(Danger, what+" would not be installed, because an ignore file leaves it out",
			fmt.Sprintf(`add a "files" list that includes %q`, file))
	case len(makers) > 0:
		return at.finding(Warn, fmt.Sprintf("%s exists only if the %s script runs and makes it", what, makers[0].key),
			"install a built package from a registry, or commit "+file)
	case p.fromRepository() && hasFile(p.Present, file):
		return at.finding(Danger, what+" is ignored by git, so an install from git lacks it",
			"commit it with `git add -f "+file+"`, or publish a built package and check that")
	case p.fromRepository():
		return at.finding(Danger, what+" is not committed, and installing does not build it",
			"commit "+file+", or install a built package from a registry")
	}
	return at.finding(Danger, what+" is not in the package", fmt.Sprintf(`build before packing, and make sure that "files" covers %q`, file))
}

// stopsBoot says so when a danger takes all of this host down, and not only the plugin.
func (p *plugin) stopsBoot(finding Finding, fatal bool) Finding {
	if fatal && finding.Status == Danger && p.host.Known() {
		finding.Message += "; this dsh then does not boot"
	}
	return finding
}
