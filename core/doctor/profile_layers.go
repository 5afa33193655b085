package doctor

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/doctor/patch"
)

// checkLayers lays the bundles and the user's patches over each other, as a boot does.
func (p *profile) checkLayers() []Finding {
	var names []string
	var added []*patch.Patch
	for _, m := range p.members {
		if m.builtIn && (m.patches != nil || !p.host.Installed()) {
			names = append(names, m.name)
		} else {
			added = append(added, m.patches...)
		}
	}
	for _, bundled := range added {
		bundled.File = path.Join("node_modules", bundled.Owner, bundled.File)
	}
	builtIn, complete := p.host.Layers(names...)
	own, findings := p.userPatches()
	added = append(added, own...)
	layered := layer(builtIn, added)
	for _, clash := range layered.collisions {
		findings = append(findings, collisionFinding(clash, p.host))
	}
	for _, skipped := range layered.skipped {
		// The home's patch serves every profile, so it may well name rows of another.
		if !skipped.Unsure() || complete && skipped.Patch.File != homePatch {
			findings = append(findings, skippedFinding(skipped))
		}
	}
	for _, row := range layered.rows {
		switch name := row.Package(); {
		case !slices.Contains(added, row.Patch) || row.Disabled == patch.Computed:
		case p.lacks(row):
			findings = append(findings, rowFinding(row, Danger, "a row names "+row.Name+", which is in neither the profile nor dsh",
				"run "+p.command("add %s", name)+", or delete the row"))
		case slices.Contains(own, row.Patch) && name != "" && !p.has(name) && p.host.Provides(name): // a plugin's rows are in its own check
			findings = append(findings, hostRowFindings(p.host, row, Danger)...)
		}
	}
	if !complete && slices.ContainsFunc(added, hasRowIDs) {
		findings = append(findings, rowsUnknown(manifestFile, p.host))
	}
	return findings
}

func (p *profile) lacks(row patch.Row) bool {
	name := row.Package()
	_, removed := p.host.Removed(row.Name)
	unknown := !p.host.Installed() && strings.HasPrefix(name, hostScope) && !removed
	return name != "" && !unknown && !p.has(name) && !p.host.Provides(name)
}

// The user's patches, from the profile's folder.
const (
	profilePatch = "cordis.patch.yml"
	homePatch    = "../../cordis.patch.yml"
)

func (p *profile) userPatches() (patches []*patch.Patch, findings []Finding) {
	for _, file := range []string{profilePatch, homePatch} {
		data, unread := p.readOptional(file)
		if findings = append(findings, unread...); data == nil {
			continue
		}
		if parsed, err := patch.Parse("", file, data); err != nil {
			findings = append(findings, unparsedPatch(file, err, true))
		} else {
			patches, findings = append(patches, parsed), append(findings, misspeltKeys(parsed)...)
		}
	}
	return patches, findings
}

// readOptional gives no data if the file is absent or unreadable, and for the latter a finding.
func (p *profile) readOptional(file string) ([]byte, []Finding) {
	data, err := core.ReadFoundAt(filepath.Join(p.dir, file), core.MaxSettingsFile)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return data, nil
	}
	return nil, []Finding{unreadFile(file, err)}
}
