//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCassettesAsPeopleSaveThem(t *testing.T) {
	const clean = `{"kind":"cassette","format":1,"note":"备注"}
{"kind":"run","lane":"main","workspace":".","task":"修复测试","model":"m"}
{"kind":"model","lane":"main","step":1,"text":"已修复。"}
{"kind":"end","lane":"main"}
{"kind":"eof"}
`
	for name, saved := range map[string]struct{ text, refusal string }{
		"CRLF and a BOM":   {text: "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"no final newline": {text: strings.TrimSpace(clean)},
		"blank lines":      {text: "\n" + strings.ReplaceAll(clean, "\n", " \n\n")},
		"a misspelt key":   {strings.Replace(clean, `"note"`, `"ignores"`, 1), `c.jsonl:1: the header has no key "ignores"`},
		"a quoted number":  {strings.Replace(clean, `"step":1`, `"step":"1"`, 1), "c.jsonl:3: the value of step is of the wrong type"},
		"not fetched":      {"version https://git-lfs.github.com/spec/v1\nsize 9\n", "c.jsonl:1: this is a Git LFS pointer"},
	} {
		t.Run(name, func(t *testing.T) {
			r, dir := newRig(t), filepath.Join(t.TempDir(), "my 录音")
			path, reference := filepath.Join(dir, "c.jsonl"), filepath.Join(t.TempDir(), "clean.jsonl")
			r.must(os.Mkdir(dir, 0o700))
			r.must(os.WriteFile(path, []byte(saved.text), 0o600))
			r.must(os.WriteFile(reference, []byte(clean), 0o600))
			if saved.refusal != "" {
				r.contains(r.dshkit("cassette", "replay", path).start().exits(2).stderr.String(), saved.refusal)
				return
			}
			r.dshkit("cassette", "replay", dir).start().exits(0)
			r.dshkit("cassette", "diff", reference, path).start().exits(0)
		})
	}
}
