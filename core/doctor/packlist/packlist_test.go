package packlist_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"dshkit/core/doctor/packlist"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRealPlugins(t *testing.T) {
	const corpus = "../../../../shared/corpus/plugins"
	expected, err := os.ReadFile(filepath.Join(corpus, "expected.json"))
	if err != nil {
		t.Skip("no corpus")
	}
	checked := 0
	for name, plugin := range gjson.GetBytes(expected, "plugins").Map() {
		files := fstest.MapFS{}
		for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(corpus, name, "files.txt"))))) {
			file := strings.TrimSuffix(line, "\n")
			data, _ := os.ReadFile(filepath.Join(corpus, name, file))
			files[file] = &fstest.MapFile{Data: data}
		}
		kept := must(packlist.Files(files))
		for _, file := range append(plugin.Get("patches").Array(), plugin.Get("entry_points").Array()...) {
			checked++
			if path, want := file.Get("path").Str, file.Get("packed").Bool(); slices.Contains(kept, path) != want {
				t.Errorf("%s: %s should have packed = %v", name, path, want)
			}
		}
	}
	if checked == 0 {
		t.Error("nothing was compared")
	}
}

func generate(random *rand.Rand, name string) fstest.MapFS {
	some := func(most int, words string) (picked []string) {
		all := strings.Fields(words)
		for range random.IntN(most + 1) {
			picked = append(picked, all[random.IntN(len(all))])
		}
		return picked
	}
	const patterns = `lib lib/ ./lib /lib lib/* lib/** lib/**/*.js lib/*.js lib/index.js ./lib/index.js lib/deep lib/deep/a.js deep deep/ *.js *.map **/*.map
		!lib/deep !**/*.map !*.map !lib/index.js !index.js !a.js index.js /index.js LIB src src/**/*.{js,ts} {lib,src}/a.js *.yml patch.yml * ** .npmrc
		README.md !README.md node_modules x.orig lib/!(a).js lib/@(a|index).js [a-c].js ?.js 文档 #comment`
	files := fstest.MapFS{}
	for _, dir := range []string{"", "lib/", "lib/deep/", "src/", "src/lib/", "文档/", "node_modules/x/", "lib/node_modules/", "CVS/"} {
		for _, file := range some(9, "index.js index.js a.js a.js a.js.map b.ts patch.yml README.md readme.md~ LICENSE .npmrc x.orig .DS_Store ._a yarn.lock .env") {
			files[dir+file] = &fstest.MapFile{}
		}
		for _, ignore := range some(1, ".npmignore .gitignore") {
			files[dir+ignore] = &fstest.MapFile{Data: []byte(strings.Join(some(3, patterns), "\r\n"))}
		}
	}
	files["package.json"] = &fstest.MapFile{Data: must(json.Marshal(struct {
		Name    string   `json:"name"`
		Version string   `json:"version"`
		Files   []string `json:"files,omitempty"`
		Main    string   `json:"main,omitempty"`
		Bin     string   `json:"bin,omitempty"`
	}{name, "1.0.0", some(4, patterns), strings.Join(some(1, "index.js lib/index.js ./lib/index.js lib/deep/a.js"), ""), strings.Join(some(1, "./src/a.js a.js"), "")}))}
	return files
}

func TestAgreesWithNpm(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil || testing.Short() {
		t.Skip("needs npm")
	}
	home, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	args := []string{"pack", "--dry-run", "--json", "--ignore-scripts", "--offline", "--no-update-notifier", "--cache", t.TempDir()}
	packages := map[string]fstest.MapFS{}
	for i := range 80 {
		name := fmt.Sprint("p", i)
		packages[name], args = generate(random, name), append(args, "./"+name)
		if err := os.CopyFS(filepath.Join(home, name), packages[name]); err != nil {
			t.Fatal(err)
		}
	}
	npm := exec.CommandContext(t.Context(), "npm", args...)
	npm.Dir = home
	gjson.ParseBytes(must(npm.Output())).ForEach(func(_, packed gjson.Result) bool {
		name := packed.Get("name").Str
		var want []string
		for _, file := range packed.Get("files.#.path").Array() {
			want = append(want, file.Str)
		}
		got := must(packlist.Files(packages[name]))
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-npm +ours):\n%s", packages[name]["package.json"].Data, diff)
		}
		delete(packages, name)
		return true
	})
	if len(packages) > 0 {
		t.Errorf("npm left out %d packages", len(packages))
	}
}
