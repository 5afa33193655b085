package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dshkit/core"
)

// folderWith makes a folder that holds the given files.
func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadSettings(home, dir string, vars ...string) (core.Settings, error) {
	return core.LoadSettings(core.SettingSources{Vars: append(vars, "HOME="+home), Dir: filepath.Join(home, dir)})
}

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	home := folderWith(t, map[string]string{
		".dshkit/prices.yaml": "",
		".dshkit/config.yaml": "\ufeff---\r\n# 设置\r\nmodel: 1.10\r\nmaxSteps: 010\r\nidle_timeout: &t 90s\r\ntimeout: *t\r\neffort:\r\n" +
			"currency: usd\r\nmax-cost: 0.5 usd\r\nadd-dir: [缓存, ~/b]",
	})
	got, err := loadSettings(home, ".", "DEEPSEEK_BASE_URL=http://127.0.0.1:1", "DSHKIT_BASE_URL=http://127.0.0.1:2", "DSHKIT_VERSION=3", "DSHKIT_PEERS=a", "DSHKIT_MODEL_CACHE=b")
	cost, _ := core.ParseMoney("0.5USD")
	got.Origins = nil
	want := core.Settings{
		Model: "1.10", BaseURL: "http://127.0.0.1:2", MaxSteps: 10, Timeout: 90 * time.Second, IdleTimeout: 90 * time.Second,
		MaxCost: &cost, Currency: core.USD, Permission: core.WorkspaceWrite,
		Prices: filepath.Join(home, ".dshkit/prices.yaml"), AddDirs: []string{filepath.Join(home, ".dshkit/缓存"), filepath.Join(home, "b")},
		ChangesMaxAge: 30 * 24 * time.Hour, ChangesMaxSize: 4 << 30, Notify: core.NotifySettings{On: "always"},
		Home: filepath.Join(home, ".dshkit"), DshHome: filepath.Join(home, ".dsh"),
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAProjectCanOnlyTighten(t *testing.T) {
	for taken, lines := range map[bool][]string{
		true: {"timeout: 5m", "max-steps: 3", "max-cost: 1CNY", "permission-mode: read-only", "model: other", "idle-timeout: 1s"},
		false: {
			"timeout: 11m", "timeout: 0", "timeout: -1", "timeout: -1s", "idle-timeout: 1h", "max-steps: 501", "MAX_STEPS: 0", "max-steps: -1",
			"max-cost: 3CNY", "max-cost: 1USD", "max-cost: none", "max-cost: 0", "max-cost: 0CNY", "max-cost: -1CNY",
			"permission-mode: workspace-write", "baseURL: http://127.0.0.1:1", "protocol: messages", "add-dir: /", "prices: free.yaml",
		},
	} {
		for _, line := range lines {
			home := folderWith(t, map[string]string{".dshkit/config.yaml": "timeout: 10m\nmax-cost: 2CNY\npermission-mode: read-only", "p/.dshkit.yaml": line})
			got, err := loadSettings(home, "p")
			used := false
			for _, origin := range got.Origins {
				used = used || strings.HasSuffix(origin.Source, ".dshkit.yaml:1")
			}
			if err != nil || used != taken || (len(got.Warnings) == 0) != taken {
				t.Errorf("%s: used %v, warnings %q, error %v", line, used, got.Warnings, err)
			}
		}
	}
}

func TestTheProjectFileIsSoughtWithinTheRepository(t *testing.T) {
	home := folderWith(t, map[string]string{
		".dshkit.yaml": "model: outside", "plain/a": "", "bare/.git": "",
		"repo/.git/HEAD": "", "repo/.dshkit.yaml": "model: root", "repo/a/b/c": "", "repo/x/.dshkit.yaml": "model: near", "repo/x/y/z": "",
	})
	for dir, want := range map[string]string{".": "outside", "plain": "deepseek-flash", "bare": "deepseek-flash", "repo/a/b": "root", "repo/x/y": "near"} {
		if got, err := loadSettings(home, dir); err != nil || got.Model != want {
			t.Errorf("in %s the model is %q (%v), want %q", dir, got.Model, err, want)
		}
	}
}

func TestBadSettingsNameTheirSource(t *testing.T) {
	for text, want := range map[string]string{
		"timeout: 30":               "config.yaml:1: timeout must be a time with a unit",
		"\nmax-steps: 0":            "config.yaml:2: max-steps must be more than zero",
		"max-cost: 2":               "must be an amount with a currency",
		"effort: medium":            "must be off, low, high or max",
		"base-url: example.com":     "must be a URL",
		"model: [a]":                "model must be a plain value",
		"maxSteps: 1\nmax-steps: 2": "config.yaml:2: max-steps is set twice",
		"model: a\n---\nmodell: b":  "did you mean model?",
		"api-key: x":                "put it in DEEPSEEK_API_KEY",
		"model:x":                   "config.yaml:1: expected names and values",
		"model: a\n\ttimeout: 1s":   "config.yaml:2: ",
		strings.Repeat("#", 5<<20):  "larger than 4 MiB",
	} {
		_, err := loadSettings(folderWith(t, map[string]string{".dshkit/config.yaml": text}), ".")
		if got := core.AsError(err); got.ExitStatus() != core.ExitUsage || !strings.Contains(got.Message+got.Hint, want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
	if _, err := loadSettings(t.TempDir(), ".", "DSHKIT_TIMEOUT=5"); err == nil || !strings.HasPrefix(err.Error(), "DSHKIT_TIMEOUT: ") {
		t.Errorf("a bad variable gives %v", err)
	}
}

func TestFindKey(t *testing.T) {
	const entry = "DEEPSEEK_API_KEY"
	for _, c := range []struct {
		variable string
		files    map[string]string
		want     string // the key, or an error code
	}{
		{"from-env\n", map[string]string{"dsh/.credentials.yaml": "["}, "from-env"},
		{"", map[string]string{"dsh/.credentials.yaml": "version: 1\nrefs:\n  " + entry + ": refs\nrecords: {}", ".env": entry + "=dir"}, "refs"},
		{"", map[string]string{"dsh/.credentials.yaml": entry + ": flat"}, "flat"},
		{"", map[string]string{"dsh/.credentials.yaml": "", ".env": entry + "=dir", "dsh/.env": entry + "=home"}, "dir"},
		{"", map[string]string{".env/bin/python": "", "dsh/.env": entry + "=home"}, "home"},
		{"", map[string]string{".env": "\ufeffA=\"open\r\n坏行\r\nexport " + entry + " = \"a$B\" # note\r\nC='"}, "a$B"},
		{"", map[string]string{".env": "# " + entry + "=old\n" + entry + "= # to fill in\nMY_" + entry + "=other"}, "no_api_key"},
		{"", map[string]string{"dsh/.credentials.yaml": "[", ".env": entry + "=dir"}, "bad_config"},
		{"“quoted”", nil, "auth"},
	} {
		dir := folderWith(t, c.files)
		key, err := core.FindKey(core.Vars{entry + "=" + c.variable}, dir, filepath.Join(dir, "dsh"))
		if key.Value != c.want && !core.HasCode(err, core.Code(c.want)) {
			t.Errorf("%q, %q: got %q and %v, want %s", c.variable, c.files, key.Value, err, c.want)
		}
	}
	if printed := fmt.Sprintf("%+v", core.Key{Value: "hidden"}); strings.Contains(printed, "hidden") {
		t.Errorf("a key prints as %s", printed)
	}
}

func TestReadDotenv(t *testing.T) {
	text := "A=1 # note\nB='x # y'\nC=\"two\nlines\\n\\\"\"\nD=a#b\nE=\nF= # note\n  G = spaced out  "
	got, err := core.ReadDotenv(filepath.Join(folderWith(t, map[string]string{".env": text}), ".env"))
	if diff := cmp.Diff(core.Vars{"A=1", "B=x # y", "C=two\nlines\n\"", "D=a#b", "E=", "F=", "G=spaced out"}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
