package doctor_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"dshkit/core"
	"dshkit/core/doctor"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

const (
	inProfile  = "profiles/web/"
	inNotes    = inProfile + "node_modules/notes/"
	notesPatch = "- insert:\n    - {id: notes, name: notes}\n"
)

func notesManifest(more string) string {
	return `{"name": "notes", "version": "1.0.0", "type": "module", "main": "index.js", "dsh": {"bundle": {"patch": "p.yml"}}` + more + "}"
}

// healthyHome writes a dsh home with an installation and one plugin, and then the changes.
func healthyHome(t *testing.T, changes map[string]string) string {
	t.Helper()
	const scope, bundle = "dsh/node_modules/@deepseek-ai/", `{"dsh": {"bundle": {"patch": "p.yml"}}}`
	files := map[string]string{
		scope + "dsh/package.json": `{"name": "@deepseek-ai/dsh", "version": "0.1.1-rc.2", "dependencies": {"@deepseek-ai/dsh-base": "*",
			"@deepseek-ai/dsh-web-app": "*", "@deepseek-ai/dsh-headless": "*", "@deepseek-ai/dsh-tools": "*"}}`,
		scope + "dsh-tools/package.json":    "{}",
		scope + "dsh-tools/index.js":        "",
		scope + "dsh-base/package.json":     bundle,
		scope + "dsh-base/p.yml":            "- insert: [{id: approval, name: a}, {id: sandbox-policy, name: b}, {id: bash-sandbox, name: c}]",
		scope + "dsh-web-app/package.json":  bundle,
		scope + "dsh-web-app/p.yml":         "- insert: [{id: storage, name: d}]",
		scope + "dsh-headless/package.json": bundle,
		scope + "dsh-headless/p.yml":        "[]",
		inProfile + "package.json":          `{"dependencies": {"notes": "1"}, "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "notes"]}}}`,
		inProfile + "cordis.patch.yml":      "# mine\n[]\n",
		inNotes + "package.json":            notesManifest(""),
		inNotes + "p.yml":                   notesPatch,
		inNotes + "index.js":                "export function apply() {}",
	}
	maps.Copy(files, changes)
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	home := filepath.Join(t.TempDir(), "my 家")
	if err := os.CopyFS(home, tree); err != nil {
		t.Fatal(err)
	}
	return home
}

// hostIn gives the home's installation, or a bare version.
func hostIn(t *testing.T, home, version string) *host.Host {
	t.Helper()
	options := host.Options{Version: version}
	if version == "" {
		options.Dir = filepath.Join(home, "dsh")
	}
	h, err := host.Find(options)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// expectFinding wants a line that has want, or with no want, no finding at all.
func expectFinding(t *testing.T, report doctor.Report, want string) {
	t.Helper()
	var got string
	for _, result := range report.Results() {
		for _, c := range result.Checks {
			for _, f := range c.Findings {
				if !c.Advice() {
					got += fmt.Sprintf("%s %s %s:%d %s; %s\n", f.Status, c.ID, f.File, f.Line, f.Message, f.Fix)
				}
			}
		}
	}
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("want %q in:\n%s", want, got)
	}
}

func TestPatchAndPermissions(t *testing.T) {
	for _, tc := range []struct{ version, more, want string }{
		{},
		{more: "    - id: b\n      name: @acme/b\n", want: "danger patch p.yml:4 dsh does not boot, as it cannot read the patch: a value without quotes cannot start with @; put it in quotes: '@acme/b'"},
		{more: "    - {id: approval, name: notes}", want: `danger patch p.yml:3 the row id "approval" is already taken by @deepseek-ai/dsh-base`},
		{more: "    - {id: notes, name: notes}", want: `danger patch p.yml:3 the row id "notes" is already taken by line 2`},
		{more: "    - {id: storage, name: notes}", want: "warn patch p.yml:3 in a profile with that bundle"},
		{more: "- {id: storage, config: {a: 1}}"},
		{more: "- {id: absent, config: {a: 1}}", want: "warn patch p.yml:3 dsh skips an entry"},
		{more: "    - {id: b, name: absent}", want: "danger patch p.yml:3 a row names absent"},
		{more: "    - {id: b, name: '@deepseek-ai/dsh-tools'}"},
		{version: "0.1.5-rc.2", more: "    - {id: file-upload, name: notes}", want: `danger patch p.yml:3 the row id "file-upload"`},
		{version: "0.1.1-rc.2", more: "    - {id: file-upload, name: notes}", want: "skip patch p.yml:0 without dsh's own patches"},
		{version: "0.2.0-rc.1", more: "    - {id: b, name: '@deepseek-ai/dsh-code-runtime'}", want: "removed; name @deepseek-ai/dsh-ptc-runtime"},
		{more: "- {id: approval, disabled: no}", want: "warn permissions p.yml:3 it turns off dsh's approval row"},
		{more: "- {id: approval, config: {policy: never}}", want: "warn permissions p.yml:3 policy: never"},
		{more: "- {id: sandbox-policy, config: {mode: danger-full-access}}", want: "warn permissions p.yml:3 mode: danger-full-access"},
		{more: "- {id: sandbox-policy, config: {workspaceRoot: /}}", want: "warn permissions p.yml:3 it replaces the settings"},
		{more: "- {id: sandbox-policy, config: {mode: read-only}}"},
		{more: "- {id: notes, config: {a: {__jsExpr: ctx.x}}}", want: "warn permissions p.yml:3 dsh runs this as JavaScript"},
		{more: "# !!js danger-full-access"},
	} {
		t.Run(tc.more, func(t *testing.T) {
			home := healthyHome(t, map[string]string{inNotes + "p.yml": notesPatch + tc.more})
			report, err := doctor.Examine(t.Context(), []string{filepath.Join(home, inNotes)}, hostIn(t, home, tc.version), source.Options{Dir: home})
			if err != nil {
				t.Fatal(err)
			}
			expectFinding(t, report, tc.want)
		})
	}
}

func TestProfile(t *testing.T) {
	const user, workspace, exemptions = inProfile + "cordis.patch.yml", inProfile + "pnpm-workspace.yaml", inProfile + "compatibility.json"
	type files = map[string]string
	stale := notesManifest(`, "peerDependencies": {"@deepseek-ai/dsh-tools": "^0.1.0-rc.6"}`)
	for _, tc := range []struct {
		name, version string
		changes       files
		want          string
	}{
		{name: "healthy"},
		{"listed without a bundle", "", files{inNotes + "package.json": `{"name": "notes"}`}, "danger bundle package.json"},
		{"listed but absent", "", files{inProfile + "package.json": `{"dsh": {"profile": {"bundles": ["gone"]}}}`}, `danger bundle package.json:1 the bundle "gone"`},
		{"a library", "", files{inProfile + "package.json": `{"dependencies": {"notes": "1"}}`, inNotes + "package.json": "{}"}, ""},
		{"switched off", "", files{inProfile + "package.json": `{"dependencies": {"notes": "1"}}`, inNotes + "p.yml": ""}, "warn patch p.yml:0 if it is switched on"},
		{"marked manifest", "", files{inProfile + "package.json": "\ufeff{}"}, "danger bundle package.json:1 dsh does not boot"},
		{"built-in id", "", files{inNotes + "p.yml": "- insert: [{id: approval, name: notes}]"}, "danger patch node_modules/notes/p.yml:1 the row id"},
		{"id of another profile", "", files{inNotes + "p.yml": "- insert: [{id: storage, name: notes}]"}, ""},
		{"inserted again", "", files{user: notesPatch}, `danger patch cordis.patch.yml:2 the row id "notes" is already taken by notes`},
		{"changed by the user", "", files{user: "- {id: notes, config: {a: 1}}"}, ""},
		{"entries after []", "", files{user: "[]\n- id: notes\n"}, "danger patch cordis.patch.yml:1 dsh does not boot"},
		{"broken home patch", "", files{"cordis.patch.yml": ""}, "danger patch ../../cordis.patch.yml"},
		{"home patch for another profile", "", files{"cordis.patch.yml": "- {id: storage, disabled: true}"}, ""},
		{"row left behind", "", files{user: "- insert: [{name: gone}]"}, "danger patch cordis.patch.yml:1 a row names gone"},
		{"second copy", "", files{inProfile + "node_modules/@deepseek-ai/dsh-tools/package.json": "{}"}, "hides dsh's own: every tool call fails"},
		{"harmless copy", "", files{inProfile + "node_modules/@deepseek-ai/schemastery/package.json": "{}"}, ""},
		{"folder for a link", "", files{"profiles/node_modules/@deepseek-ai/dsh-tools/package.json": "{}"}, "danger dependencies ../node_modules"},
		{"placeholder", "", files{workspace: "allowBuilds:\n  notes: set this to true or false\n"}, "danger scripts pnpm-workspace.yaml:2"},
		{"builds decided", "", files{workspace: "\ufeffallowBuilds:\r\n  notes: true\r\n  other: false"}, ""},
		{"upgrade", "0.2.0-rc.2", files{inNotes + "package.json": stale}, "`dsh plugin --profile web allow-version notes@1.0.0 --dsh-version 0.2.0-rc.2 --accept-risk`"},
		{"exempted", "0.2.0-rc.2", files{inNotes + "package.json": stale, exemptions: `{"notes@1.0.0": ["0.2.0-rc.2"]}`}, "warn peers package.json:1 exempted"},
		{"exempted for another", "0.2.0-rc.2", files{inNotes + "package.json": stale, exemptions: `{"notes@1.0.0": ["0.2.0-rc.1"]}`}, "danger upgrade"},
		{"inexact exemption", "0.2.0-rc.2", files{exemptions: `{"notes": ["0.2.0-rc.2"]}`}, "warn peers compatibility.json:1 dsh ignores"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			home := healthyHome(t, tc.changes)
			report, err := doctor.CheckProfile(home, "web", hostIn(t, home, tc.version))
			if err != nil {
				t.Fatal(err)
			}
			expectFinding(t, report, tc.want)
		})
	}
}

func TestProfileMustExist(t *testing.T) {
	home := healthyHome(t, nil)
	for name, code := range map[string]core.Code{"absent": core.NotFound, "../web": core.Usage, "node_modules": core.Usage} {
		if _, err := doctor.CheckProfile(home, name, &host.Host{}); !core.HasCode(err, code) {
			t.Errorf("%s: %v, want %s", name, err, code)
		}
	}
}
