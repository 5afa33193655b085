package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
)

const pluginCorpus = "../../../shared/corpus/plugins"

type corpusFile struct {
	Role      role   `json:"role"`
	Subpath   string `json:"subpath"`
	Path      string `json:"path"`
	Committed bool   `json:"committed"`
	Packed    bool   `json:"packed"`
}

type corpusRow struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type corpusPlugin struct {
	Name     string `json:"name"`
	Manifest bool   `json:"manifest_present"`
	Bundle   bool   `json:"bundle_declared"`
	Patches  []struct {
		Path        string      `json:"path"`
		Packed      bool        `json:"packed"`
		Parses      bool        `json:"parses"`
		Inserted    []corpusRow `json:"inserted"`
		Expressions int         `json:"js_expressions"`
	} `json:"patches"`
	Entries      []corpusFile `json:"entry_points"`
	Scripts      []string     `json:"lifecycle_scripts"`
	Builds       bool         `json:"git_install_builds"`
	HostPackages []string     `json:"host_packages_in_dependencies"`
	PeersAdmit   map[string]struct {
		Admit bool `json:"include_prerelease"`
	} `json:"dsh_peers_admit"`
}

// corpusFolder rebuilds a repository from its list of files. Scripts are empty.
func corpusFolder(t *testing.T, name string) string {
	t.Helper()
	listed, err := os.ReadFile(filepath.Join(pluginCorpus, name, "files.txt"))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for file := range strings.SplitSeq(strings.TrimSpace(string(listed)), "\n") {
		content, _ := os.ReadFile(filepath.Join(pluginCorpus, name, file))
		files[file] = string(content)
	}
	return packageFolder(t, files)
}

func TestPluginCorpus(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(pluginCorpus, "expected.json"))
	if err != nil {
		t.Skip("the plugin corpus is absent")
	}
	var expected struct {
		Hosts   []string                `json:"hosts"`
		Plugins map[string]corpusPlugin `json:"plugins"`
	}
	if err := json.Unmarshal(data, &expected); err != nil || len(expected.Plugins) == 0 {
		t.Fatalf("no expectations: %v", err)
	}
	for name, want := range expected.Plugins {
		t.Run(name, func(t *testing.T) {
			dir := corpusFolder(t, name)
			for _, version := range expected.Hosts {
				p := pluginIn(t, dir, version)
				want.compareChecks(t, p.examine(), version)
				want.compareFiles(t, p)
			}
		})
	}
}

func (want corpusPlugin) statuses(version string) map[string]Status {
	when := func(holds bool, status Status) Status {
		if holds {
			return status
		}
		return OK
	}
	statuses := map[string]Status{"source": OK, "bundle": when(!want.Bundle, Danger)}
	if !want.Manifest {
		return statuses
	}
	gated := version == "0.2.2-rc.1"
	installs := slices.ContainsFunc(want.Scripts, func(name string) bool { return strings.HasSuffix(name, "install") })
	statuses["scripts"] = when(want.Builds || installs, Warn)
	statuses["peers"] = when(!want.PeersAdmit[version].Admit, worse(Warn, when(gated, Danger)))
	statuses["dependencies"] = worse(when(len(want.HostPackages) > 0, Warn), when(!gated && slices.Contains(want.HostPackages, "@deepseek-ai/dsh-tools"), Danger))
	statuses["artifacts"] = OK
	for _, entry := range want.Entries {
		statuses["artifacts"] = worse(statuses["artifacts"], when(!entry.Packed, worse(Warn, when(entry.Committed || !want.Builds, Danger))))
	}
	for _, file := range want.Patches {
		if !file.Parses {
			statuses["patch"] = Danger
		}
	}
	return statuses
}

func (want corpusPlugin) compareChecks(t *testing.T, got Result, version string) {
	t.Helper()
	if got.Name != want.Name {
		t.Errorf("name = %q, want %q", got.Name, want.Name)
	}
	statuses := want.statuses(version)
	for _, check := range got.Checks {
		if status, ok := statuses[check.ID]; ok && check.Status != status {
			t.Errorf("on %s, %s = %s, want %s: %+v", version, check.ID, check.Status, status, check.Findings)
		}
	}
}

func (want corpusPlugin) compareFiles(t *testing.T, p *plugin) {
	t.Helper()
	entries := []corpusFile{}
	for _, entry := range p.entries {
		entries = append(entries, corpusFile{entry.role, entry.subpath, entry.path, hasFile(p.Committed, entry.path), hasFile(p.Files, entry.path)})
	}
	if diff := cmp.Diff(append([]corpusFile{}, want.Entries...), entries); diff != "" {
		t.Errorf("entry points (-want +got):\n%s", diff)
	}
	patches := p.patches
	for _, file := range want.Patches {
		if !file.Parses {
			continue // its check is Danger
		}
		if len(patches) == 0 || patches[0].File != file.Path {
			t.Fatalf("patch %s was not read: %+v", file.Path, p.unparsed)
		}
		parsed := patches[0]
		patches = patches[1:]
		var rows []corpusRow
		for _, row := range parsed.Inserted() {
			rows = append(rows, corpusRow{row.ID, row.Name})
		}
		if !slices.Equal(rows, file.Inserted) || len(parsed.Expressions) != file.Expressions {
			t.Errorf("rows %v and %d expressions, want %+v", rows, len(parsed.Expressions), file)
		}
	}
}
