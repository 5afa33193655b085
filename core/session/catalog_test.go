package session

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

func twoHomes(t *testing.T) Homes { return Homes{Own: t.TempDir(), Dsh: t.TempDir()} }

// shelve saves a v0 log of /w in home, with a frame for each batch.
func shelve(t tester, home, id string, batches ...string) string {
	log := framed(append([]string{headerLine(0, id, "/w")}, batches...)...)
	return save(t, filepath.Join(home, "sessions", "--w--", id, "session.jsonl.zstd"), log)
}

func catalogOf(t *testing.T, h Homes) ([]Entry, []Skipped) {
	entries, skipped, err := h.Catalog(t.Context(), Scope{})
	must(0, err)
	return entries, skipped
}

func TestCacheFollowsEveryChangeOfALog(t *testing.T) {
	h := twoHomes(t)
	titled := func(title string) string {
		return headerLine(0, "s", "/w") + `{"type":"session/title","data":{"title":"` + title + `"}}` + "\n"
	}
	path := filepath.Join(h.Dsh, "sessions", "--w--", "s", "session.jsonl")
	for i, text := range [][2]string{{titled("a"), "a"}, {titled("b"), "b"}, {titled("b") + strings.SplitAfter(titled("c"), "\n")[1], "c"}} {
		save(t, path, []byte(text[0]))
		must(0, os.Chtimes(path, time.Unix(9, 0), time.Unix(9, 0)))
		time.Sleep(30 * time.Millisecond)
		for range 2 {
			entries, _ := catalogOf(t, h)
			same(t, fmt.Sprint("title ", i), text[1], entries[0].Title.Text)
		}
	}
	cache := must(os.ReadFile(h.cachePath()))
	save(t, h.cachePath(), bytes.ReplaceAll(cache, []byte("\x01c"), []byte("\x01x")))
	entries, _ := catalogOf(t, h)
	same(t, "title after damage to the cache", "c", entries[0].Title.Text)

	save(t, path+".zstd", framed(titled("d")))
	entries, _ = catalogOf(t, h)
	same(t, "title of the log that now counts", "d", entries[0].Title.Text)
}

func TestCacheHoldsWhatWasRead(t *testing.T) {
	for _, home := range []string{filepath.Join(corpus(t, "dsh-sessions"), "on-disk"), filepath.Dir(filepath.Dir(filepath.Dir(filepath.Dir(newWorld(t).run(t, bugFix())))))} {
		time.Sleep(30 * time.Millisecond)
		h := Homes{Own: t.TempDir(), Dsh: home}
		read, _ := catalogOf(t, h)
		same(t, "readings", len(read), len(h.loadCache()))
		cached, _ := catalogOf(t, h)
		same(t, "entries", read, cached)
	}
}

func TestRequestsHaveTheirOwnTimeAndModel(t *testing.T) {
	path := shelve(t, t.TempDir(), "s", `{"type":"step/start","time":10,"data":{}}
{"type":"request/header","time":11,"data":{"header":{"config":{"provider":"p","model":"a"}}}}
{"type":"assistant/chunk","time":12,"data":{"chunk":{"type":"finish"}}}
{"type":"llm/retry","time":13,"data":{}}
{"type":"llm/retry-started","time":20,"data":{}}
{"type":"assistant/message","time":25,"data":{"message":{"source":{"provider":"q","model":"b"}},"usage":{"outputTokens":2}}}
{"type":"compaction/summary","time":30,"data":{"model":"c","usage":{"inputTokens":3}}}
`)
	same(t, "requests", []billing.Request{
		{Time: time.UnixMilli(10), Model: "a", Provider: "p"},
		{Time: time.UnixMilli(20), Model: "b", Provider: "q", Usage: &llm.Usage{OutputTokens: 2}},
		{Time: time.UnixMilli(30), Model: "c", Provider: "p", Usage: &llm.Usage{InputTokens: 3}},
	}, slices.Collect(must(Summarize(path)).Requests.All()))
}

func TestTheQuickEnvelopeAgreesWithTheParser(t *testing.T) {
	var names typeNames
	for path := range tree(corpus(t, "dsh-written")) {
		r, err := Open(path)
		if err != nil {
			continue
		}
		for event := range r.Events() {
			quick, _ := names.envelope(event.Row)
			parsed, _ := anyEnvelope(event.Row)
			if quick.Type != parsed.Type || quick.Seq != parsed.Seq || quick.Span != parsed.Span || quick.at != parsed.at {
				t.Fatalf("the two readings differ on %s", event.Row)
			}
		}
		must(0, r.Close())
	}
}

func searchFor(t *testing.T, h Homes, query Query) Found {
	query.Parts, query.Limit = []Part{InPrompt}, 100
	query.Secrets = func(string) *redact.Redactor { return redact.New(nil) }
	return must(h.Search(t.Context(), query))
}

func TestOneBadLogStopsNothing(t *testing.T) {
	h := twoHomes(t)
	shelve(t, h.Dsh, "good", promptLine(0, "found"))
	shelve(t, h.Dsh, "long", promptLine(0, strings.Repeat("x", 2*largeBuffer)+"found"))
	shelve(t, h.Own, "longer", promptLine(0, strings.Repeat("x", 3*largeBuffer)+"found"))
	damaged := shelve(t, h.Dsh, "damaged", "oops\n", promptLine(1, "found"))
	noise := save(t, shelve(t, h.Dsh, "noise"), []byte("noise"))
	growing := shelve(t, h.Own, "growing", promptLine(0, "found"), promptLine(1, "half"))
	must(0, os.Truncate(growing, must(os.Stat(growing)).Size()-20))

	entries, skipped := catalogOf(t, h)
	same(t, "entries", 5, len(entries))
	same(t, "skipped", []Skipped{{noise, noise + " is not a session log: its first line is not a session header"}}, skipped)
	found := searchFor(t, h, Query{Pattern: "found"})
	same(t, "matches", 5, len(found.Matches))
	same(t, "named", []string{damaged, noise}, slices.Sorted(slices.Values([]string{found.Skipped[0].Path, found.Skipped[1].Path})))
}

func TestSearchFindsWhatRegexpFinds(t *testing.T) {
	h := twoHomes(t)
	letters := rapid.SampledFrom([]rune("akKsS\u212a\u017fnéÉ中\"\\/<\n\t."))
	rapid.Check(t, func(rt *rapid.T) {
		text, exact := rapid.StringOfN(letters, 1, 12, -1).Draw(rt, "text"), rapid.Bool().Draw(rt, "exact")
		pattern := rapid.StringOfN(letters, 1, 2, -1).Draw(rt, "pattern")
		quoted := string(must(json.Marshal(text)))
		if rapid.Bool().Draw(rt, "escaped") {
			quoted = strings.NewReplacer("/", `\/`, "中", `\u4e2d`, "a", `\u0061`).Replace(quoted)
		}
		shelve(rt, h.Dsh, "s", promptLine(0, quoted[1:len(quoted)-1]))
		want := regexp.MustCompile(map[bool]string{false: "(?i)"}[exact] + regexp.QuoteMeta(pattern)).MatchString(text)
		same(rt, "found", want, len(searchFor(t, h, Query{Pattern: pattern, CaseSensitive: exact}).Matches) == 1)
	})
}

func TestNotesMadeInParallelAreAllKept(t *testing.T) {
	h := twoHomes(t)
	var editors sync.WaitGroup
	for i := range 8 {
		path := shelve(t, h.Dsh, fmt.Sprint(i))
		editors.Go(func() { must(h.Annotate(t.Context(), path, func(n *Notes) { n.Pinned = true })) })
		editors.Go(func() { must(h.Annotate(t.Context(), path, func(n *Notes) { n.Title = "t" })) })
	}
	editors.Wait()
	entries, _ := catalogOf(t, h)
	for _, entry := range entries {
		same(t, "notes", Notes{Title: "t", Pinned: true}, entry.Notes)
	}
}

func TestPruneRemovesOnlyWhatNobodyNeeds(t *testing.T) {
	h := twoHomes(t)
	paths := map[string]string{"theirs": shelve(t, h.Dsh, "theirs")}
	for _, id := range []string{"old", "pinned", "held", "running"} {
		paths[id] = shelve(t, h.Own, id, promptLine(0, "a"))
	}
	paths["new"] = shelve(t, h.Own, "new")
	paths["linked"] = shelve(t, h.Dsh, "linked", promptLine(0, "a"))
	must(0, os.Symlink(filepath.Dir(paths["linked"]), filepath.Join(h.Own, "sessions", "--w--", "linked")))
	must(h.Annotate(t.Context(), paths["pinned"], func(n *Notes) { n.Pinned = true }))
	defer must(lockSession(filepath.Dir(paths["running"]))).Close()

	for _, dry := range []bool{true, false} {
		old, _, err := h.Prune(t.Context(), Pruning{Before: time.Now().Add(-time.Hour), Held: map[string]bool{"held": true}, DryRun: dry})
		kept := map[string]string{}
		for _, s := range must(old, err) {
			kept[s.Header.ID] = s.Kept
		}
		same(t, "verdicts", map[string]string{"old": "", "pinned": "pinned", "held": "held", "running": "running", "linked": "linked"}, kept)
		for id, path := range paths {
			same(t, id+" is there", dry || id != "old", logIn(filepath.Dir(path)) != "")
		}
	}
	everything := Pruning{Before: time.Now().Add(time.Hour)}
	old, _, err := Homes{Own: h.Dsh, Dsh: h.Dsh}.Prune(t.Context(), everything)
	same(t, "pruned from a shared home", 0, len(must(old, err)))

	save(t, h.notesPath(), []byte("{"))
	_, _, err = h.Prune(t.Context(), everything)
	wantCode(t, err, core.IO, "notes")
}
