package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/llm"
)

func TestReadShowsTheSameTextHoweverItWasSaved(t *testing.T) {
	b := newBench(t, nil)
	for _, content := range []string{"a\n中\n", "a\n中", "a\r\n中\r\n", "\uFEFFa\r\n中\n", "\xff\xfea\x00\r\x00\n\x00\x2d\x4e", "\xfe\xff\x00a\x00\n\x4e\x2d"} {
		b.put("my dir/f.txt", content)
		out := b.ok("read", with{"file_path": filepath.Join(b.dir, "my dir/f.txt")})
		same(t, out.Text, "<path>my dir/f.txt</path>\n<type>file</type>\n<content>\n1: a\n2: 中\n\n(End of file - total 2 lines)\n</content>")
		same(t, out.Path, "my dir/f.txt")
	}
}

func TestReadWindows(t *testing.T) {
	b := newBench(t, files{
		"empty": "", "many": strings.Repeat("x\n", 5000), "exact": strings.Repeat("x\n", 2000), "wide": strings.Repeat(strings.Repeat("y", 1000)+"\n", 100),
		"long": strings.Repeat("中", 200_000) + "\nnext\n", "latin": "caf\xe9 au lait\n",
	})
	for _, c := range []struct {
		args with
		part string
	}{
		{with{"file_path": "empty"}, "<content>\n(End of file - total 0 lines)\n"},
		{with{"file_path": "many", "limit": 9999}, "2000: x\n\n(Showing lines 1-2000 of 5000. Use offset=2001 to continue.)"},
		{with{"file_path": "many", "offset": 5000}, "<content>\n5000: x\n\n(End of file - total 5000 lines)"},
		{with{"file_path": "exact"}, "(End of file - total 2000 lines)"},
		{with{"file_path": "wide"}, "(Showing lines 1-50 of 100."},
		{with{"file_path": "long"}, "1: " + strings.Repeat("中", 2000) + "... (line truncated to 2000 chars)\n2: next\n"},
		{with{"file_path": "latin"}, "1: caf\uFFFD au lait\n\n(This file is not UTF-8"},
	} {
		if text := b.ok("read", c.args).Text; !strings.Contains(text, c.part) || len(text) > maxResult+200 {
			t.Errorf("%v: %d bytes ending in %q", c.args, len(text), lastBytes(text, 200))
		}
	}
	failsWith(t, b.call("read", with{"file_path": "many", "offset": 5001}), invalidArgs, "has 5000 lines")
}

func TestReadFailuresNameTheRelativePath(t *testing.T) {
	b := newBench(t, files{"d/a": "1", "image": "\x89PNG\x00\x00"})
	b.must(os.Symlink("nowhere", filepath.Join(b.dir, "dangling")))
	for path, code := range map[string]string{"gone": notFound, "d/a/b": notFound, "dangling": notFound, "d": notRegularFile, "image": notText} {
		out := b.call("read", with{"file_path": filepath.Join(b.dir, path)})
		failsWith(t, out, code, fmt.Sprintf("Error: cannot read %q: ", path))
		same(t, strings.Contains(out.Text, b.dir), false)
	}
}

func TestHugeFilesAreReadByWindowAndNotChanged(t *testing.T) {
	b := newBench(t, files{"log": strings.Repeat("line\n", 10_000)})
	b.must(os.Truncate(filepath.Join(b.dir, "log"), 20<<30))
	same(t, b.ok("read", with{"file_path": "log", "offset": 7, "limit": 1}).Text, framed("log", "7: line\n\n(Showing lines 7-7. Use offset=8 to continue.)"))
	failsWith(t, b.call("edit", with{"file_path": "log", "old_string": "a", "new_string": "b"}), tooLarge, "32 MiB")
	failsWith(t, b.call("write", with{"file_path": "log", "content": ""}), tooLarge, "32 MiB")
}

func BenchmarkRead1KB(t *testing.B) {
	b := newBench(t, files{"src/a.go": strings.Repeat("a line of thirty-two characters\n", 32)})
	t.ReportAllocs()
	for t.Loop() {
		_, _ = b.Call(t.Context(), llm.ToolCall{Name: "read", Arguments: `{"file_path": "src/a.go"}`})
	}
}
