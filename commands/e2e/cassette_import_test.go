//go:build unix

package e2e

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/session"
)

// unfitLogs are those of the corpora with no turn that a cassette can hold, and why.
var unfitLogs = map[string]string{
	"session-not-started/": "accident (interrupted)",
	"session-repaired/":    "accident (interrupted)",
	"session-open-tail/":   "still open",
	"acp-cancel/":          "accident (aborted)",
	"acp-error-finish/":    "accident (auth)",
	"acp-subagent-published-run-failure/session.1": "no turns",
	"web-minimal-preset/":                          "no turns",
	"web-web-search-round/":                        "no turns",
	"web-pwsh-terminal/":                           "no answer",
	"500-always/":                                  "accident (server)",
	"no-key/":                                      "accident (missing_credential)",
	"kill9-mid-tool/":                              "still open",
	"kill9-torn-frame/":                            "still open",
	"sigterm-mid-tool/":                            "still open",
}

func TestEveryCorpusLogIsImportedAndReplaysOrIsRefused(t *testing.T) {
	t.Parallel()
	var logs []string
	for _, name := range []string{"dsh-sessions", "dsh-written"} {
		root, _ := filepath.Abs(filepath.Join(filepath.Dir(corpus), name))
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if strings.Contains(path, ".jsonl") && filepath.Base(path) != "expected.jsonl" {
				logs = append(logs, path)
			}
			return nil
		})
	}
	if len(logs) == 0 {
		t.Skip("the corpus of dsh sessions is not beside this checkout")
	}
	r, imported := newRig(t), int64(0)
	cassette := func(status int, args ...string) *process {
		p := r.command()
		p.Args = append([]string{"dshkit", "cassette"}, append(args, "--json")...)
		return p.start().exits(status)
	}
	for _, log := range logs {
		name, why := strings.ReplaceAll(log[strings.LastIndex(log, "/corpus/"):], "/", "+")+".jsonl", ""
		for part, reason := range unfitLogs {
			if strings.Contains(log, "/"+part) {
				why = reason
			}
		}
		if why != "" {
			r.contains(cassette(3, "import", log, "-o", name).result().Get("error.message").Str, why)
			continue
		}
		result := cassette(0, "import", log, "-o", name).result()
		summary, err := session.Summarize(log)
		r.must(err)
		imported++
		if result.Get("leftOut.#").Int() == 0 {
			totals := cassette(0, "show", name).result().Get("totals")
			r.equal(name+": runs and calls", []int64{totals.Get("runs").Int(), totals.Get("calls").Int()}, []int64{int64(summary.Turns), int64(summary.ToolCalls)})
		}
	}
	r.equal("passed", cassette(0, "replay", ".").result().Get("passed").Int(), imported)
	r.equal("findings", cassette(0, "scan", ".").result().Get("findings.#").Int(), int64(0))
}
