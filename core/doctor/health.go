package doctor

import (
	"io/fs"
	"slices"
	"strings"
)

func checkHealth(p *plugin) (findings []Finding) {
	advise := func(key, message, example string) {
		if f := p.manifest.get(key); strings.TrimSpace(f.text) == "" && len(f.children) == 0 {
			findings = append(findings, f.finding(Warn, message, `add "`+key+`": `+example))
		}
	}
	if !p.hasLicenceFile() {
		advise("license", "no licence says who may use it", `"MIT", or the licence that applies`)
	}
	advise("description", "no description says what it does", `"…" in one sentence`)
	advise("repository", "no repository says where its source is", `"github:OWNER/REPO"`)
	return findings
}

func (p *plugin) hasLicenceFile() bool {
	files, _ := fs.ReadDir(p.Files, ".") // the manifest was just read from there
	return slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		name, _, _ := strings.Cut(strings.ToLower(file.Name()), ".")
		return name == "license" || name == "licence" || name == "copying"
	})
}
