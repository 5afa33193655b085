package doctor

import (
	"fmt"

	"dshkit/core/doctor/script"
)

// checkCode lists what the code can do with the user's rights. None of it is a fault, so none is worse than Warn.
func checkCode(p *plugin) (findings []Finding) {
	graph := p.importGraph()
	if graph.err != nil {
		return []Finding{{Status: Skip, Message: "the code could not be read: " + graph.err.Error()}}
	}
	for _, m := range graph.modules {
		if m.err != nil {
			findings = append(findings, m.finding(Skip, 0, "its code could not be read: "+m.err.Error(), "read the file yourself"))
			continue
		}
		for _, use := range m.Uses {
			findings = append(findings, m.finding(Warn, use.Line, fmt.Sprintf("%s (%s)", use.Action, use.Through), whatToRead(use.Action)))
		}
	}
	if len(graph.modules) == 0 && len(p.entries) > 0 {
		return []Finding{noEntryPoint()}
	}
	return findings
}

func noEntryPoint() Finding {
	return Finding{Status: Skip, Message: "no entry point would be installed, so there is no code to read"}
}

func whatToRead(action script.Action) string {
	switch action {
	case script.StartsProcesses:
		return "before installing, read which commands it runs"
	case script.EvaluatesCode:
		return "before installing, read where the evaluated text comes from"
	case script.UsesNetwork:
		return "before installing, read what it sends and where"
	default:
		return "before installing, read where the secret goes"
	}
}
