package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/node"
	"dshkit/core/doctor/patch"
	"dshkit/core/doctor/source"
)

func checkPatch(p *plugin) []Finding {
	findings := slices.Clone(p.unparsed)
	var own patch.Tree
	for _, parsed := range p.patches {
		own.Apply(parsed)
		findings = append(findings, misspeltKeys(parsed)...)
	}
	for _, row := range own.Active() {
		findings = append(findings, p.judgeRow(row)...)
	}
	// An installed plugin is layered with the rest of its profile.
	if p.Kind != source.KindInstalled && len(p.patches) > 0 {
		findings = append(findings, p.layerAlone(p.patches)...)
	}
	return findings
}

func misspeltKeys(parsed *patch.Patch) (findings []Finding) {
	for _, key := range parsed.Misspelt {
		findings = append(findings, Finding{Status: Warn, File: parsed.File, Line: key.Line,
			Message: fmt.Sprintf("dsh ignores the key %q", key.Key), Fix: fmt.Sprintf("write %q, if that is meant", key.Value)})
	}
	return findings
}

func unparsedPatch(file string, err error, fatal bool) Finding {
	f := Finding{Status: Danger, File: file, Message: "dsh skips the bundle, as it cannot read the patch: " + err.Error()}
	if fatal {
		f.Message = "dsh does not boot, as it cannot read the patch: " + err.Error()
	}
	if syntax, ok := errors.AsType[*patch.SyntaxError](err); ok {
		f.Line, f.Fix = syntax.Line, syntax.Fix
	}
	return f
}

func rowFinding(row patch.Row, status Status, message, fix string) Finding {
	return Finding{Status: status, Message: message, Fix: fix, File: row.Patch.File, Line: row.Line}
}

// judgeRow asks whether dsh finds the module that a row names. The plugin's own are its entry points.
func (p *plugin) judgeRow(row patch.Row) []Finding {
	status := Danger
	if row.Disabled == patch.Computed {
		status = Warn
	}
	report := func(status Status, fix, format string, args ...any) []Finding {
		return []Finding{rowFinding(row, status, fmt.Sprintf(format, args...), fix)}
	}
	name := row.Package()
	removal, removed := p.host.Removed(row.Name)
	switch {
	case row.Name == "":
		return report(status, "add name: '"+p.name+"'", "the row %q names no module", row.ID)
	case strings.HasPrefix(row.Name, "."):
		if !p.host.Rules().LoadFailureFatal {
			status = Warn
		}
		return report(status, "name the package, or a subpath that it exports: '"+p.name+"'",
			"early versions of dsh look for %s in the profile, not in the plugin", row.Name)
	case name == "" || name == p.name || p.brings(name):
		return nil
	case removed:
		return report(status, "name "+cmp.Or(removal.Instead, "another module, or delete the row"),
			"a row names %s, which dsh %s removed", row.Name, removal.Since)
	case p.host.Provides(name):
		return hostRowFindings(p.host, row, status)
	case !p.host.Installed() && strings.HasPrefix(name, hostScope):
		return report(Skip, howToReadHost(p.host), "cannot tell whether dsh has %s", name)
	case p.Kind == source.KindInstalled:
		return nil // its profile tells
	case p.manifest.get("peerDependencies", name).exists():
		return report(Warn, "add "+name+" to the profile first", "a row names the peer %s, and dsh installs no peers", name)
	}
	return report(status, "name '"+p.name+"', or add "+name+" to dependencies",
		"a row names %s, which is not this package, a dependency of it or a part of dsh", name)
}

// hostRowFindings asks whether a package of dsh exports the subpath that a row names.
func hostRowFindings(h *host.Host, row patch.Row, status Status) []Finding {
	name, subpath := node.Split(row.Name)
	pkg, err := h.Modules().Package(name)
	if err != nil {
		return []Finding{rowFinding(row, Skip, "dsh's "+name+" could not be read: "+err.Error(), "install dsh again")}
	}
	if _, err := pkg.Export(subpath, node.Import); err != nil {
		return []Finding{rowFinding(row, status, fmt.Sprintf("a row names %s, which dsh %s does not export", row.Name, h.Version),
			`name a subpath that the "exports" of `+name+" lists, or delete the row")}
	}
	return nil
}

func (p *plugin) brings(name string) bool {
	return p.manifest.get("dependencies", name).exists() || p.manifest.get("optionalDependencies", name).exists()
}

// layerAlone lays the patches over each profile that dsh starts from. A clash in
// only one of them is a danger if the plugin is made for that one.
func (p *plugin) layerAlone(patches []*patch.Patch) (findings []Finding) {
	web, complete := p.host.Layers(host.Base, host.Web)
	headless, headlessComplete := p.host.Layers(host.Base, host.Headless)
	complete = complete && headlessComplete
	inWeb, inHeadless := layer(web, patches), layer(headless, patches)
	for _, clash := range slices.Concat(inWeb.collisions, inHeadless.collisions) {
		if !slices.Contains(patches, clash.Second.Patch) {
			continue
		}
		f := collisionFinding(clash, p.host)
		forWeb := p.manifest.get("dsh", "client").exists()
		if owner := clash.First.Patch.Owner; owner == host.Headless || owner == host.Web && !forWeb {
			f.Status, f.Message = Warn, "in a profile with that bundle, "+f.Message
		}
		findings = append(findings, f)
	}
	alsoInHeadless := map[patch.Row]bool{}
	for _, skipped := range inHeadless.skipped {
		alsoInHeadless[skipped.Row] = true
	}
	for _, skipped := range inWeb.skipped {
		if alsoInHeadless[skipped.Row] && (complete || !skipped.Unsure()) {
			findings = append(findings, skippedFinding(skipped))
		}
	}
	if !complete && slices.ContainsFunc(patches, hasRowIDs) {
		findings = append(findings, rowsUnknown(patches[0].File, p.host))
	}
	return findings
}

type layering struct {
	rows       []patch.Row // the active ones
	collisions []patch.Collision
	skipped    []patch.Skipped // of the patches on top
}

func layer(builtIn, onTop []*patch.Patch) (result layering) {
	var tree patch.Tree
	for _, p := range builtIn {
		tree.Apply(p)
	}
	for _, p := range onTop {
		result.skipped = append(result.skipped, tree.Apply(p)...)
	}
	result.rows, result.collisions = tree.Active(), tree.Collisions()
	return result
}

func collisionFinding(clash patch.Collision, h *host.Host) Finding {
	first, effect := clash.First.Patch, "dsh does not boot"
	if !h.Rules().DuplicateFatal {
		effect = "dsh does not boot, or drops the earlier row"
	}
	by := cmp.Or(first.Owner, first.File)
	if first == clash.Second.Patch {
		by = fmt.Sprintf("line %d", clash.First.Line)
	}
	return rowFinding(clash.Second, Danger, fmt.Sprintf("the row id %q is already taken by %s: %s", clash.Second.ID, by, effect),
		fmt.Sprintf("give the row another id; or, to change the existing row, write `- id: %s` without insert", clash.Second.ID))
}

func skippedFinding(skipped patch.Skipped) Finding {
	return rowFinding(skipped.Row, Warn, "dsh skips an entry: "+skipped.Reason,
		"correct its id and name, or put a new row under `- insert:`")
}

// hasRowIDs reports whether a patch changes a row or inserts one with an id. If not, dsh's own rows cannot matter to it.
func hasRowIDs(p *patch.Patch) bool {
	return slices.ContainsFunc(p.Entries, func(entry patch.Entry) bool {
		return entry.ID != "" || slices.ContainsFunc(entry.Insert, func(row patch.Row) bool { return row.ID != "" })
	})
}

func rowsUnknown(file string, h *host.Host) Finding {
	return Finding{Status: Skip, File: file, Message: "without dsh's own patches, row ids were compared only with the few known ones", Fix: howToReadHost(h)}
}
