//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"dshkit/core/llm/llmtest"
)

func TestDoctorReadsFilesAsPeopleSaveThem(t *testing.T) {
	const plugin = "profiles/web/node_modules/@acme/probe/"
	files := map[string]string{
		plugin + "package.json":            probeManifest(probeBundle, `"description": "笔记"`),
		plugin + "cordis.patch.yml":        probePatch + "      disable: true\n",
		plugin + ".npmignore":              "left-out.js\n",
		plugin + "index.js":                "import './left-out.js'\nimport { nope } from 'node:fs'\n" + probeCode,
		plugin + "left-out.js":             "fetch('笔记')\n",
		"profiles/web/package.json":        `{"dsh": {"profile": {"bundles": ["@acme/probe"]}}}` + "\n",
		"profiles/web/cordis.patch.yml":    "- insert: [{id: probe, name: '@acme/probe'}]\n",
		"profiles/web/pnpm-workspace.yaml": "allowBuilds:\n  a: maybe\n",
	}
	const want = `["patch","imports"] ["patch","scripts","upgrade"] ["patch","imports","code"] ["source"]`
	for name, save := range map[string]func(file, text string) string{
		"clean":            func(_, text string) string { return text },
		"CRLF":             func(_, text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"no final newline": func(_, text string) string { return strings.TrimSuffix(text, "\n") },
		"blank lines":      func(_, text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n\n") },
		"BOM": func(file, text string) string {
			if strings.HasSuffix(file, "package.json") { // dsh refuses that, and so does doctor
				return text
			}
			return "\ufeff" + text
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.serve(llmtest.ByStep(done))
			const home = "我的 dsh/"
			for file, text := range files {
				r.write(home+file, save(file, text))
			}
			r.write(".npmrc", save(".npmrc", "@acme:registry="+r.server.URL+"/acme\n"))
			r.env = append(r.env, "DSH_HOME="+r.path(home))
			targets := r.doctor("--dsh-version", "0.1.5-rc.2", "./"+home+plugin, "@acme/absent")
			profile := r.doctor("--dsh-version", "0.1.5-rc.2", "--profile", "web")
			const faults = `.checks.#(status!="ok")#|#(status!="skip")#|#(id!="health")#.id`
			got := fmt.Sprint(targets.Get("plugins.0"+faults), profile.Get("profile"+faults), profile.Get("plugins.0"+faults), targets.Get("plugins.1"+faults))
			r.equal("checks with faults", got, want)
			r.equal("ignore file read", strings.Contains(targets.Raw, "an ignore file leaves it out"), true)
			r.equal(".npmrc read", strings.Contains(targets.Raw, r.server.URL+"/acme/@acme"), true)
		})
	}
}

func TestDoctorWaitsOnNoPipe(t *testing.T) {
	r := newRig(t)
	r.serve(llmtest.ByStep(done))
	r.write("dsh/profiles/web/package.json", `{"dsh": {"profile": {"bundles": ["a"]}}}`)
	r.must(os.MkdirAll(r.path("dsh/profiles/web/node_modules/a"), 0o700))
	for _, pipe := range []string{"a.tgz", ".npmrc", "dsh/profiles/web/cordis.patch.yml", "dsh/profiles/web/node_modules/a/package.json"} {
		r.must(syscall.Mkfifo(r.path(pipe), 0o600))
	}
	r.env = append(r.env, "DSH_HOME="+r.path("dsh"))
	r.equal("targets", r.doctor("a.tgz", "npm:a").Get("plugins.#.verdict").Raw, `["danger","danger"]`)
	report := r.doctor("--profile", "web")
	r.equal("patch", report.Get(`profile.checks.#(id=="patch").status`).Str, "skip")
	r.equal("manifest", report.Get(`plugins.0.checks.#(id=="bundle").status`).Str, "danger")
}
