//go:build unix

package e2e

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
)

const (
	probeBundle = `"dsh": {"bundle": {"patch": "./cordis.patch.yml"}}`
	probePatch  = "- insert:\n    - id: probe\n      name: '@acme/probe'\n"
	probeCode   = "export function apply() { console.error('probe is active') }\n"
)

func probeManifest(fields ...string) string {
	return `{"name": "@acme/probe", "version": "1.0.0", "type": "module", "main": "index.js", ` + strings.Join(fields, ", ") + "}\n"
}

// A trial is a healthy plugin with some files replaced.
type trial struct {
	name                  string
	verdict, check        string // check is the one that must have the verdict
	manifest, patch, code string // code comes before the healthy code
	more                  map[string]string
	fromGit               bool
}

func trials() []trial {
	with := func(field string) string { return probeManifest(probeBundle, field) }
	return []trial{
		{name: "plain", verdict: "ok"},
		{name: "host imports", verdict: "ok", manifest: with(`"peerDependencies": {"@deepseek-ai/dsh-tools": "^0.1.0-rc.6"}`),
			code: "import { defineTool } from '@deepseek-ai/dsh-tools'\nimport './more.js'\n// import 'absent'\n", more: map[string]string{"more.js": ""}},
		{name: "patch saved on Windows", verdict: "ok", patch: "\ufeff# 插件\r\n" + strings.ReplaceAll(probePatch, "\n", "\r\n")},
		{name: "disabled row of an absent package", verdict: "ok", patch: probePatch + "    - {id: extra, name: absent, disabled: true}\n"},
		{name: "from git", verdict: "ok", fromGit: true},
		{name: "subpath exported", verdict: "ok", manifest: with(`"exports": {".": "./index.js", "./extra": "./index.js"}`),
			patch: probePatch + "    - {id: extra, name: '@acme/probe/extra'}\n"},
		{name: "JSON with its type", verdict: "ok", code: "import own from './package.json' with { type: 'json' }\n"},
		{name: "stale peer", verdict: "warn", check: "peers", manifest: with(`"peerDependencies": {"@deepseek-ai/dsh-tools": "^0.0.1"}`)},
		{name: "unknown target", verdict: "warn", check: "patch", patch: probePatch + "- {id: nothing, disabled: true}\n"},
		{name: "expression", verdict: "warn", check: "permissions", patch: probePatch + "      disabled: !!js 1 > 2\n"},
		{name: "no bundle", verdict: "danger", check: "bundle", manifest: probeManifest(`"license": "MIT"`)},
		{name: "manifest with a byte order mark", verdict: "danger", check: "bundle", manifest: "\ufeff" + probeManifest(probeBundle)},
		{name: "entry absent", verdict: "danger", check: "artifacts", manifest: with(`"exports": "./lib/index.js"`)},
		{name: "patch not packed", verdict: "danger", check: "artifacts", manifest: with(`"files": ["index.js"]`)},
		{name: "subpath not exported", verdict: "danger", check: "artifacts", manifest: with(`"exports": {".": "./index.js"}`),
			patch: probePatch + "    - {id: extra, name: '@acme/probe/extra'}\n"},
		{name: "unquoted name", verdict: "danger", check: "patch", patch: strings.ReplaceAll(probePatch, "'", "")},
		{name: "entries after an empty list", verdict: "danger", check: "patch", patch: "[]\n" + probePatch},
		{name: "built-in id", verdict: "danger", check: "patch", patch: strings.Replace(probePatch, "id: probe", "id: web", 1)},
		{name: "row of an absent package", verdict: "danger", check: "patch", patch: probePatch + "    - {id: extra, name: absent}\n"},
		{name: "row by relative path", verdict: "danger", check: "patch", patch: "- insert: [{id: probe, name: ./index.js}]\n"},
		{name: "row of an absent subpath of dsh", verdict: "danger", check: "patch", patch: probePatch + "    - {id: extra, name: '@deepseek-ai/dsh-tools/absent'}\n"},
		{name: "prepare, from git", verdict: "danger", check: "scripts", manifest: with(`"scripts": {"prepare": "true"}`), fromGit: true},
		{name: "workspace dependency", verdict: "danger", check: "dependencies", manifest: with(`"dependencies": {"sibling": "workspace:*"}`)},
		{name: "second copy of the tools", verdict: "danger", check: "dependencies", manifest: with(`"dependencies": {"@deepseek-ai/dsh-tools": "0.1.0-rc.8"}`)},
		{name: "import not packed", verdict: "danger", check: "imports", manifest: with(`"files": ["index.js", "*.yml"]`),
			code: "import './more.js'\n", more: map[string]string{"more.js": ""}},
		{name: "undeclared package", verdict: "danger", check: "imports", code: "import 'absent'\n"},
		{name: "absent export", verdict: "danger", check: "imports", code: "import { absent } from '@deepseek-ai/dsh-settings'\n"},
		{name: "JSON without its type", verdict: "danger", check: "imports", code: "import own from './package.json'\n"},
		{name: "style sheet", verdict: "danger", check: "imports", code: "import './a.css'\n", more: map[string]string{"a.css": ""}},
		{name: "module as CommonJS", verdict: "danger", check: "imports", manifest: with(`"type": "commonjs"`)},
		{name: "CommonJS as a module", verdict: "danger", check: "imports", more: map[string]string{"index.js": "exports.apply = () => console.error('probe is active')"}},
		{name: "no plugin", verdict: "danger", check: "imports", more: map[string]string{"index.js": "export const a = console.error('probe is active')"}},
		{name: "absent export of Node's", verdict: "danger", check: "imports", code: "import { nope } from 'node:fs'\n"},
		{name: "require in a module", verdict: "danger", check: "imports", code: "require('node:fs')\n"},
		{name: "key of JSON", verdict: "danger", check: "imports", code: "import { name } from './package.json' with { type: 'json' }\n"},
		{name: "patch in GBK", verdict: "ok", patch: "# \xb2\xe5\xbc\xfe\n" + probePatch},
		{name: "patch in UTF-16", verdict: "danger", check: "patch", patch: "\xff\xfe" + strings.Join(strings.Split(probePatch, ""), "\x00") + "\x00"},
		{name: "syntax error", verdict: "danger", check: "imports", code: "const = 1\n"},
	}
}

func TestDoctorAgreesWithDsh(t *testing.T) {
	for _, tc := range trials() {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			j := newJudge(t)
			files := map[string]string{
				"package.json": cmp.Or(tc.manifest, probeManifest(probeBundle)), "cordis.patch.yml": cmp.Or(tc.patch, probePatch), "index.js": tc.code + probeCode,
			}
			maps.Copy(files, tc.more)
			for name, content := range files {
				j.write("../probe/"+name, content)
			}
			if strings.Contains(tc.manifest, `"dependencies": {"@deepseek-ai/dsh-tools"`) {
				j.offerTools()
			}
			spec := "file:" + j.path("../probe")
			if tc.fromGit {
				spec = j.gitSpec("../probe")
			}
			failure, installed := j.tryProbe(spec)
			t.Logf("dsh: %.400s", cmp.Or(failure, "works"))
			j.equal("whether dsh fails", failure != "", tc.verdict == "danger")

			report := j.doctor(spec)
			j.equal("verdict in "+report.Get(`plugins.0.checks.#(status!="ok")#.message`).Raw, report.Get("verdict").Str, tc.verdict)
			if tc.check != "" {
				j.equal(tc.check, report.Get(`plugins.0.checks.#(id=="`+tc.check+`").status`).Str, tc.verdict)
			}
			if installed {
				report = j.doctor("--profile", "headless")
				j.equal("verdict on the profile in "+report.Raw, report.Get("verdict").Str, tc.verdict)
			}
		})
	}
}

// A judge has real dsh, with a home of its own and no registry.
type judge struct {
	*rig
	modules string
}

func newJudge(t *testing.T) judge {
	r := newRig(t)
	r.serve(llmtest.ByStep(step(read("answer.txt")), done))
	r.write("answer.txt", "forty-two\n")
	modules := r.withPeer("dsh")
	path := []string{filepath.Join(modules, ".bin"), filepath.Join(modules, "../../pm/node_modules/.bin"), filepath.Join(modules, "../../node24/bin"), os.Getenv("PATH")}
	r.env = append(r.env, "PATH="+strings.Join(path, ":"), "DSH_HOME="+r.path("../dsh"), "DSH_TELEMETRY_DISABLED=1",
		"DEEPSEEK_SEARCH_BASE_URL="+r.server.URL, "npm_config_registry="+r.server.URL, "npm_config_offline=true", "npm_config_update_notifier=false")
	return judge{r, modules}
}

// dsh returns all that it printed.
func (j judge) dsh(args ...string) (string, error) {
	p := j.command()
	p.Path, p.Args = filepath.Join(j.modules, ".bin", "dsh"), append([]string{"dsh"}, args...)
	err := p.Run()
	if p.ProcessState == nil {
		j.must(err)
	}
	return p.stderr.String() + p.stdout.String(), err
}

// tryProbe installs the plugin and has dsh call a tool. It says what failed, if anything, and whether the profile has the bundle.
func (j judge) tryProbe(spec string) (failure string, installed bool) {
	if output, err := j.dsh("plugin", "--profile", "headless", "add", spec); err != nil {
		return "install: " + output, false
	}
	installed = gjson.Get(j.read("../dsh/profiles/headless/package.json"), `dsh.profile.bundles.#(=="@acme/probe")`).Exists()
	switch output, err := j.dsh("--profile", "headless", "Read the answer."); {
	case !strings.Contains(output, "probe is active"):
		return "load: " + output, installed
	case err != nil:
		return "run: " + output, installed
	case !strings.Contains(strings.Join(j.toolResults(), ""), "forty-two"):
		return "tool call: " + strings.Join(j.toolResults(), ""), installed
	}
	return "", installed
}

// offerTools lets pnpm install dsh's tools package offline, from a copy that needs nothing.
func (j judge) offerTools() {
	original, err := filepath.EvalSymlinks(filepath.Join(j.modules, ".pnpm/node_modules/@deepseek-ai/dsh-tools"))
	j.must(err)
	j.must(os.CopyFS(j.path("../tools/lib"), os.DirFS(filepath.Join(original, "lib"))))
	manifest, err := os.ReadFile(filepath.Join(original, "package.json"))
	j.must(err)
	j.write("../tools/package.json", gjson.GetBytes(manifest, "{name,version,type,main,exports}").Raw)
	_, err = j.dsh("plugin", "--profile", "headless", "install")
	j.must(err)
	const settings = "../dsh/profiles/headless/pnpm-workspace.yaml"
	j.write(settings, j.read(settings)+"\noverrides:\n  '@deepseek-ai/dsh-tools': 'file:"+j.path("../tools")+"'\n")
}
