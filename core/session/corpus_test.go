package session

import (
	"bytes"
	stdcmp "cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core/llm"
)

func TestFixturesGiveTheirFigures(t *testing.T) {
	root := corpus(t, "dsh-sessions")
	expected := gjson.ParseBytes(must(os.ReadFile(filepath.Join(root, "expected.json")))).Map()
	for path := range tree(root) {
		name := filepath.ToSlash(must(filepath.Rel(root, path)))
		if !strings.Contains(name, ".jsonl") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			want := expected[name]
			number := func(key string) int64 { return want.Get(key).Int() }
			tokens := func(key string) llm.Usage {
				return llm.Usage{
					InputTokens: number(key + ".input"), CacheReadTokens: number(key + ".cacheRead"),
					CacheWriteTokens: number(key + ".cacheWrite"), OutputTokens: number(key + ".output"),
				}
			}
			got := must(Summarize(path))
			same(t, "generation", number("generation"), int64(got.Header.Generation))
			same(t, "figures", Summary{Header: got.Header, Events: number("events"), Inherited: number("inheritedEvents"), Counts: Counts{
				Turns: int(number("turns")), ToolCalls: int(number("toolCalls")), Prompts: int(number("userMessages")),
				UserMessages: int(number("userMessageEvents")), LastTurnEnd: want.Get("lastTurnEnd").Str,
				Usage: tokens("tokens"), CompactionUsage: tokens("compactionTokens"),
			}}, Summary{Header: got.Header, Events: got.Events, Inherited: got.Inherited, Counts: got.Counts, Problems: got.Problems})
			var requested llm.Usage
			for request := range got.Requests.All() {
				requested = requested.Plus(valueOf(request.Usage))
			}
			same(t, "usage of the requests", tokens("tokens").Plus(tokens("compactionTokens")), requested)
			wantPaired(t, must(historyAt(path)))
		})
		delete(expected, name)
	}
	same(t, "files that were not read", 0, len(expected))
}

// These figures come from dsh's own loader, which closes an open turn before it counts.
func TestLogsOfRealDshGiveTheirFigures(t *testing.T) {
	root := corpus(t, "dsh-written")
	for line := range bytes.Lines(must(os.ReadFile(filepath.Join(root, "expected.jsonl")))) {
		want := gjson.ParseBytes(line)
		t.Run(want.Get("case").Str, func(t *testing.T) {
			path := filepath.Join(root, want.Get("file").Str)
			got := must(Summarize(path))
			closed := writer{state: must(load(path)).state}
			if closed.turnOpen {
				closed.endTurn(Reason{Kind: endInterrupted})
				got.LastTurnEnd = endInterrupted
			}
			same(t, "id", want.Get("id").Str, got.Header.ID)
			same(t, "events", want.Get("events").Int(), closed.seq)
			same(t, "messages", want.Get("messages").Int(), int64(len(must(historyAt(path)))))
			same(t, "end", want.Get("end").Str, got.LastTurnEnd)
			same(t, "torn", want.Get("tornFrame").Bool(), len(got.Problems) > 0)
			same(t, "calls", want.Get("toolCalls").Int(), int64(got.ToolCalls))
			same(t, "usage", *usageOf(want.Get("usage")), got.Usage)
		})
	}
}

func TestEveryCorpusLogCanBeContinued(t *testing.T) {
	for _, name := range []string{"dsh-sessions", "dsh-written"} {
		for path := range tree(corpus(t, name)) {
			header := headerOf(path)
			if header.ID == "" {
				continue
			}
			w := newWorld(t)
			if strings.HasPrefix(header.Cwd, "{{") {
				text := strings.Replace(string(must(os.ReadFile(path))), header.Cwd, filepath.ToSlash(w.root), 1)
				path, w.root = save(t, filepath.Join(t.TempDir(), "log.jsonl"), []byte(text)), filepath.ToSlash(w.root)
			} else {
				w.root = stdcmp.Or(header.Cwd, w.root)
			}
			next := answer()
			log := w.resuming(path).run(t, next)

			inherited := slices.DeleteFunc(must(historyAt(path)), func(m llm.Message) bool { return m.Role == llm.System })
			same(t, "messages inherited from "+path, len(inherited), len(next.task.History))
			same(t, "own figures of a copy of "+path,
				Counts{Turns: 1, UserMessages: 1, Prompts: 1, LastTurnEnd: "completed", Usage: *says("").Usage}, must(Summarize(log)).Counts)
		}
	}
}

func TestCompactionIsFoldedInHistory(t *testing.T) {
	path := filepath.Join(corpus(t, "dsh-sessions"), "v3/session-compaction-recovery/session.v3.jsonl")
	sources := func(messages []llm.Message) (all []llm.Source) {
		for _, m := range messages {
			all = append(all, m.Source)
		}
		return all
	}
	same(t, "folded", []llm.Source{"system-prompt", "compact-checkpoint", "model", "tool", "model"}, sources(must(historyAt(path))))
}

func TestSignaturesOfDshAreRead(t *testing.T) {
	messages := must(surfaceAt(filepath.Join(corpus(t, "dsh-sessions"), "v4/session-apply-patch-update/session.v4.jsonl")))
	same(t, "signature", "f80d9b0c-e77d-4c8b-acc3-9b90115d935c", messages[len(messages)-1].Signature)
}

func TestPathsAreThoseOfDsh(t *testing.T) {
	home := filepath.Join(corpus(t, "dsh-sessions"), "on-disk")
	for path := range tree(home) {
		header := headerOf(path)
		same(t, "folder", filepath.Dir(path), sessionFolder(home, header))
		same(t, "found by id", path, must(Homes{Dsh: home}.Find(header.ID, t.TempDir())))
	}
}
