package node_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"dshkit/core/doctor/node"
)

func tree(pairs ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	return files
}

func TestResolve(t *testing.T) {
	const patterns = `"exports": {"./*": "./lib/*.js", "./d/*": null}`
	for _, c := range []struct {
		fields, specifier string
		mode              node.Mode
		want              string
	}{
		{`"main": "lib/a"`, "@s/p", node.Import, "lib/a.js"},
		{`"exports": "./lib/a.js"`, "@s/p/lib/a.js", node.Import, "not exported"},
		{`"exports": {"types": "./x", "require": "./lib/b.js", "default": "./lib/a.js"}`, "@s/p", node.Import, "lib/a.js"},
		{`"exports": {".": {"node": {"require": "./lib/b.js"}, "default": "./lib/a.js"}}`, "@s/p", node.Require, "lib/b.js"},
		{`"exports": {"default": ["./lib/b.js"], "import": "./lib/a.js"}`, "@s/p", node.Import, "lib/b.js"},
		{`"exports": {".": "./x", ".": "./lib/a.js"}, "description": "\ud800"`, "@s/p", node.Import, "lib/a.js"},
		{patterns, "@s/p/b", node.Import, "lib/b.js"},
		{patterns, "@s/p/d/index", node.Import, "not exported"},
		{`"imports": {"#x/*": "./lib/*.js"}`, "#x/b", node.Import, "lib/b.js"},
		{`"imports": {"#x": "zod"}`, "#x", node.Import, "zod"},
		{`"main": 1`, "./b", node.Import, "lib/b does not exist"},
		{`"main": 1`, "./%62.js?v=1", node.Import, "lib/b.js"},
		{`"main": 1`, "./d", node.Require, "lib/d/index.js"},
		{`"main": 1`, "../../x.js", node.Require, "../x.js does not exist"},
	} {
		pkg, err := node.Open(tree("package.json", `{"name": "@s/p", `+c.fields+`}`, "lib/a.js", "", "lib/b.js", "", "lib/d/index.js", ""))
		if err != nil {
			t.Fatal(err)
		}
		file, external, err := pkg.Resolve("lib/a.js", c.specifier, c.mode)
		got := file + external
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.specifier, c.fields, got, c.want)
		}
	}
}

func TestExportsFollowStars(t *testing.T) {
	packages := map[string]fs.FS{
		"a": tree("package.json", "{}", "index.js", `export * from "b"; export const a = 1`, "open.js", `export * from "b/c.cjs"`),
		"b": tree("package.json", "{}", "index.js", `export * from "a"; export let b; export default 1`, "c.cjs", "exports.c = 1"),
	}
	library := node.NewLibrary(func(name string) (fs.FS, bool) { files, ok := packages[name]; return files, ok })
	pkg, err := library.Package("a")
	if err != nil {
		t.Fatal(err)
	}
	names, complete := library.Exports(pkg, "index.js")
	if diff := cmp.Diff([]string{"a", "b"}, names); diff != "" || !complete {
		t.Errorf("complete %v: %s", complete, diff)
	}
	if _, complete := library.Exports(pkg, "open.js"); complete {
		t.Error("CommonJS exports were taken as known")
	}
}
