package doctor

import (
	"fmt"
	"slices"
	"strings"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/semver"
)

// checkPeers applies the host's version gate. A host with no gate loads the plugin
// anyway, so there a range that leaves it out is only the author's warning.
func checkPeers(p *plugin) (findings []Finding) {
	engines, peers := p.manifest.get("engines"), p.manifest.get("peerDependencies").children
	engine := engines.get("dsh")
	if !p.host.Known() {
		if engine.exists() || slices.ContainsFunc(peers, func(peer field) bool { return host.TracksVersion(peer.key) }) {
			return []Finding{{Status: Skip, Message: "its ranges need a dsh version to be tested against"}}
		}
		return nil
	}
	rules := p.host.Rules()
	if rules.EnginesGate && engines.exists() && !engines.isObject() {
		return []Finding{engines.finding(Danger, "dsh refuses a package whose engines is not an object", `write it as {"node": "…"}, or remove it`)}
	}
	if engine.exists() && !p.admitsHost(engine) {
		findings = append(findings, p.unmet(engine, "engines.dsh", rules.EnginesGate))
	}
	if rules.EnginesGate && engine.exists() {
		return findings // it decides alone
	}
	for _, peer := range peers {
		switch {
		case !peer.isString() && rules.PeerGate:
			findings = append(findings, peer.finding(Danger, "dsh refuses the package, as the range of "+peer.key+" is not a string", "write the range in quotes"))
		case !host.TracksVersion(peer.key), slices.Contains([]string{"workspace:^", "workspace:~", "workspace:*"}, peer.text):
		case !p.admitsHost(peer):
			findings = append(findings, p.unmet(peer, peer.key, rules.PeerGate))
		}
	}
	return findings
}

// admitsHost differs from npm as dsh does: prereleases count, and a blank range admits nothing.
func (p *plugin) admitsHost(versions field) bool {
	admits, err := semver.Satisfies(versions.text, p.host.Version, true)
	return err == nil && admits && strings.TrimSpace(versions.text) != ""
}

func (p *plugin) unmet(versions field, subject string, enforced bool) Finding {
	fix := fmt.Sprintf(`once the plugin is tested there, add "|| ^%s" to the range`, p.host.Version)
	fault := fmt.Sprintf("%s %q leaves out dsh %s", subject, versions.text, p.host.Version)
	if strings.TrimSpace(versions.text) == "" || !semver.ValidRange(versions.text) {
		fault, fix = fmt.Sprintf("%s %q is not a range", subject, versions.text), fmt.Sprintf(`write it as "^%s"`, p.host.Version)
	}
	if !enforced {
		return versions.finding(Warn, fault+"; this dsh loads the plugin anyway", fix)
	}
	return versions.finding(Danger, fault+", so dsh refuses the plugin", fmt.Sprintf(
		"%s; or take the risk with `dsh plugin --profile NAME allow-version %s@%s --dsh-version %s --accept-risk`",
		fix, p.name, p.version, p.host.Version))
}
