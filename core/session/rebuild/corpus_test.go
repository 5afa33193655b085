package rebuild

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dshkit/core/session"
)

const corpus = "../../../../shared/corpus"

func TestEveryCorpusLog(t *testing.T) {
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("the corpus is absent")
	}
	config := []string{"1 modified config.txt @@ -1,2 +1,2 @@|-mode=DEBUG|+mode=RELEASE| level=info"}
	notes := []string{`1 added notes.txt = @@ -0,0 +1 @@|+hello world|\`}
	// By folder. No other log has a successful write.
	expected := map[string][]string{
		"session-edit": config, "acp-fs-edit": config, "acp-fs-write": notes, "session-fs-write": notes,
		"acp-fs-delete-recreate":         {"1 added deleted.txt = @@ -0,0 +1 @@|+fresh"},
		"acp-fs-escalation-approved":     {`1 added escalated.md = @@ -0,0 +1 @@|+escalated|\`},
		"acp-fs-write-overwrite":         {"1 modified data.txt @@ -1 +1 @@|-original contents|+replaced"},
		"acp-fs-write-overwrite-bounded": {"1 modified data.txt @@ -1 +1 @@|-original contents|+The replacement line is deliberately longer than the configured sixty-four byte diff-basis bound."},
		"jsonrpc-persistent-tools":       {"1 added note.txt = @@ -0,0 +1,2 @@|+target:|+\tnew"},
		"session-apply-patch-update": {
			"1 modified src/a.ts @@ -1 +1 @@|-export const alpha = 1;|+export const ALPHA = 1;",
			"1 modified src/b.ts @@ -1 +1 @@|-export const beta = 2;|+export const BETA = 2;",
			"1 added src/c.ts = @@ -0,0 +1 @@|+export const c = 3;",
		},
		"session-4c412942-9761-4a52-a8ac-1cea320ce99c": {
			"1 added CHANGES.md = @@ -0,0 +1 @@|+- sum_to now includes N.",
			`1 modified src/stats.sh @@ -2,7 +2,7 @@| sum_to() {|   total=0|   i=1|-  while [ "$i" -lt "$1" ]; do|+  while [ "$i" -le "$1" ]; do|     total=$((total + i))|     i=$((i + 1))|   done`,
		},
	}
	got := map[string][]string{}
	for _, name := range []string{"dsh-sessions", "dsh-written"} {
		_ = filepath.WalkDir(filepath.Join(corpus, name), func(path string, entry fs.DirEntry, _ error) error {
			if strings.HasPrefix(entry.Name(), "session.") {
				details, err := TurnChanges(path, nil)
				if err != nil {
					t.Error(err)
				}
				if folder := filepath.Base(filepath.Dir(path)); outline(details) != nil {
					got[folder] = append(got[folder], outline(details)...)
				}
			}
			return nil
		})
	}
	if diff := cmp.Diff(expected, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	parent := must(filepath.Glob(corpus + "/dsh-written/subagent/*/session-*/*"))[0]
	if children := session.Children(parent); len(children) != 3 {
		t.Errorf("want 3 subagents, got %v", children)
	}
	want(t, corpus+"/dsh-sessions/on-disk/sessions/--srv-demo--/session-repaired/session.jsonl.zstd", "write did not finish")
}
