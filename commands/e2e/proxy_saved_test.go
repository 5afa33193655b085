//go:build unix

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestProgramCassettesAsPeopleSaveThem(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("needs curl")
	}
	const (
		clean = `{"kind":"cassette","format":1}
{"kind":"http","lane":"main","step":1,"method":"POST","path":"/chat/completions","request":{},"add":[{"role":"user","content":"你好"}],"status":200,"reply":{"choices":[{"finish_reason":"stop","message":{"content":"再见"}}]}}
{"kind":"mcp","lane":"notes","request":{"method":"tools/call","params":{"name":"笔记"}},"answer":{"result":{"is":"空的"}}}
{"kind":"eof"}
`
		program = `curl -sS "$DEEPSEEK_BASE_URL/chat/completions" -d '{"messages":[{"role":"user","content":"你好"}]}' &&
			echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"笔记"}}' | dshkit cassette mcp notes`
	)
	for name, text := range map[string]string{
		"crlf.jsonl":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"bom.jsonl":              "\uFEFF" + clean,
		"no-final-newline.jsonl": strings.TrimSpace(clean),
		"blank-lines.jsonl":      "\n" + strings.ReplaceAll(clean, "\n", "\n \n"),
		"我的 项目/录音 1.jsonl":       clean,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(name, text)
			p := r.dshkit("cassette", "replay", name, "--strict", "--", "sh", "-c", program).start().exits(0)
			r.contains(p.stdout.String(), `"content":"再见"`)
			r.contains(p.stdout.String(), `{"is":"空的"}`)
		})
	}
}
