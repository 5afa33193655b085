package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEditChangesOnlyTheBytesAskedFor(t *testing.T) {
	b := newBench(t, nil)
	for name, c := range map[string]struct{ file, before, after, want string }{
		"CRLF":               {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		"CRLF, as sent":      {"a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
		"from a line end":    {"a\r\nb\r\n", "\nb", "", "a\r\n"},
		"mixed, one line":    {"a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"},
		"mixed, spanning":    {"a\r\nb\nc\r\nd\ne", "a\nb\nc\nd\n", "a\nnew\nb\nC\nd\n", "a\r\nnew\r\nb\nC\r\nd\ne"},
		"no final newline":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"lone CR":            {"a\rb\nc\r", "b", "x", "a\rx\nc\r"},
		"BOM":                {"\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		"Windows-1252":       {"caf\xe9\nx=1\n", "x=1", "x=2", "caf\xe9\nx=2\n"},
		"GBK":                {"// \xd6\xd0\xce\xc4\r\nx=1\r\n", "x=1", "x=2", "// \xd6\xd0\xce\xc4\r\nx=2\r\n"},
		"UTF-16":             {"\xff\xfea\x00\r\x00\n\x00", "a", "中\nb", "\xff\xfe\x2d\x4e\r\x00\n\x00b\x00\r\x00\n\x00"},
		"dollar signs":       {"a", "a", `$& $1 \0 $$`, `$& $1 \0 $$`},
		"UTF-8 by a bad one": {"\xff 中", "中", "文", "\xff 文"},
	} {
		b.put(name, c.file)
		b.ok("read", with{"file_path": name})
		b.ok("edit", with{"file_path": name, "old_string": c.before, "new_string": c.after})
		if got := b.get(name); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestEditKeepsEveryOtherByte(t *testing.T) {
	b := newBench(t, nil)
	text := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12), func(parts []string) string { return strings.Join(parts, "") })
	}
	around := text("a", " ", "\t", "\n", "\r\n", "\r", "\r\r\n", "中", "\xe9", "\xd6\xd0", "$&", "\uFEFF")
	rapid.Check(t, func(t *rapid.T) {
		inner := text("a", "b", "\n", "\r\n")
		old, replacement := "<"+inner.Draw(t, "old")+">", "["+withLF(inner.Draw(t, "new"))+"$&]"
		kept := rapid.SliceOfN(around, 2, 4).Draw(t, "kept")
		b.put("f", strings.Join(kept, old))
		b.ok("read", with{"file_path": "f"})
		b.ok("edit", with{"file_path": "f", "old_string": withLF(old), "new_string": replacement, "replace_all": len(kept) > 2})
		rest := b.get("f")
		for i, want := range kept {
			var found bool
			if rest, found = strings.CutPrefix(rest, want); !found {
				t.Fatalf("%q was changed: %q", want, b.get("f"))
			}
			if end := strings.Index(rest, "]") + 1; i < len(kept)-1 && withLF(rest[:end]) == replacement {
				rest = rest[end:]
			}
		}
		if rest != "" {
			t.Fatalf("%q is left over", rest)
		}
	})
}

func TestRewritingKeepsTheEndOfEachUntouchedLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file, content string
		var untouched []string
		for i := range rapid.IntRange(1, 40).Draw(t, "lines") {
			line, end := strings.Repeat("x", i+1), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
			file += line + end
			switch rapid.IntRange(0, 12).Draw(t, "fate") {
			case 10:
			case 11:
				content += "changed\n"
			case 12:
				content += "added\n"
				fallthrough
			default:
				content, untouched = content+line+"\n", append(untouched, line+end)
			}
		}
		doc, _ := parseDocument([]byte(file))
		doc, _ = doc.rewrite(content)
		got := "\n" + string(doc.bytes())
		for _, line := range untouched {
			if withLF(got) != "\n"+content || !strings.Contains(got, "\n"+line) {
				t.Fatalf("%q lacks %q", got, line)
			}
		}
	})
}

func TestAFailedEditSaysHowToFixIt(t *testing.T) {
	const source = "func a() {\n\treturn 1\n}\n\nfunc b() {\n\treturn 1\n}\n// aaa\n"
	b := newBench(t, files{"a.go": source, "latin": "caf\xe9\n"})
	b.Witness("a.go")
	b.Witness("latin")
	for _, c := range []struct{ file, before, after, code, part string }{
		{"a.go", "return 1", "x", ambiguousEdit, "at lines 2, 6."},
		{"a.go", "aa", "x", ambiguousEdit, "at lines 8, 8."},
		{"a.go", "func b() {\n    return 1", "x", editNotFound, "only in white space from this:\n5: func b() {\n6: \treturn 1"},
		{"a.go", "5: func b() {\n6: \treturn 1", "x", editNotFound, "prefixes"},
		{"a.go", "func b() {\n\treturn 2", "x", editNotFound, "goes on differently:\n5: func b() {\n6: \treturn 1"},
		{"a.go", "absent", "x", editNotFound, "Read the file again"},
		{"a.go", "", "x", invalidArgs, "use write"},
		{"a.go", "x", "x", invalidArgs, "the same"},
		{"gone", "a", "b", notFound, "not found"},
		{"latin", "caf\uFFFD", "x", editNotFound, "not UTF-8"},
		{"latin", "caf", "thé", notText, "iconv"},
	} {
		failsWith(t, b.call("edit", with{"file_path": c.file, "old_string": c.before, "new_string": c.after}), c.code, c.part)
	}
	failsWith(t, b.call("write", with{"file_path": "latin", "content": "caf\uFFFD\n"}), notText, "not UTF-8")
	same(t, b.get("a.go"), source)
	same(t, b.get("latin"), "caf\xe9\n")
}

func TestFilesAreOnlyChangedAsTheyWereRead(t *testing.T) {
	b := newBench(t, files{"a": "1\n2\n"})
	edit, write := with{"file_path": "a", "old_string": "1", "new_string": "one"}, with{"file_path": "./a", "content": "1\n"}
	failsWith(t, b.call("edit", edit), notObserved, "not read")
	failsWith(t, b.call("write", write), notObserved, "not read")

	b.ok("read", with{"file_path": "a", "limit": 1})
	b.put("a", "1\n3\n")
	failsWith(t, b.call("edit", edit), staleVersion, "changed since")
	failsWith(t, b.call("write", write), staleVersion, "changed since")
	same(t, b.get("a"), "1\n3\n")

	b.put("a", "1\n2\n")
	b.must(os.Chtimes(filepath.Join(b.dir, "a"), time.Time{}, time.Unix(1, 0)))
	b.ok("write", write)
	b.ok("edit", edit)
	same(t, b.get("a"), "one\n")

	b.must(os.Remove(filepath.Join(b.dir, "a")))
	same(t, b.ok("write", write).Text, framed("a", "Created file"))
}

func TestWriteKeepsTheMarkAndLineEnds(t *testing.T) {
	b := newBench(t, nil)
	for _, c := range []struct{ file, content, want string }{
		{"\uFEFFa\r\n", "x\ny\n", "\uFEFFx\r\ny\r\n"},
		{"\uFEFFa\r\n", "\uFEFFx\r\ny", "\uFEFFx\r\ny"},
		{"a\n", "x\r\n", "x\n"},
		{"", "x\r\ny\n", "x\r\ny\n"},
		{"a\r\n", "", ""},
	} {
		b.put("f", c.file)
		b.Witness("f")
		same(t, b.ok("write", with{"file_path": "f", "content": c.content}).Text, framed("f", "Updated file"))
		same(t, b.get("f"), c.want)
	}
}

func TestMetaHoldsTheDiffsOfDsh(t *testing.T) {
	b := newBench(t, files{"a": "mode=DEBUG\r\nlevel=info", "empty": ""})
	b.Witness("a")
	b.Witness("empty")
	meta := func(tool string, args with) string {
		return strings.ReplaceAll(string(b.ok(tool, args).Meta), b.dir, "")
	}
	same(t, meta("edit", with{"file_path": "a", "old_string": "DEBUG", "new_string": "RELEASE"}),
		`{"path":"/a","diffs":[{"path":"/a","oldText":"mode=DEBUG\nlevel=info","newText":"mode=RELEASE\nlevel=info"}]}`)
	same(t, meta("write", with{"file_path": "empty", "content": "x\n"}), `{"path":"/empty","diffs":[{"path":"/empty","oldText":null,"newText":"x"}]}`)
	same(t, meta("write", with{"file_path": "new", "content": "x\n"}), `{"path":"/new","diffs":[]}`)
}

func TestWritesStayInBounds(t *testing.T) {
	b := newBench(t, files{"../outside": "1", "file": ""})
	b.gitInit()
	b.must(os.Symlink("../outside", filepath.Join(b.dir, "link")))
	b.must(os.Symlink("../planted", filepath.Join(b.dir, "dangling")))
	b.Witness("link")
	for _, path := range []string{"../outside", "link", "dangling", ".git/hooks/pre-commit", "~/x", filepath.Join(b.home, "x")} {
		out := b.call("write", with{"file_path": path, "content": "2"})
		failsWith(t, out, sandboxDenied, "[sandbox: file access denied under workspace-write mode]")
		same(t, len(out.Denied), 1)
	}
	same(t, b.get("../outside"), "1")
	same(t, b.exists("../planted") || b.exists("~"), false)
	failsWith(t, b.call("write", with{"file_path": "file/x", "content": ""}), notFound, "is a file")
	failsWith(t, b.call("write", with{"file_path": "folder/", "content": ""}), notRegularFile, "folder")

	b.ok("write", with{"file_path": "$TMPDIR/scratch", "content": "2"})
	same(t, b.ok("bash", with{"command": "cat $TMPDIR/scratch"}).Text, "2")
}
