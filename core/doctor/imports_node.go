package doctor

import (
	"fmt"
	"slices"
	"strings"

	"dshkit/core/doctor/node"
)

// builtinFindings judges an import of one of Node's own modules.
func builtinFindings(m *module, l link) (findings []Finding) {
	lacks := func(name, what string, line int) bool {
		switch releases := node.ReleasesWith(l.external, name); {
		case slices.Contains(releases, node.Usual):
			return false
		case l.Caught:
		case len(releases) == 0:
			findings = append(findings, m.finding(m.failure(l), line, "Node has no "+what, "check the name against Node's documentation"))
		default:
			findings = append(findings, m.finding(Warn, line, fmt.Sprintf("Node %s has %s, but Node %s does not", strings.Join(releases, " or "), what, node.Usual),
				"do without it, or run dsh on that release of Node"))
		}
		return true
	}
	if !lacks("default", l.external, l.Line) { // every module has that export
		for _, name := range l.Names {
			lacks(name.Text, name.Text+" in "+l.external, name.Line)
		}
	}
	return findings
}
