package doctor

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

type sources map[string]string

func scriptManifest(client string) string {
	return `{"name": "p", "version": "1.0.0", "files": ["lib", "p.yml"], "exports": {".": "./lib/index.js", "./client": "./lib/client.js"},
		"dsh": {"bundle": {"patch": "p.yml"}` + client + `}}`
}

func clientRequiring(specifier string) sources {
	return sources{
		"package.json":  scriptManifest(`, "client": {"platform": "web"}`),
		"lib/client.js": `window.__ModuleLoader__.load({id: "p", factory: (require) => { require("` + specifier + `") }})`,
	}
}

func subpathRow(exports string) sources {
	return sources{
		"package.json": `{"name": "p", "exports": {` + exports + `}, "dsh": {"bundle": {"patch": "p.yml"}}}`,
		"p.yml":        "[{insert: [{id: p, name: p/tools}]}]", "lib/tools.js": "",
	}
}

func hostWithSettings(t *testing.T) *host.Host {
	t.Helper()
	const scope = "node_modules/@deepseek-ai/"
	files := sources{
		scope + "dsh-settings/package.json": `{"name": "@deepseek-ai/dsh-settings", "exports": "./index.js"}`,
		scope + "dsh-settings/index.js":     `export * from "./more.js"; export default class extends S { constructor(c) { super(c, "settings") } }`,
		scope + "dsh-settings/more.js":      `export const kept = 1`,
		scope + "dsh/package.json": `{"name": "@deepseek-ai/dsh", "version": "0.1.5-rc.2", "dependencies": {"@deepseek-ai/dsh-settings": "*",
			"@deepseek-ai/dsh-base": "*", "@deepseek-ai/dsh-web-app": "*", "@deepseek-ai/dsh-headless": "*"}}`,
	}
	for _, bundle := range []string{"dsh-base", "dsh-web-app", "dsh-headless"} {
		files[scope+bundle+"/package.json"] = `{"dsh": {"bundle": {"patch": "p.yml"}}}`
		files[scope+bundle+"/p.yml"] = `[{insert: [{id: ` + bundle + `, name: "@deepseek-ai/dsh-settings"}]}]`
	}
	dsh, err := host.Find(host.Options{Dir: packageFolder(t, files)})
	if err != nil {
		t.Fatal(err)
	}
	return dsh
}

func TestImportsAndCode(t *testing.T) {
	installed, old, later := hostWithSettings(t), &host.Host{Version: "0.1.1-rc.2"}, &host.Host{Version: "0.1.2-rc.1"}
	entry := func(text string) sources { return sources{"lib/index.js": text + "\nexport function apply() {}"} }
	lost := entry(`import {settingsNamespace} from "@deepseek-ai/dsh-settings"`)
	listed := sources{"lib/client.js": "", "package.json": scriptManifest(`, "client": {"platform": "web", "inject": ["@deepseek-ai/dsh-client-runtime"]}`)}
	for name, c := range map[string]struct {
		check string
		dsh   *host.Host
		files sources
		want  Status
		says  string
	}{
		"outside files":           {"imports", old, sources{"lib/index.js": "\nimport '../fill.js'", "fill.js": ""}, Danger, `lib/index.js:2 the imported file fill.js would not be installed, because "files"`},
		"inside files":            {"imports", old, sources{"lib/index.js": "import './fill.js'; import 'fs'; export default {}", "lib/fill.js": "import './index.js'"}, OK, ""},
		"missing chunk":           {"imports", old, sources{"lib/index.js": "import './a.js'", "lib/a.js": "import './chunk.js'"}, Danger, "lib/a.js:1 the imported file lib/chunk.js"},
		"behind import()":         {"imports", old, sources{"lib/index.js": "import('./a.js'); export default {}", "lib/a.js": "import './chunk.js'"}, Warn, "lib/chunk.js"},
		"no extension":            {"imports", old, sources{"lib/index.js": "import './a'", "lib/a.js": ""}, Danger, "adds no extension"},
		"own name":                {"imports", old, sources{"lib/index.js": "import {b} from './a.js'", "lib/a.js": "export let a"}, Danger, "lib/a.js does not export b"},
		"leaves":                  {"imports", old, entry("import '../../x.js'"), Danger, "leaves the package"},
		"syntax":                  {"imports", old, entry("\nexport const = 1"), Danger, "lib/index.js:2 lib/index.js does not parse"},
		"too deep":                {"imports", old, entry(strings.Repeat("[", 2000)), Skip, "1000 levels"},
		"name of Node's":          {"imports", old, entry("import fs, {readFile,\nnope} from 'node:fs'"), Danger, "lib/index.js:2 Node has no nope in node:fs"},
		"name of Node's, bare":    {"imports", old, entry("export {exists} from 'fs/promises'"), Danger, "no exists in fs/promises"},
		"name of an old Node's":   {"imports", old, entry("import {isString} from 'util'"), Warn, "Node 22 has isString in util, but Node 24 does not"},
		"names of Node's":         {"imports", old, entry("import {DatabaseSync} from 'node:sqlite'; import {O_SYMLINK} from 'constants'; import * as p from 'path'"), OK, ""},
		"module of Node's":        {"imports", old, entry("import {a} from 'node:nope'"), Danger, "Node has no node:nope"},
		"module of Node's, tried": {"imports", old, entry("try { await import('node:nope') } catch {}"), OK, ""},
		"only with node:":         {"imports", installed, entry("import 'sqlite'"), Danger, "neither a dependency"},
		"require in a module":     {"imports", old, entry("const fs = require('fs')"), Danger, "calls require"},
		"require, guarded":        {"imports", old, entry("if (typeof require == 'function') require('fs')"), OK, ""},
		"require, made global":    {"imports", old, sources{"lib/index.js": "import './a.js'; require('fs'); export default {}", "lib/a.js": "globalThis.require ??= made"}, OK, ""},
		"key of JSON":             {"imports", old, entry("import {version} from '../package.json' with {type: 'json'}"), Danger, "only a default"},
		"too large":               {"imports", old, entry(strings.Repeat(" ", 16<<20)), Skip, "larger than 16 MiB"},
		"row with an id":          {"patch", old, nil, Skip, "row ids"},
		"row with no id":          {"patch", old, sources{"p.yml": "[{insert: [{name: p}]}]"}, OK, ""},
		"misspelt row key":        {"patch", installed, sources{"p.yml": "[{insert: [{id: p, name: p,\ndisable: true}]}]"}, Warn, `p.yml:2 dsh ignores the key "disable"`},
		"settings are no keys":    {"patch", installed, sources{"p.yml": "[{insert: [{id: p, name: p, config: [{names: a}]}]}]"}, OK, ""},
		"misspelt manifest key":   {"bundle", old, sources{"package.json": `{"name": "p", "dsh": {"bundles": {"patch": "p.yml"}}}`}, Danger, `ignores the key "bundles"`},
		"patch in GBK":            {"patch", installed, sources{"p.yml": "# \xb2\xe5\xbc\xfe\n[]"}, OK, ""},
		"patch in UTF-16":         {"patch", installed, sources{"p.yml": "\xff\xfe[\x00]\x00"}, Danger, "cannot read the patch"},
		"patch too large":         {"patch", installed, sources{"p.yml": "[]" + strings.Repeat(" ", 4<<20)}, Skip, "larger than 4 MiB"},
		"too many patterns":       {"source", old, sources{"lib/.npmignore": strings.Repeat("{a,b}", 100)}, Danger, "limit of 20000 patterns"},
		"removed name":            {"imports", later, lost, Danger, "removed settingsNamespace"},
		"before removal":          {"imports", old, lost, Skip, "known removals"},
		"absent name":             {"imports", installed, lost, Danger, "does not export settingsNamespace"},
		"re-exported name":        {"imports", installed, entry(`import S, {kept} from "@deepseek-ai/dsh-settings"`), OK, ""},
		"host subpath":            {"imports", installed, entry(`import "@deepseek-ai/dsh-settings/more.js"`), Danger, `"./more.js"`},
		"undeclared":              {"imports", installed, entry(`import "left-pad"`), Danger, "neither a dependency"},
		"optional":                {"imports", installed, entry(`try { await import("left-pad") } catch {}`), OK, ""},
		"row subpath":             {"artifacts", old, sources{"p.yml": "[{insert: [{id: p, name: p/tools}]}]"}, Danger, "p/tools"},
		"row subpath, mended":     {"artifacts", old, subpathRow(`".": "./lib/index.js", "./tools": "./lib/index.js"`), OK, ""},
		"row subpath, pattern":    {"artifacts", old, subpathRow(`"./t*": "./lib/t*.js"`), OK, ""},
		"row subpath, no file":    {"artifacts", old, subpathRow(`"./tools": "./lib/gone.js"`), Danger, "lib/gone.js"},
		"row of the host":         {"patch", installed, sources{"p.yml": `[{insert: [{id: p, name: "@deepseek-ai/dsh-settings"}]}]`}, OK, ""},
		"row of a host subpath":   {"patch", installed, sources{"p.yml": `[{insert: [{id: p, name: "@deepseek-ai/dsh-settings/more.js"}]}]`}, Danger, "does not export"},
		"no plugin":               {"imports", old, sources{"lib/index.js": "export let a"}, Danger, "neither apply"},
		"plugin from elsewhere":   {"imports", old, sources{"lib/index.js": "export * from './a.js'", "lib/a.js": "export let apply"}, OK, ""},
		"nearest type":            {"imports", old, sources{"lib/index.js": "export let apply", "lib/package.json": `{"type": "commonjs"}`}, Danger, "as CommonJS"},
		"dependency's password":   {"dependencies", old, sources{"package.json": `{"dependencies": {"a": "git+https://u:pw@localhost/a"}}`}, Warn, `"git+https://localhost/a"`},
		"removed client":          {"imports", later, clientRequiring("@deepseek-ai/dsh-client-runtime/client"), Danger, "removed @deepseek-ai/dsh-client-runtime"},
		"baseline client":         {"imports", later, clientRequiring("react"), OK, ""},
		"unbundled client":        {"imports", later, clientRequiring("zod"), Danger, "cannot supply zod"},
		"client.inject":           {"imports", later, listed, Danger, "package.json:2 dsh 0.1.2-alpha.1 removed"},
		"client.inject old":       {"imports", old, listed, OK, ""},
		"removed service":         {"imports", later, entry(`export const inject = ["apiProxy"]`), Danger, "never starts"},
		"absent service":          {"imports", installed, entry(`export const inject = ["storage"]`), Warn, "provides the service storage"},
		"present services":        {"imports", installed, entry(`export const inject = ["settings", "own"]; c.provide("own")`), OK, ""},
		"network":                 {"code", old, sources{"lib/index.js": "import './a.js'", "lib/a.js": "\n\nfetch(u)"}, Warn, "lib/a.js:3 uses the network"},
		"never loaded":            {"code", old, sources{"lib/build.js": "eval(a)"}, OK, ""},
		"unread code":             {"code", old, entry("}"), Skip, "could not be read"},
	} {
		t.Run(name, func(t *testing.T) {
			files := sources{"package.json": scriptManifest(""), "p.yml": "[{insert: [{id: p, name: p}]}]", "lib/index.js": ""}
			maps.Copy(files, c.files)
			dir := packageFolder(t, files)
			report, err := Examine(t.Context(), []string{dir}, c.dsh, source.Options{Dir: dir})
			if err != nil {
				t.Fatal(err)
			}
			checks := report.Plugins[0].Checks
			got, said := checks[slices.IndexFunc(checks, func(check Check) bool { return check.ID == c.check })], ""
			for _, f := range got.Findings {
				said += fmt.Sprintf("%s:%d %s\n", f.File, f.Line, f.Message)
			}
			if got.Status != c.want || !strings.Contains(said, c.says) {
				t.Errorf("got %s %q, want %s %q", got.Status, said, c.want, c.says)
			}
		})
	}
}

// dsh's own packages are plugins that are known to load.
func TestImportsAreQuietOnRealDsh(t *testing.T) {
	root := filepath.Join(os.Getenv("DSHKIT_PEERS"), "dsh")
	dirs, _ := filepath.Glob(filepath.Join(root, "node_modules/.pnpm/node_modules/@deepseek-ai/dsh-*"))
	if len(dirs) == 0 {
		t.Skip("DSHKIT_PEERS holds no dsh")
	}
	dsh, err := host.Find(host.Options{Dir: root})
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range dirs {
		pkg, err := source.Installed(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, finding := range checkImports(readPlugin(pkg, dsh)) {
			// dsh ships the provider of terminals, but none of its bundles has a row for it.
			if !strings.Contains(finding.Message, "the service terminals") {
				t.Errorf("%s: %+v", filepath.Base(dir), finding)
			}
		}
		if err := pkg.Close(); err != nil {
			t.Error(err)
		}
	}
}
