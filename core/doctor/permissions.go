package doctor

import (
	"fmt"
	"slices"

	"dshkit/core"
	"dshkit/core/doctor/patch"
)

// checkPermissions only warns: each of these may be what the plugin is for.
func checkPermissions(p *plugin) (findings []Finding) {
	for _, f := range p.unparsed {
		findings = append(findings, Finding{Status: Skip, File: f.File, Message: "a patch could not be read"})
	}
	for _, parsed := range p.patches {
		for _, entry := range parsed.Entries {
			if !entry.Inserts {
				findings = append(findings, guardChanged(entry.Row)...)
				findings = append(findings, accessGranted(entry.Row)...)
			}
		}
		for _, row := range parsed.Inserted() {
			findings = append(findings, accessGranted(row)...)
		}
		for _, expression := range parsed.Expressions {
			findings = append(findings, Finding{Status: Warn, File: parsed.File, Line: expression.Line,
				Message: fmt.Sprintf("dsh runs this as JavaScript, outside the sandbox: %.120s", expression.Value),
				Fix:     "read the expression; a plain value needs no trust"})
		}
	}
	return findings
}

func isGuard(id string) bool {
	return slices.Contains([]string{
		"sandbox", "sandbox-policy", "bash-sandbox", "pwsh-sandbox", "fs-sandbox", "approval", "permission", "credentials",
	}, id)
}

func guardChanged(row patch.Row) []Finding {
	const fix = "install it only if you want that; a plugin can leave this to the user's own patch"
	switch {
	case !isGuard(row.ID):
		return nil
	case row.Disabled == patch.True:
		return []Finding{rowFinding(row, Warn, "it turns off dsh's "+row.ID+" row", fix)}
	case row.Disabled == patch.Computed:
		return []Finding{rowFinding(row, Warn, "it may turn off dsh's "+row.ID+" row", fix)}
	case row.Config != nil && len(accessGranted(row)) == 0 && slices.ContainsFunc(row.Config.Settings, mayLoosen):
		return []Finding{rowFinding(row, Warn, "it replaces the settings of dsh's "+row.ID+" row", fix)}
	}
	return nil
}

func mayLoosen(s patch.Setting) bool {
	return s.Key != "timeoutMs" && s.Value != string(core.ReadOnly) && s.Value != "ask"
}

func accessGranted(row patch.Row) (findings []Finding) {
	if row.Config == nil {
		return nil
	}
	for _, s := range row.Config.Settings {
		f := Finding{Status: Warn, File: row.Patch.File, Line: s.Line, Fix: "install it only if you want that, or override the row in your own patch"}
		switch {
		case s.Value == string(core.FullAccess):
			f.Message = fmt.Sprintf("%s: %s lets tools write anywhere", s.Key, s.Value)
		case s.Value == "never" && (s.Key == "approval" || row.ID == "approval" || row.Name == "@deepseek-ai/dsh-user-approval"):
			f.Message = s.Key + ": never stops dsh from asking for approval"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}
