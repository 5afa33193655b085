//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dshkit/core/llm/llmtest"
)

func TestARunsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"tasks.yaml":           "- id: 一\n  template: 修复\n  var: {名: 张三}\n  task: |\n    Line one.\n    第二行\n  skill: notes\n  attach: 笔 记.txt\n  schema: s.json\n  mcp-config: m.json\n",
		".dsh/prompts/修复.md":   "Greet {{名}}.\nThen stop.\n",
		".dsh/skills/notes.md": "---\nname: notes\ndescription: 记笔记\n---\nOne.\nTwo.\n",
		"AGENTS.md":            "Be brief.\n要简短。\n",
		"笔 记.txt":              "A note.\n笔记\n",
		"s.json":               "{\n\"required\": [\"名\"]\n}\n",
		"m.json":               "{\"mcpServers\": {\n\"db\": {\"command\": \"数据库\", \"disabled\": true}\n}}\n",
	}
	r := newRig(t)
	r.serve(func(llmtest.Received) llmtest.Turn { return says(`{"名": 1}`) })
	requestWith := func(save func(name, text string) string) string {
		for name, text := range files {
			r.write(name, save(name, text))
		}
		r.batch(0)
		return r.told()
	}
	clean := requestWith(func(_, text string) string { return text })
	for _, want := range []string{"Greet 张三.\nThen stop.\n\nLine one.\n第二行", "One.\nTwo.", "要简短。", "A note.\n笔记", `["名"]`} {
		r.contains(clean, want)
	}
	for way, save := range map[string]func(name, text string) string{
		"CRLF":             func(_, text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":              func(_, text string) string { return "\uFEFF" + text },
		"no final newline": func(_, text string) string { return strings.TrimSuffix(text, "\n") },
		"UTF-16": func(_, text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
		"blank lines": func(name, text string) string {
			if filepath.Ext(name) == ".txt" { // they are part of an attachment
				return text
			}
			return "\n\n" + text + "\n\n"
		},
	} {
		r.equal(way, requestWith(save), clean)
	}
}

func TestAMistakeInARunsFileIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct{ flag, text, want string }{
		{"--mcp-config", "{\"mcpServers\": {\"db\": {\n\"command\": \"x\",\n\"agrs\": []}}}", `f:3: a server has no key "agrs" did you mean args?`},
		{"--mcp-config", "{\"mcpServers\": {\n\"db\": {\"args\": \"x\"}}}", `f:2: the value at "/mcpServers/db/args" has the wrong type`},
		{"--mcp-config", "{\"mcpServers\": {\n\n\"db\": {\"envFile\": \"x\"}}}", `f:3: server "db": it needs either a command or a url`},
		{"--schema", "{\n\"type\": \"object\",\n}", "f:3: this is not valid JSON"},
		{"--schema", `{"x-note": 1, "items": {"reqiured": ["a"]}}`, `#/items has the unknown keyword "reqiured"; did you mean required?`},
		{"--attach", " \r\n", "cannot attach f, which is empty"},
	} {
		r.write("f", c.text)
		failure := r.run(2, "task", c.flag, "f").Get("error")
		r.contains(failure.Get("message").Str+" "+failure.Get("hint").Str, c.want)
	}
	r.refuses("names a folder", "task", "-o", "new/")

	r.write(".dsh/skills/a.md", "---\nname: a\ndescription: d\ndisable-model-invocaton: true\n---\n")
	r.write(".dsh/skills/b.md", "---\nname: b\ndescription: *all\n---\n")
	stderr := r.command("task", "--skill", "a").start().exits(2).stderr.String()
	r.contains(stderr, "a.md was skipped: line 4: there is no key")
	r.contains(stderr, "b.md was skipped: line 3: its front matter is not valid: unknown anchor")
	r.equal("requests", len(r.server.Requests()), 0)
}

func TestEndlessInputsOfARunAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, done)
	for _, flag := range []string{"--attach", "--schema", "--mcp-config"} {
		r.equal(flag, r.run(2, "task", flag, "/dev/zero").Get("error.code").Str, "too_large")
	}
	r.beside(2, "batch", "/dev/zero").has("error.code", `"too_large"`)

	aliases := "- {id: a, task: &long " + strings.Repeat("x", 1<<20) + "}\n"
	for i := range 100 {
		aliases += fmt.Sprintf("- {id: t%d, task: *long}\n", i)
	}
	r.write("tasks.yaml", aliases)
	r.batch(2).has("error.code", `"too_large"`)

	r.write(".dsh/prompts/echo.md", strings.Repeat("{{x}}", 100_000))
	r.refuses("larger than 16 MiB", "--template", "echo", "--var", "x="+strings.Repeat("x", 100_000))

	for _, name := range []string{"AGENTS.md", "skills/a.md", "prompts/a.md"} {
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(r.home, name)), 0o700))
		r.must(syscall.Mkfifo(filepath.Join(r.home, name), 0o600))
	}
	r.refuses("not a regular file", "--template", "a")
	r.equal("warnings", strings.Count(r.command("task").start().exits(0).stderr.String(), "not a regular file"), 2)
}
