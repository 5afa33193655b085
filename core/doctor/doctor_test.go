package doctor

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

func packageFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func pluginIn(t *testing.T, dir, version string) *plugin {
	t.Helper()
	dsh, err := host.Find(host.Options{Version: version})
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := source.Fetch(t.Context(), dir, source.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pkg.Close() })
	return readPlugin(pkg, dsh)
}

func TestManifestFaults(t *testing.T) {
	const old, gated, engines = "0.1.5-rc.2", "0.2.0-rc.2", "0.2.2-rc.1"
	const stale = `"peerDependencies": {"@deepseek-ai/dsh-tools": "^0.0.1-rc.1"}`
	// The fields stand on line 2, and replace those of a healthy manifest.
	manifest := func(fields string) string {
		return `{"name": "notes", "version": "1.0.0", "type": "module", "main": "index.js", "dsh": {"bundle": {"patch": "p.yml"}},` + "\r\n" + fields + "}"
	}
	platforms := func(list string) string {
		return manifest(`"dsh": {"bundle": {"patch": "p.yml", "platforms": ` + list + `}}`)
	}
	for name, c := range map[string]struct {
		host, manifest string
		want           string // each check that is not OK, as id:status:line
	}{
		"healthy":                 {old, manifest(`"files": ["*.js", "p.yml"]`), ""},
		"newer host":              {"9.0.0", manifest(`"private": true`), "host:warn:0"},
		"no host":                 {"", manifest(stale), "host:warn:0 peers:skip:0"},
		"byte order mark":         {old, byteOrderMark + manifest(`"private": true`), "bundle:danger:1"},
		"no bundle":               {old, manifest(`"dsh": {}`), "bundle:danger:2"},
		"patch outside":           {old, manifest(`"dsh": {"bundle": {"patch": "a/../../p.yml"}}`), "bundle:danger:2"},
		"patch list, too early":   {old, manifest(`"dsh": {"bundle": {"patch": ["p.yml"]}}`), "bundle:danger:2"},
		"patch list":              {gated, manifest(`"dsh": {"bundle": {"patch": ["./p.yml"]}}`), ""},
		"this platform":           {engines, platforms(`["haiku", "` + thisPlatform() + `"]`), ""},
		"another platform":        {engines, platforms(`["haiku"]`), "bundle:warn:2"},
		"misspelt platform":       {engines, platforms(`["macos", "` + thisPlatform() + `"]`), "bundle:warn:2"},
		"no platform":             {engines, platforms(`[]`), "bundle:warn:2"},
		"platforms, too early":    {old, platforms(`["haiku"]`), ""},
		"patch not in files":      {old, manifest(`"files": ["index.js"]`), "artifacts:danger:1"},
		"main outside":            {old, manifest(`"main": "../index.js"`), "artifacts:danger:2"},
		"main with no extension":  {old, manifest(`"main": "index"`), ""},
		"entry not committed":     {old, manifest(`"exports": "./lib/a.js"`), "artifacts:danger:2"},
		"entry not exported":      {old, manifest(`"exports": {"./other": "./index.js"}`), "artifacts:danger:2"},
		"entry built":             {old, manifest(`"exports": "./lib/a.js", "scripts": {"prepare": "tsc"}`), "artifacts:warn:2 scripts:warn:2"},
		"prepack beside its main": {old, manifest(`"scripts": {"prepack": "tsc"}`), ""},
		"postinstall":             {old, manifest(`"scripts": {"postinstall": "node x"}`), "scripts:warn:2"},
		"stale peer, no gate":     {old, manifest(stale), "peers:warn:2"},
		"stale peer":              {gated, manifest(stale), "peers:danger:2"},
		"engines, too early":      {gated, manifest(stale + `, "engines": {"dsh": "*"}`), "peers:danger:2"},
		"engines decides alone":   {engines, manifest(stale + `, "engines": {"dsh": "*"}`), ""},
		"engines unmet":           {engines, manifest(`"engines": {"dsh": "workspace:*"}`), "peers:danger:2"},
		"blank peer":              {gated, manifest(`"peerDependencies": {"@deepseek-ai/dsh": " "}`), "peers:danger:2"},
		"peers that pass":         {gated, manifest(`"peerDependencies": {"@deepseek-ai/dsh": "workspace:^", "@deepseek-ai/cordis": "^4"}`), ""},
		"second dsh-tools":        {old, manifest(`"dependencies": {"@deepseek-ai/dsh-tools": "*"}`), "dependencies:danger:2"},
		"workspace dependency":    {old, manifest(`"dependencies": {"a": "workspace:*"}`), "dependencies:danger:2"},
		"absent local dependency": {old, manifest(`"dependencies": {"a": "file:../a"}`), "dependencies:danger:2"},
		"bundled dependency":      {old, manifest(`"dependencies": {"a": "workspace:*"}, "bundledDependencies": ["a"]`), ""},
		"git dependency":          {old, manifest(`"dependencies": {"a": "owner/a"}`), "dependencies:warn:2"},
		"ordinary dependencies":   {old, manifest(`"dependencies": {"a": "next", "b": "npm:@s/c@^1", "@deepseek-ai/schemastery": "^3"}`), ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := packageFolder(t, map[string]string{
				"package.json": c.manifest, "index.js": "export function apply() {}", "p.yml": "- insert: [{id: notes, name: notes}]",
			})
			var got []string
			for _, check := range pluginIn(t, dir, c.host).examine().Checks {
				if check.Status != OK && !slices.Contains([]string{"patch", "imports", "code", "permissions", "health"}, check.ID) {
					got = append(got, fmt.Sprintf("%s:%s:%d", check.ID, check.Status, check.Findings[0].Line))
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestBrokenManifestHasItsLine(t *testing.T) {
	for text, line := range map[string]int{"": 1, "[]": 1, "{\n\"a\": 1,\n// no\n}": 3, "{}\n{}": 2, "{\n\"a\": [": 2} {
		if got, err := parseManifest([]byte(text)); err == nil || got.exists() || got.line != line {
			t.Errorf("%q: line %d, %v; want a fault on line %d", text, got.line, err, line)
		}
	}
}

func TestManifestFieldsKeepTextAndLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "fields")
		data, _ := json.Marshal(fields, json.Deterministic(true), jsontext.WithIndent("\t"))
		manifest, err := parseManifest(data)
		if err != nil {
			t.Fatal(err)
		}
		for i, key := range slices.Sorted(maps.Keys(fields)) {
			if got := manifest.get(key); got.text != fields[key] || got.line != i+2 {
				t.Fatalf("%q is %+v in %s", key, got, data)
			}
		}
	})
}
