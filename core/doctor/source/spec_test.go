package source

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dshkit/core"
)

func TestSpecs(t *testing.T) {
	dir := t.TempDir()
	for spec, want := range map[string]target{
		"a":                                    {kind: KindRegistry, location: "a"},
		"@s/a@>=1 <2":                          {kind: KindRegistry, location: "@s/a", wanted: ">=1 <2"},
		"npm:a@next":                           {kind: KindRegistry, location: "a", wanted: "next"},
		"link:a":                               {kind: KindFolder, location: filepath.Join(dir, "a")},
		"./a#b":                                {kind: KindFolder, location: filepath.Join(dir, "a#b")},
		"github:o/r#v1":                        {kind: KindGit, location: "https://github.com/o/r.git", wanted: "v1"},
		"gitlab:o/r.git#semver:^1":             {kind: KindGit, location: "https://gitlab.com/o/r.git", tagRange: "^1"},
		"bitbucket:o/r#main&path:/p/a":         {kind: KindGit, location: "https://bitbucket.org/o/r.git", wanted: "main", subdir: "p/a"},
		"gist:o/1f":                            {kind: KindGit, location: "https://gist.github.com/1f.git"},
		"git@example.test:o/r.git":             {kind: KindGit, location: "git@example.test:o/r.git"},
		"git@example.test:988/r.git":           {kind: KindGit, location: "git@example.test:988/r.git"},
		"git+ssh://git@example.test:o/r.git":   {kind: KindGit, location: "git@example.test:o/r.git"},
		"git+ssh://git@example.test:22/o/r":    {kind: KindGit, location: "ssh://git@example.test:22/o/r"},
		"https://example.test/o/r#a/b":         {kind: KindGit, location: "https://example.test/o/r", wanted: "a/b"},
		"https://example.test/a.tgz?signature": {kind: KindTarball, location: "https://example.test/a.tgz?signature"},
	} {
		if got, err := parseSpec(spec, Options{Dir: dir}); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", spec, got, err, want)
		}
	}
	for _, spec := range []string{"", "@", "@s", "--help", "a b", "ftp://example.test/a", "ext::true", "github:o/r#--upload-pack=x", "github:o/r#a:b", "github:o/r#path:../a"} {
		if got, err := parseSpec(spec, Options{Dir: dir}); !core.HasCode(err, core.Usage) {
			t.Errorf("%q: got %+v, %v", spec, got, err)
		}
	}
}

func TestNoSpecBecomesAnOption(t *testing.T) {
	dir := t.TempDir()
	pieces := rapid.SampledFrom(strings.Fields("- -o git+ ssh: git: github: // git@ host : # & @ / a npm: file: path:"))
	rapid.Check(t, func(t *rapid.T) {
		got, _ := parseSpec(strings.Join(rapid.SliceOfN(pieces, 0, 7).Draw(t, "spec"), ""), Options{Dir: dir})
		if got.kind == KindGit && (got.location[0] == '-' || strings.HasPrefix(got.wanted, "-")) {
			t.Fatalf("%+v", got)
		}
	})
}

func TestRedact(t *testing.T) {
	for spec, want := range map[string]string{
		"git+https://secret@example.test/r#v1":  "git+https://example.test/r#v1",
		"https://me:sec/ret@example.test/r":     "https://example.test/r",
		"https://example.test/@s/a.tgz?secret":  "https://example.test/@s/a.tgz",
		"git+ssh://git@example.test:o/r.git#v1": "git+ssh://git@example.test:o/r.git#v1",
	} {
		if got := Redact(spec); got != want {
			t.Errorf("%s: got %s", spec, got)
		}
	}
}

func TestNpmSettings(t *testing.T) {
	if got := (npmSettings{}).packageURL("@s/a"); got != defaultRegistry+"/@s%2fa" {
		t.Error(got)
	}
	home, dir := t.TempDir(), t.TempDir()
	save := func(dir, text string) {
		if err := os.WriteFile(filepath.Join(dir, ".npmrc"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save(home, "\ufeffregistry=https://user.test\r\n@s:registry = \"https://s.test/npm/\"\r\n"+
		"//s.test/npm/:_authToken=${TOKEN} ; comment\r\n//b.test/:username=me\r\n//b.test/:_password=cHc=")
	save(dir, "@p:registry=https://p.test\n//p.test/:_authToken=${TOKEN}")
	settings, err := loadSettings(Options{Dir: dir, Vars: core.Vars{"HOME=" + home, "TOKEN=t", "NPM_CONFIG_REGISTRY=https://env.test"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a": "https://env.test/a", "@s/a": "https://s.test/npm/@s%2fa", "@p/a": "https://p.test/@p%2fa"} {
		if got := settings.packageURL(name); got != want {
			t.Errorf("%s is at %s", name, got)
		}
	}
	for address, want := range map[string]string{
		"https://s.test/npm/a/-/a.tgz": "Bearer t", "https://b.test/a": "Basic bWU6cHc=", "http://s.test/npm/a": "", "https://s.test/npm2/a": "",
		"https://s.test/npm/../a": "", "https://s.test:8443/npm/a": "", "https://s.test.other.test/npm/a": "", "https://p.test/a": "",
	} {
		u, _ := url.Parse(address)
		if got := settings.authorization(u); got != want {
			t.Errorf("%s gets %q", address, got)
		}
	}
}
