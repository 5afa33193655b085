package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/patch"
	"dshkit/core/doctor/source"
)

// A profile is one of dsh's folders of installed plugins.
type profile struct {
	name, dir string
	host      *host.Host
	manifest  field
	members   []*member // the listed bundles in order, then the other dependencies
}

// A member is a package that a profile's manifest names.
type member struct {
	name    string
	at      field // where it is named
	listed  bool  // in dsh.profile.bundles
	builtIn bool
	absent  bool
	patches []*patch.Patch
	result  *Result // nil unless it is an installed plugin
}

// CheckProfile checks each plugin of a profile in dsh's home, and all of them together.
func CheckProfile(home, name string, h *host.Host) (Report, error) {
	p := &profile{name: name, dir: filepath.Join(home, "profiles", name), host: h}
	data, err := p.readManifest()
	if err != nil {
		return Report{}, err
	}
	whole := &Result{Target: name, Name: name, Dir: p.dir}
	var plugins []Result
	if p.manifest, err = parseManifest(data); err != nil {
		whole.Checks = []Check{newCheck("bundle", []Finding{p.manifest.finding(Danger,
			"dsh does not boot, as it cannot read the profile's manifest: "+err.Error(), "save it as valid JSON, in UTF-8 without a byte order mark")})}
	} else {
		p.examineMembers()
		whole.Checks = p.checks()
		for _, m := range p.members {
			if m.result != nil {
				plugins = append(plugins, *m.result)
			}
		}
	}
	whole.Verdict = verdictOf(whole.Checks)
	return newReport(h, whole, plugins), nil
}

func (p *profile) readManifest() ([]byte, error) {
	if slices.Contains([]string{"", ".", "..", "node_modules"}, p.name) || strings.ContainsAny(p.name, `/\`) {
		return nil, core.Errorf(core.Usage, "%q is not a name for a profile", p.name).WithHint("give one such as --profile web")
	}
	data, err := core.ReadFoundAt(filepath.Join(p.dir, manifestFile), core.MaxSettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, p.notFound()
	} else if err != nil {
		return nil, core.Errorf(core.IO, "cannot read the profile in %s: %w", p.dir, err).WithHint("make its package.json a small, readable file")
	}
	return data, nil
}

func (p *profile) notFound() error {
	folder := filepath.Dir(p.dir)
	failure := core.Errorf(core.NotFound, "there is no profile %q in %s", p.name, folder)
	manifests, _ := fs.Glob(os.DirFS(folder), "*/"+manifestFile) // the pattern is valid
	if len(manifests) == 0 {
		return failure.WithHint("set DSH_HOME to dsh's home; this one has no profiles")
	}
	return failure.WithHint("name one of these: %s", strings.ReplaceAll(strings.Join(manifests, ", "), "/"+manifestFile, ""))
}

func (p *profile) bundles() field { return p.manifest.get("dsh", "profile", "bundles") }

func (p *profile) examineMembers() {
	for _, bundle := range p.bundles().children {
		p.members = append(p.members, &member{name: bundle.text, at: bundle, listed: true})
	}
	for _, dependency := range p.manifest.get("dependencies").children {
		if !slices.ContainsFunc(p.members, func(m *member) bool { return m.name == dependency.key }) {
			p.members = append(p.members, &member{name: dependency.key, at: dependency})
		}
	}
	inParallel(p.members, func(_ int, m *member) { p.examine(m) })
}

func (p *profile) examine(m *member) {
	_, removed := p.host.Removed(m.name)
	likelyProvided := !p.host.Installed() && host.TracksVersion(m.name) && !removed && !p.has(m.name)
	if m.builtIn = m.listed && (likelyProvided || p.host.Provides(m.name)); m.builtIn {
		m.patches = p.host.Bundle(m.name)
		return
	}
	if m.absent = !p.has(m.name); m.absent {
		return
	}
	pkg, err := source.Installed(p.folderOf(m.name))
	if m.absent = err != nil; m.absent {
		return
	}
	defer pkg.Close()
	installed := readPlugin(pkg, p.host)
	if !m.listed && !installed.manifest.get("dsh", "bundle").exists() {
		return // a library
	}
	result := installed.examine()
	result.Target, m.result = m.name, &result
	if m.listed {
		m.patches = installed.patches
		return
	}
	soften(m.result, "", "if it is switched on: ")
}

func (p *profile) folderOf(name string) string { return filepath.Join(p.dir, "node_modules", name) }

func (p *profile) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.folderOf(name), manifestFile))
	return err == nil && filepath.IsLocal(name)
}

// soften turns the dangers of one check, or with no id of all, into warnings.
func soften(result *Result, id, prefix string) {
	for i, c := range result.Checks {
		if c.Status != Danger || cmp.Or(id, c.ID) != c.ID {
			continue
		}
		for j, f := range c.Findings {
			if f.Status == Danger {
				c.Findings[j].Status, c.Findings[j].Message = Warn, prefix+f.Message
			}
		}
		result.Checks[i] = newCheck(c.ID, c.Findings)
	}
	result.Verdict = verdictOf(result.Checks)
}

func (p *profile) checks() []Check {
	checks := []Check{
		newCheck("host", hostFindings(p.host)),
		newCheck("bundle", p.checkBundles()),
		newCheck("peers", p.applyExemptions()),
		newCheck("patch", p.checkLayers()),
		newCheck("dependencies", p.checkCopies()),
		newCheck("scripts", p.checkAllowBuilds()),
	}
	if p.host.Source == "flag" || p.host.Source == "fetched" {
		checks = append(checks, newCheck("upgrade", p.checkUpgrade()))
	}
	return checks
}

func (p *profile) command(format string, args ...any) string {
	return "`dsh plugin --profile " + p.name + " " + fmt.Sprintf(format, args...) + "`"
}

func (p *profile) checkBundles() (findings []Finding) {
	if list := p.bundles(); list.exists() && !list.isList() {
		return []Finding{list.finding(Danger, "dsh.profile.bundles is not a list", `write "bundles": ["`+host.Base+`", …]`)}
	}
	effect := "dsh skips it"
	if p.host.Rules().BadBundleFatal {
		effect = "dsh does not boot"
	}
	for _, m := range p.members {
		const unlist = "take it out of dsh.profile.bundles"
		switch {
		case m.absent && m.listed:
			findings = append(findings, m.at.finding(Danger, fmt.Sprintf("the bundle %q is listed but not installed: %s", m.name, effect),
				"run "+p.command("add %s", m.name)+", or "+unlist))
		case m.absent:
			findings = append(findings, m.at.finding(Warn, "the dependency "+m.name+" is not installed", "run "+p.command("install")))
		case m.builtIn && p.host.Installed() && m.patches == nil:
			findings = append(findings, m.at.finding(Danger, fmt.Sprintf("%s is listed but is no bundle: %s", m.name, effect), unlist))
		}
	}
	return findings
}
