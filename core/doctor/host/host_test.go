package host_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

// release is a small dsh: each package's files.
func release() map[string]fstest.MapFS {
	manifest := func(name, more string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, `{"name": %q, "version": "0.1.5-rc.2"%s}`, name, more)}
	}
	return map[string]fstest.MapFS{
		host.Name: {"package.json": manifest(host.Name, `, "dependencies": {"@deepseek-ai/dsh-base": "^0.1.0-rc.1"}`), "lib/bin.js": {}},
		host.Base: {
			"package.json": manifest(host.Base, `, "dependencies": {"zod": "0.1.5-rc.2"}, "dsh": {"bundle": {"patch": ["./a.yml"]}}`),
			"a.yml":        {Data: []byte("- insert: [{id: tools, name: zod}]")},
		},
		"zod":      {"package.json": manifest("zod", "")},
		"neighbor": {"package.json": manifest("neighbor", "")},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkRelease(t *testing.T, h *host.Host, from string) {
	t.Helper()
	_, provided := h.Package("zod")
	_, stray := h.Package("neighbor")
	layers, complete := h.Layers(host.Base)
	if h.Version != "0.1.5-rc.2" || h.Source != from || !provided || stray || !complete || layers[0].Inserted()[0].ID != "tools" {
		t.Errorf("from %s: %+v, provided %v, stray %v, complete %v", from, h, provided, stray, complete)
	}
}

func TestFindsAnInstallation(t *testing.T) {
	root := filepath.Join(t.TempDir(), "my 工具")
	for name, files := range release() {
		must(t, os.CopyFS(filepath.Join(root, "node_modules", name), files))
	}
	must(t, os.CopyFS(root, fstest.MapFS{
		"pnpm/dsh":    {Data: []byte(`exec node  "$basedir/../node_modules/@deepseek-ai/dsh/lib/bin.js" "$@"`)},
		"cmd/dsh.cmd": {Data: []byte(`"%_prog%"  "%dp0%\..\node_modules\@deepseek-ai\dsh\lib\bin.js" %*` + "\r\n")},
		"other/dsh":   {Data: []byte("a distributed shell")},
	}))
	must(t, os.MkdirAll(filepath.Join(root, "profiles/node_modules/@deepseek-ai"), 0o755))
	must(t, os.Symlink(filepath.Join(root, "node_modules", host.Name), filepath.Join(root, "profiles/node_modules", host.Name)))
	must(t, os.Symlink(filepath.Join(root, "node_modules", host.Name, "lib/bin.js"), filepath.Join(root, "dsh")))
	onPath := func(dir string) core.Vars {
		return core.Vars{"PATH=" + filepath.Join(root, "other") + string(os.PathListSeparator) + filepath.Join(root, dir)}
	}
	for _, tc := range []struct {
		from    string
		options host.Options
	}{
		{"path", host.Options{Vars: onPath(".")}},
		{"path", host.Options{Vars: onPath("pnpm")}},
		{"path", host.Options{Vars: onPath("cmd")}},
		{"home", host.Options{Home: root}},
		{"dir", host.Options{Dir: root}},
		{"dir", host.Options{Dir: filepath.Join(root, "node_modules", host.Name)}},
		{"flag", host.Options{Home: root, Version: "v0.1.5-rc.2"}},
	} {
		h, err := host.Find(tc.options)
		must(t, err)
		checkRelease(t, h, tc.from)
	}
	if h, err := host.Find(host.Options{Home: root, Version: "0.2.0-rc.1"}); err != nil || h.Installed() {
		t.Errorf("another version took the local files: %+v, %v", h, err)
	}
	if h, err := host.Find(host.Options{Vars: onPath("other")}); err != nil || h.Known() {
		t.Errorf("with no dsh: %+v, %v", h, err)
	}
	if _, err := host.Find(host.Options{Dir: filepath.Join(root, "other")}); !core.HasCode(err, core.NotFound) {
		t.Errorf("an empty folder: %v", err)
	}
	if _, err := host.Find(host.Options{Version: "0.2"}); !core.HasCode(err, core.Usage) {
		t.Errorf("half a version: %v", err)
	}
}

func fetchFrom(t *testing.T, packages map[string]fstest.MapFS) (*host.Host, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isArchive := strings.CutSuffix(r.URL.Path[1:], ".tgz")
		switch files, found := packages[name]; {
		case !found:
			http.NotFound(w, r)
		case !isArchive:
			_, _ = fmt.Fprintf(w, `{"versions": {"0.1.5-rc.2": {"dist": {"tarball": "http://%s/%s.tgz"}}}}`, r.Host, name)
		default:
			zipped := gzip.NewWriter(w)
			archive := tar.NewWriter(zipped)
			for path, file := range files {
				_ = archive.WriteHeader(&tar.Header{Name: "package/" + path, Size: int64(len(file.Data)), Mode: 0o644})
				_, _ = archive.Write(file.Data)
			}
			_, _ = archive.Close(), zipped.Close()
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	registry := source.NewRegistry(source.Options{Dir: dir, Vars: core.Vars{"HOME=" + dir, "npm_config_registry=" + server.URL}})
	return host.Fetch(t.Context(), registry, "0.1.5-rc.2")
}

func TestFetchesARelease(t *testing.T) {
	packages := release()
	h, err := fetchFrom(t, packages)
	must(t, err)
	checkRelease(t, h, "fetched")

	delete(packages, host.Base)
	if _, err := fetchFrom(t, packages); !core.HasCode(err, core.NotFound) {
		t.Errorf("with a package missing: %v", err)
	}
}

func TestRulesFollowTheVersion(t *testing.T) {
	for version, want := range map[string]host.Rules{
		"0.1.5-rc.3":    {LoadFailureFatal: true, BadBundleFatal: true, DuplicateFatal: true},
		"0.1.6-alpha.1": {BadBundleFatal: true},
		"0.1.7-alpha.1": {PatchList: true},
		"0.1.7-rc.1":    {PatchList: true, PeerGate: true},
		"0.2.1-alpha.3": {PatchList: true, PeerGate: true},
		"0.2.1-alpha.4": {PatchList: true, PeerGate: true, EnginesGate: true},
	} {
		if diff := cmp.Diff(want, (&host.Host{Version: version}).Rules()); diff != "" {
			t.Errorf("%s: %s", version, diff)
		}
	}
}

func TestKnownRemovals(t *testing.T) {
	for version, want := range map[string][]bool{
		"":              {false, false, false, false, false},
		"0.1.1-rc.2":    {false, false, false, false, false},
		"0.1.2-alpha.1": {true, false, false, false, false},
		"0.2.3-alpha.2": {true, true, true, true, false},
		"0.2.3":         {true, true, true, true, true},
	} {
		h := &host.Host{Version: version}
		_, pkg := h.Removed("@deepseek-ai/dsh-client-runtime/client")
		_, export := h.RemovedExport("@deepseek-ai/dsh-settings", "settingsNamespace")
		_, subpath := h.Removed("@deepseek-ai/dsh-llm/invariant")
		_, service := h.RemovedService("webRuntime")
		if diff := cmp.Diff(want, []bool{pkg, export, subpath, service, h.BeyondData()}); diff != "" {
			t.Errorf("%s: %s", version, diff)
		}
		if _, gone := h.Removed("@deepseek-ai/dsh-settings"); gone {
			t.Errorf("%s: a package went with one of its exports", version)
		}
	}
}
