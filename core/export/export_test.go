package export

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/redact"
	"dshkit/core/session"
)

func corpus(t testing.TB, name string) string {
	root := filepath.Join("../../../shared/corpus", name)
	if _, err := os.Stat(root); err != nil {
		t.Skip("needs the corpus")
	}
	return root
}

func TestEveryCorpusLogIsExportedWithItsFigures(t *testing.T) {
	for _, name := range []string{"dsh-sessions", "dsh-written"} {
		must(0, filepath.WalkDir(corpus(t, name), func(path string, _ fs.DirEntry, err error) error {
			if !strings.Contains(path, ".jsonl") || filepath.Base(path) == "expected.jsonl" {
				return err
			}
			s, want := read(path, Options{Reasoning: true}), must(session.Summarize(path))
			prompts := 0
			for _, item := range s.items() {
				if item.Kind == Prompt && !item.Inherited {
					prompts++
				} else if item.Kind == Stray {
					t.Errorf("%s: a result lost its call", path)
				}
			}
			same(t, path, []int{want.Turns, want.Prompts}, []int{s.Totals.Turns, prompts})
			same(t, path, want.Usage.Plus(want.CompactionUsage), s.Totals.Usage)
			pricing, calls := billing.Pricing{Currency: core.CNY}, 0
			bill := pricing.Nothing()
			for request := range want.Requests.All() {
				bill = bill.Plus(pricing.Bill(request))
			}
			same(t, path, bill.Price(), s.Totals.Price())
			for _, step := range s.Trace().Steps {
				if step.Kind == Step {
					calls += step.ToolCalls
				}
			}
			same(t, path, want.ToolCalls, calls)
			everyFormat(t, s, []string{"the system prompt"}, "%!")
			answers := gjson.Get(document(s, JSON), `[turns.#.items.#.text]|@flatten:{"deep":true}`).String()
			for _, turn := range must(session.SalvageTurns(path)).Turns {
				for _, message := range turn.Messages {
					if text := quote(message.Text); message.Role == "assistant" && message.Text != "" && !strings.Contains(canonical(answers), text) {
						t.Errorf("%s lacks %s", path, text)
					}
				}
			}
			return err
		}))
	}
}

func canonical(list string) (quoted string) {
	for _, text := range gjson.Parse(list).Array() {
		quoted += quote(text.Str)
	}
	return quoted
}

func TestSubagentsOfAZipAreNested(t *testing.T) {
	logs := must(filepath.Glob(filepath.Join(corpus(t, "dsh-written"), "subagent/*/*/*.zstd")))
	zipOf := func(logs []string) *Session {
		file := must(os.Create(filepath.Join(t.TempDir(), "export.zip")))
		archive := zip.NewWriter(file)
		for _, log := range logs {
			name := "session.jsonl.zstd"
			if id := filepath.Base(filepath.Dir(log)); !strings.HasPrefix(id, "session-") {
				name = "subagents/" + id + "/" + name
			}
			must(must(archive.Create(name)).Write(must(os.ReadFile(log))))
		}
		must(0, archive.Close())
		must(0, file.Close())
		return read(file.Name(), Options{NoTools: true})
	}
	s := zipOf(logs)
	same(t, "turns", []int{1, 4}, []int{s.Totals.Turns, s.WithChildren.Turns})
	same(t, "problems", nil, s.Problems)
	const child = `turns.0.items.4.session.`
	same(t, "depth", "1f529f5a-9d25-45ad-96e2-9a683c436fc4", gjson.Get(document(s, JSON), child+child+child+"id").Str)
	everyFormat(t, s, []string{"1f529f5a", "tool calls"}, "sum_to 4")
	everyFormat(t, zipOf(logs[1:]), []string{"no log was found for 1 subagent"})
}

func TestInheritedTurnsAreShownAndNotCounted(t *testing.T) {
	log := newScript().say("user", "first").answer("", "one").end().add("session/end-seed", `{"inherited":true}`).
		add("turn/start", `{}`).say("user", "second").answer("", "two").end()
	log.rows[0] = strings.Replace(log.rows[0], "}", `,"isSeeded":true}`, 1)
	s := log.read(t, Options{})
	same(t, "own", []int64{1, 50, 1}, []int64{int64(s.Totals.Turns), s.Totals.Usage.OutputTokens, int64(len(s.Trace().Steps))})
	everyFormat(t, s, []string{"first", "inherited"})
}

func TestDamageIsStatedAndTheRestIsKept(t *testing.T) {
	log := newScript().say("user", "asked").use("bash", `{}`, "orphaned").add("subagent/catalog", `{"childId":"gone"}`).answer("", "answered").end()
	log.rows[1], log.rows[4] = "garbage", "garbage"
	s := log.read(t, Options{})
	same(t, "complete", false, s.Complete)
	everyFormat(t, s, []string{"asked", "orphaned", "answered", "line 2: ", "line 5: ", "subagent gone was not found"})
}

func TestAttachmentsCompactionsAndContext(t *testing.T) {
	s := newScript().add("user/message", `{"content":[{"type":"image","attachment":{"name":"red.png","bytes":69}},{"type":"hologram"}]}`).
		say("agent-instructions", "injected").answer("private", "ok").end().
		add("compaction/summary", `{"summary":[{"type":"text","text":"summed up"}],"shadowedTokenCount":9}`).read(t, Options{})
	var kinds []Kind
	for _, item := range s.items() {
		kinds = append(kinds, item.Kind)
	}
	same(t, "kinds", []Kind{Prompt, Context, Step, Compaction}, kinds)
	same(t, "left out", []string{"the system prompt", "reasoning"}, s.LeftOut)
	everyFormat(t, s, []string{"red.png", "hologram", "agent-instructions", "summed up"}, "private", "not available")
}

func TestSecretsGoBeforeAnyCut(t *testing.T) {
	const secret = "hunter2-and-0123456789-zyxwvutsrq"
	prompt := "Log in to the server with " + secret
	log := newScript().say("user", prompt).add("session/title", `{"title":%q}`, prompt[:40]).
		use("bash", `{"command":"`+strings.Repeat("x", 100)+` \u0068`+secret[1:]+`"}`, strings.Repeat("y", markdownLimit/2-12)+" "+secret+strings.Repeat(" z", htmlLimit)).
		use("write", `{"file_path":"`+secret+`","content":"a\n`+secret+`"}`, "\nCreated file\n").
		add("llm/retry", `{"failure":{"message":%q}}`, secret).answer(secret, secret).end()
	s := log.read(t, Options{Reasoning: true, Secrets: redact.New(core.Vars{"DB_PASSWORD=" + secret})})
	everyFormat(t, s, []string{"REDACTED:DB"}, "unter2", "zyxwv")
	everyFormat(t, log.read(t, Options{}), []string{secret})
	for _, format := range formats {
		var out strings.Builder
		cuts := must(s.Write(&out, format))
		same(t, "cuts stated in "+string(format), format != JSON, strings.HasPrefix(cuts, "1 long text cut") && strings.Contains(out.String(), cuts))
	}
}

func TestTrace(t *testing.T) {
	trace := newScript().add("request/header", `{"header":{"config":{"model":"deepseek-v4-flash"}}}`).
		add("assistant/attempt", `{"stream":[{"chunk":{"usage":{"inputTokens":4000}}}]}`).add("llm/retry", `{}`).add("llm/retry-started", `{}`).
		use("bash", `{"command":"make","description":"a"}`, "").add("step/start", `{"step":2}`).
		use("bash", `{"description":"b","command":"make"}`, "").end().read(t, Options{}).Trace()
	first := trace.Steps[0]
	same(t, "spans", []Span{{"retry", 100, 400}, {"model", 500, 100}, {"tool", 700, 100}}, first.Spans)
	same(t, "figures", []int64{1, 400, 200, 200, 1300}, []int64{int64(first.Retries), first.RetryMs, trace.Totals.ModelMs, trace.Totals.ToolMs, trace.Ms})
	same(t, "cache hit rate", 0.375, *first.CacheHitRate)
	same(t, "cost", trace.Totals.Cost.Amount.String(), first.Cost.Amount.Add(trace.Steps[1].Cost.Amount).String())
	same(t, "repeated", []CallTime{{Call: "bash: make", Turn: 1, Step: 1, Count: 2, Ms: 200}}, trace.Repeated)
}

func TestDeeplyNestedArgumentsStayText(t *testing.T) {
	s := newScript().use("mine", `{"a":`+strings.Repeat("[", 1<<20), "survived").end().read(t, Options{Secrets: redact.New(nil)})
	everyFormat(t, s, []string{"survived"})
}

func TestAModelWithoutAPriceIsNamed(t *testing.T) {
	log := newScript().answer("", "a").answer("", "b")
	log.rows[3] = strings.Replace(log.rows[3], "deepseek-v4-flash", "other", 1)
	same(t, "price", "unknown (no price for other)", log.read(t, Options{}).Totals.Price())
}
