package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dshkit/core"
)

func searchBench(t *testing.T) bench {
	b := newBench(t, files{
		".gitignore": "dist/\n*.log\n", "a.go": "package a\r\n// TODO: one\r\n", "src/b.go": "// todo two\n\n// TODO three",
		"src/deep/c.ts": "TODO", "src/[id].tsx": "", ".hidden/d.go": "", "dist/e.go": "TODO built\n", "f.log": "TODO logged\n",
		"image": "TODO\x00", "out.json": "TODO", "tape.jsonl": `{"kind":"cassette"}` + "\nTODO\n", "../other/g.go": "TODO outside\n",
	})
	b.gitInit()
	b.must(os.Symlink("../other/g.go", filepath.Join(b.dir, "link.txt")))
	b.cfg.Hidden = []string{filepath.Join(b.dir, "out.json")}
	return b
}

func TestGlob(t *testing.T) {
	b := searchBench(t)
	for _, c := range []struct{ pattern, path, want string }{
		{"*.go", "", ".hidden/d.go a.go src/b.go"},
		{"./*.go", "", "a.go"},
		{"src/*.go", "", "src/b.go"},
		{"src/*.ts", "", "No files found"},
		{"src/**/*.{go,ts}", ".", "src/b.go src/deep/c.ts"},
		{"deep/*", "src", "src/deep/c.ts"},
		{"src/[id].tsx", "", "src/[id].tsx"},
		{filepath.Join(b.dir, "src/*.go"), "", "src/b.go"},
		{"*", "dist", "dist/e.go"},
		{"dist/*.go", "", "dist/e.go"},
		{"*.go", "../other", "../other/g.go"},
		{"*.{json,jsonl,log}", "", "No files found"},
		{"gone/*.go", "", "No files found"},
	} {
		if got := strings.ReplaceAll(b.ok("glob", with{"pattern": c.pattern, "path": c.path}).Text, "\n", " "); got != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.pattern, c.path, got, c.want)
		}
	}
	failsWith(t, b.call("glob", with{"pattern": "{a"}), invalidPattern, "not closed")
	failsWith(t, b.call("glob", with{"pattern": "*", "path": "gone"}), searchFailed, `"gone": not found`)
}

func TestGrep(t *testing.T) {
	b := searchBench(t)
	for _, c := range []struct {
		args with
		want string
	}{
		{with{"pattern": "TODO"}, "Found 3 matches\n\na.go\nLine 2: // TODO: one\n\nsrc/b.go\nLine 3: // TODO three\n\nsrc/deep/c.ts\nLine 1: TODO"},
		{with{"pattern": "(?i)todo", "path": "src", "include": "*.go"}, "Found 2 matches\n\nsrc/b.go\nLine 1: // todo two\nLine 3: // TODO three"},
		{with{"pattern": "TODO", "path": "src", "include": "src/**/*.ts"}, "Found 1 match\n\nsrc/deep/c.ts\nLine 1: TODO"},
		{with{"pattern": "one$"}, "Found 1 match\n\na.go\nLine 2: // TODO: one"},
		{with{"pattern": "^$"}, "Found 1 match\n\nsrc/b.go\nLine 2: "},
		{with{"pattern": "TODO", "path": "dist"}, "Found 1 match\n\ndist/e.go\nLine 1: TODO built"},
		{with{"pattern": "TODO", "path": "f.log"}, "Found 1 match\n\nf.log\nLine 1: TODO logged"},
		{with{"pattern": "TODO", "path": "tape.jsonl"}, "No matches found"},
		{with{"pattern": "TODO", "path": "out.json"}, "No matches found"},
	} {
		same(t, b.ok("grep", c.args).Text, c.want)
	}
	failsWith(t, b.call("grep", with{"pattern": "f("}), invalidPattern, "missing closing )")
	failsWith(t, b.call("grep", with{"pattern": `a\nb`}), invalidPattern, "span lines")
	failsWith(t, b.call("grep", with{"pattern": "a", "include": "!*.go"}), invalidPattern, "negated")
}

func TestSearchesLeaveOutTheHome(t *testing.T) {
	b := newBench(t, files{"a": "word"})
	b.must(os.WriteFile(filepath.Join(b.home, "state"), []byte("word"), 0o600))
	same(t, b.ok("grep", with{"pattern": "word", "path": filepath.Dir(b.home)}).Text, "Found 1 match\n\na\nLine 1: word")
	same(t, b.ok("glob", with{"pattern": "state", "path": b.home}).Text, "No files found")
}

func TestSettingsCannotBeRead(t *testing.T) {
	b := newBench(t, files{"../state/config.yaml": "notify: word"})
	b.must(os.Symlink("../state/config.yaml", filepath.Join(b.dir, "link")))
	for _, path := range []string{"../state/config.yaml", "link"} {
		failsWith(t, b.call("read", with{"file_path": path}), sandboxDenied, "closed to tools")
		failsWith(t, b.call("edit", with{"file_path": path, "old_string": "a", "new_string": "b"}), sandboxDenied, "closed to tools")
		same(t, b.ok("grep", with{"pattern": "word", "path": path}).Text, "No matches found")
	}
}

func TestLongListsAreCutAndSaved(t *testing.T) {
	b := newBench(t, files{"long": strings.Repeat("中", 100_000) + "needle\nneedle\n"})
	for i := range 120 {
		b.put(fmt.Sprintf("f%03d.txt", i), strings.Repeat("x\n", 100))
	}
	out := b.ok("glob", with{"pattern": "*.txt"})
	same(t, strings.Contains(out.Text, "f099.txt\n\n(Showing the first 100 of 120 files"), true)
	same(t, b.ok("grep", with{"pattern": "f119", "path": spillPath(t, out)}).Text[:13], "Found 1 match")

	out = b.ok("grep", with{"pattern": "x"})
	same(t, strings.HasPrefix(out.Text, "Found 12000 matches\n\nf000.txt\n"), true)
	same(t, strings.Count(out.Text, "Line "), 250)
	saved, err := os.ReadFile(spillPath(t, out))
	b.must(err)
	same(t, strings.Count(string(saved), "Line "), 10_000)
	same(t, strings.HasSuffix(out.Text, "[only the first 10000 matches were saved]"), true)
	b.put("many", strings.Repeat("y\n", maxMatches+1))
	same(t, strings.HasPrefix(b.ok("grep", with{"pattern": "y"}).Text, "Found more than 100000 matches\n"), true)

	same(t, b.ok("grep", with{"pattern": "needle"}).Text, "Found 2 matches\n\nlong\nLine 1: "+strings.Repeat("中", 666)+" (line truncated)\nLine 2: needle")
}

func TestGrepCountsLinesAcrossBuffers(t *testing.T) {
	b := newBench(t, files{"a": strings.Repeat(strings.Repeat("some filler\n", 29_999)+"needle\n", 2)})
	same(t, b.ok("grep", with{"pattern": "needle"}).Text, "Found 2 matches\n\na\nLine 30000: needle\nLine 60000: needle")
}

func TestThePrefilterNeverChangesTheResult(t *testing.T) {
	words := []string{"a", "A", "ab", "k", "K", "\u212A", "s", "ſ", "é", "É", "中", " ", "1", "\uFFFD"}
	join := func(parts []string) string { return strings.Join(parts, "") }
	var expr *rapid.Generator[string]
	expr = rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"", "", "", "", "", "", "", "%s%s", "(%s|%s)", "(?i:%s)%s", "(%s)*%s", "(%s)+%s", "%s(%s)?", "(%s){0,2}%s", "(%s){2}%s"}).Draw(t, "form")
		if form == "" {
			return join(rapid.SliceOfN(rapid.SampledFrom(append(words, ".", `\w`, `\b`, "^", "$", "[ab]", "[aA]", "[^a]")), 0, 3).Draw(t, "atoms"))
		}
		return fmt.Sprintf(form, expr.Draw(t, "left"), expr.Draw(t, "right"))
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			source := rapid.SampledFrom([]string{"", "(?i)"}).Draw(t, "flags") + expr.Draw(t, "pattern")
			text := join(rapid.SliceOfN(rapid.SampledFrom(append(words, "\n", "\r\n", "\xff", "\xe4")), 20, 200).Draw(t, "text"))
			compiled, err := compilePattern(source)
			if err != nil {
				t.Skip(err)
			}
			s := compiled.searcher()
			s.line, s.room = 1, maxKeptMatches
			s.searchLines([]byte(text))
			var got, want []int
			for _, m := range s.matches {
				got = append(got, m.line)
			}
			plain := regexp.MustCompile(source)
			for i, line := range strings.Split(strings.TrimSuffix(withLF(text), "\n"), "\n") {
				if plain.MatchString(line) {
					want = append(want, i+1)
				}
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%q in %q: got lines %v, want %v", source, text, got, want)
			}
		}
	})
}

// BenchmarkGrep searches Go's own source.
func BenchmarkGrep(t *testing.B) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Skip(err)
	}
	b := newBenchIn(t, filepath.Join(strings.TrimSpace(string(root)), "src"), core.ReadOnly, nil)
	for _, pattern := range []string{
		`ErrUnexpectedEOF`, `\w+Timeout\(`, `^func \(\w+ \*?\w+\) Close`, `TODO|FIXME|XXX`, `(?i)deadline exceeded`, `if .* != nil`, `err$`,
	} {
		t.Run(pattern, func(t *testing.B) {
			for t.Loop() {
				b.ok("grep", with{"pattern": pattern})
			}
		})
	}
}
