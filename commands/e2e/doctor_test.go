//go:build unix

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
)

// doctor finds dsh on the PATH by itself.
func (r *rig) doctor(args ...string) gjson.Result {
	p := r.command(append(args, "--json")...)
	p.Args[1] = "doctor"
	p.Env = append([]string{"npm_config_registry=" + r.server.URL, "GIT_ALLOW_PROTOCOL=file"}, p.Env...) // never npm's default
	_ = p.Run()                                                                                          // the verdict is in the report
	r.equal("exit status, with "+p.stderr.String(), p.ProcessState.ExitCode() == 1, p.result().Get("verdict").Str == "danger")
	return p.result()
}

// gitSpec commits all that is in a folder, and names that repository as a plugin.
func (r *rig) gitSpec(folder string) string {
	for _, args := range []string{"init --quiet", "add --all", "-c user.name=test -c user.email=test@example.com commit --quiet --message=plugin"} {
		git := exec.CommandContext(r.t.Context(), "git", strings.Fields(args)...)
		git.Dir, git.Env = r.path(folder), r.env
		r.must(git.Run())
	}
	return "git+file://" + r.path(folder)
}

// serveRegistry makes the user's registry one that has these packages, each in one version.
func (r *rig) serveRegistry(packages ...map[string]string) {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	r.t.Cleanup(server.Close)
	for _, files := range packages {
		name, version := gjson.Get(files["package.json"], "name").Str, gjson.Get(files["package.json"], "version").Str
		archive := r.npmArchive(files)
		sum := sha512.Sum512(archive)
		routes.HandleFunc("/files/"+name+".tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) })
		routes.HandleFunc("/"+strings.Replace(name, "/", "%2f", 1), func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"dist-tags": {"latest": %q}, "versions": {%[1]q: {"dist": {"tarball": "%s/files/%s.tgz", "integrity": "sha512-%s"}}}}`,
				version, server.URL, name, base64.StdEncoding.EncodeToString(sum[:]))
		})
	}
	r.env = append(r.env, "npm_config_registry="+server.URL)
}

func (r *rig) npmArchive(files map[string]string) []byte {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder["package/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	r.must(entries.AddFS(folder))
	r.must(entries.Close())
	r.must(zipped.Close())
	return archive.Bytes()
}

// smallDsh is the packages of a dsh 0.1.5-rc.2 whose bundles have a row each, and which exports one name.
func smallDsh() []map[string]string {
	const manifest = `{"name": "@deepseek-ai/%s", "version": "0.1.5-rc.2", %s}`
	packages := []map[string]string{{"package.json": fmt.Sprintf(manifest, "dsh",
		`"dependencies": {"@deepseek-ai/dsh-base": "*", "@deepseek-ai/dsh-web-app": "*", "@deepseek-ai/dsh-headless": "*"}`)}}
	for _, name := range []string{"dsh-base", "dsh-web-app", "dsh-headless"} {
		packages = append(packages, map[string]string{
			"package.json": fmt.Sprintf(manifest, name, probeBundle), "index.js": "export const kept = 1",
			"cordis.patch.yml": fmt.Sprintf("- insert: [{id: %s, name: '@deepseek-ai/%[1]s'}]", name),
		})
	}
	return packages
}

func TestDoctorFetchesTargetsAndHost(t *testing.T) {
	for name, c := range map[string]struct {
		scripts, code, patch string
		fromGit, fromNpm     string // the checks that are dangers
	}{
		"healthy":       {code: "import { kept } from '@deepseek-ai/dsh-base'"},
		"absent export": {code: "import { lost } from '@deepseek-ai/dsh-base'", fromGit: `"imports"`, fromNpm: `"imports"`},
		"built-in id":   {patch: "    - {id: dsh-base, name: '@acme/probe'}", fromGit: `"patch"`, fromNpm: `"patch"`},
		"prepare":       {scripts: `"prepare": "tsc"`, fromGit: `"scripts"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.serve(llmtest.ByStep(done))
			files := map[string]string{
				"package.json": probeManifest(probeBundle, `"scripts": {`+c.scripts+`}`), "cordis.patch.yml": probePatch + c.patch, "index.js": probeCode + c.code,
			}
			for name, content := range files {
				r.write("../probe/"+name, content)
			}
			r.serveRegistry(append(smallDsh(), files)...)
			report := r.doctor("--dsh-version", "0.1.5-rc.2", "--fetch-host", r.gitSpec("../probe")+"#HEAD", "@acme/probe@latest", "@acme/absent")
			r.equal("host in "+report.Raw, report.Get("host.source").Str, "fetched")
			for i, dangers := range []string{c.fromGit, c.fromNpm, `"source"`} {
				plugin := report.Get("plugins").Array()[i]
				r.equal("dangers in "+plugin.Raw, plugin.Get(`checks.#(status=="danger")#.id`).Raw, "["+dangers+"]")
				r.equal("whether "+plugin.Raw+" is ok", plugin.Get("verdict").Str == "ok", dangers == "")
			}
		})
	}
}
