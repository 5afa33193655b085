package usage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/session"
)

// monday is in peak hours, when a million of Flash's output tokens cost 8 CNY.
var monday = time.Date(2026, 12, 7, 2, 0, 0, 0, time.UTC)

type homes struct {
	*testing.T
	Source
}

func newHomes(t *testing.T) homes {
	secrets := func(string) *redact.Redactor { return redact.New(core.Vars{"DB_PASSWORD=hunter2hunter2"}) }
	return homes{t, Source{Homes: session.Homes{Own: t.TempDir(), Dsh: t.TempDir()}, Now: monday, Secrets: secrets}}
}

func (h homes) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

func (h homes) equal(want, got any) {
	if h.Helper(); !cmp.Equal(want, got) {
		h.Error(cmp.Diff(want, got))
	}
}

func (h homes) write(path, text string, written time.Time) {
	h.must(os.MkdirAll(filepath.Dir(path), 0o700))
	h.must(os.WriteFile(path, []byte(text), 0o600))
	h.must(os.Chtimes(path, written, written))
}

// log writes PROJECT/ID/FILE in dsh's home. Each event has a # for its number.
func (h homes) log(place, header string, events ...string) string {
	text := fmt.Sprintf(`{"type":"session","id":%q,"createdAt":%d,"cwd":"/app",%s}`+"\n", filepath.Base(filepath.Dir(place)), monday.UnixMilli(), header)
	for seq, event := range events {
		text += strings.Replace(event, "#", fmt.Sprint(seq), 1) + "\n"
	}
	path := filepath.Join(h.Homes.Dsh, "sessions", place)
	h.write(path, text, monday)
	return path
}

func event(kind string, at time.Time, data string) string {
	return fmt.Sprintf(`{"type":%q,"seq":#,"time":%d,"data":%s}`, kind, at.UnixMilli(), data)
}

func reply(at time.Time, provider, usage string) string {
	return event("assistant/message", at, fmt.Sprintf(`{"message":{"source":{"kind":"model","provider":%q,"model":"deepseek-flash"}},"usage":%s}`, provider, usage))
}

func paid(millions int) string {
	return reply(monday, billing.DefaultProvider, fmt.Sprintf(`{"outputTokens":%d000000}`, millions))
}

func (h homes) load() *History {
	history, err := Load(h.Context(), h.Source, Ending(monday, ChartDays))
	h.must(err)
	return history
}

func (h homes) rows(by By) (rows []string) {
	report := h.load().Report(by, core.CNY)
	for _, row := range report.Rows {
		rows = append(rows, report.Label(row)+" "+row.costText())
	}
	return rows
}

func (h homes) overBudget() bool {
	return core.HasCode(h.load().AtMost(core.Money{Amount: decimal.NewFromInt(1000), Currency: core.CNY}), core.OverBudget)
}

const v4 = `"version":4`

func TestNothingCountsTwice(t *testing.T) {
	h := newHomes(t)
	title := event("session/title", monday, `{"title":"use hunter2hunter2"}`)
	h.log("p/a/session.jsonl", `"version":0`, paid(1))
	h.log("p/a/session.v4.jsonl", v4, paid(1), paid(1), title)
	h.log("copy/a/session.v4.jsonl", v4, paid(1), paid(1), title, paid(2))
	h.log("p/fork/session.v4.jsonl", v4+`,"parentSession":"a","isSeeded":true`, paid(1), event("session/end-seed", monday, `{"inherited":true}`), paid(3))
	h.log("p/old-fork/session.jsonl", `"version":0,"parentSession":"a","seedLength":1`, paid(1), paid(2))
	h.log("p/twin/session.v4.jsonl", v4, paid(1), reply(monday, billing.ReplayProvider, `{"outputTokens":5}`))
	h.equal([]string{"a use [REDACTED:DB_PASSWORD] 32.0000", "fork 24.0000", "old-fork 16.0000", "twin 8.0000"}, h.rows(BySession))
	h.equal(false, h.overBudget())
}

func TestOnlyWhatACassetteAnsweredIsFree(t *testing.T) {
	h := newHomes(t)
	h.must(billing.NoteReplay(h.Homes.Own, monday, monday.Add(time.Second), []llm.Usage{{OutputTokens: 1e6}}))
	h.log("p/recorded/session.v4.jsonl", v4, reply(monday.Add(-time.Second), "deepseek", `{"outputTokens":1000000}`))
	h.log("p/replayed/session.v4.jsonl", v4, paid(1))
	h.log("p/meanwhile/session.v4.jsonl", v4, paid(2))
	h.equal([]string{"meanwhile 16.0000", "recorded 8.0000"}, h.rows(BySession))
}

func TestWhatCannotBePricedIsSaid(t *testing.T) {
	h := newHomes(t)
	h.log("p/a/session.v4.jsonl", v4, paid(1), reply(monday, "gateway", `{"outputTokens":1000000}`), reply(monday, "", "null"), reply(monday, "", `{"outputTokens":-9}`))
	h.equal([]string{"deepseek-flash >8.0000", "gateway/deepseek-flash ?"}, h.rows(ByModel))
	h.equal([]string{"No price for gateway/deepseek-flash: 1 request, 1.0M tokens.", "No usage was reported for 2 requests."}, h.load().Report(ByDay, core.CNY).Omissions())
	h.equal(true, h.overBudget())

	file := filepath.Join(h.Homes.Own, "prices.yaml")
	h.write(file, "models: {gateway/deepseek-flash: {CNY: {miss: 1, output: 9}}}", monday)
	var err error
	h.Prices, err = billing.LoadPrices(file)
	h.must(err)
	h.equal([]string{"gateway/deepseek-flash 9.0000", "deepseek-flash >8.0000"}, h.rows(ByModel))
	h.equal(false, h.overBudget())

	h.write(filepath.Join(h.Homes.Own, "ledger", "2026-12.jsonl"), `{"time":"2026-12-01T00:00:00Z","model":"deepseek-flash","usage":null}`, monday)
	h.equal(true, h.overBudget())
}

func TestDamageIsNamedAndTheRestIsRead(t *testing.T) {
	h := newHomes(t)
	h.write(filepath.Join(h.Homes.Dsh, "sessions/p/old/session.jsonl"), "junk\n", monday.AddDate(0, -2, 0))
	live := h.log("p/live/session.v4.jsonl", v4, paid(1))
	text, err := os.ReadFile(live)
	h.must(err)
	h.write(live, string(text)+`{"type":"assis`, monday)
	h.equal(false, h.overBudget())

	h.Now = monday.Add(time.Hour)
	h.write(filepath.Join(h.Homes.Dsh, "sessions/p/junk/session.jsonl"), "junk\n", monday)
	line := `{"time":"2026-12-07T02:00:00Z","model":"deepseek-flash","usage":{"outputTokens":1000000}}`
	h.write(filepath.Join(h.Homes.Own, "ledger", "2026-12.jsonl"), "\ufeff"+line+"\r\n\r\n{}\n"+strings.Repeat("x", 3<<20)+"\n"+line, monday)
	unread := h.load().unread
	h.equal(3, len(unread))
	h.equal("line 3 and 1 more are damaged", unread[len(unread)-1].Reason)
	h.equal([]string{"2026-12-07 24.0000"}, h.rows(ByDay))
	h.equal(true, h.overBudget())
}

func emptyHistory(prices *billing.Prices, period Period) *History {
	return &History{source: Source{Prices: prices}, period: period, cells: map[cell]*sum{}}
}

func TestSummingFirstGivesWhatPricingEachRequestDoes(t *testing.T) {
	h, change := newHomes(t), time.Date(2026, 11, 1, 6, 7, 8, 0, time.UTC) // as summer time ends in New York
	file := filepath.Join(h.Homes.Own, "prices.yaml")
	h.write(file, "models: {m: [{CNY: {miss: 1, output: 3}}, {from: 2026-11-01T06:07:08Z, sameAs: deepseek-flash}]}", monday)
	prices, err := billing.LoadPrices(file)
	h.must(err)
	rapid.Check(t, func(t *rapid.T) {
		zone, _ := time.LoadLocation(rapid.SampledFrom([]string{"UTC", "Asia/Kathmandu", "America/New_York", "Pacific/Kiritimati"}).Draw(t, "zone"))
		m, want, got := meter{History: emptyHistory(prices, Ending(monday.In(zone), 99))}, map[string]decimal.Decimal{}, map[string]decimal.Decimal{}
		at := change.Add(-time.Minute)
		for _, minutes := range rapid.SliceOfN(rapid.IntRange(-5, 200), 0, 100).Draw(t, "gaps") {
			at = at.Add(time.Duration(minutes) * time.Minute)
			used := llm.Usage{InputTokens: rapid.Int64Range(0, 1e6).Draw(t, "input"), CacheReadTokens: 77, OutputTokens: 5}
			m.count(payer{}, billing.Request{Time: at, Model: "m", Usage: &used})
			cost, _ := prices.Cost("m", used, at, core.CNY)
			day := at.In(zone).Format(time.DateOnly)
			want[day] = want[day].Add(cost.Amount)
		}
		for _, row := range m.Report(ByDay, core.CNY).Rows {
			got[row.Key] = row.Amount()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

// BenchmarkAMillionRequests has 2,000 sessions, each with a request every 10 seconds.
func BenchmarkAMillionRequests(b *testing.B) {
	used, sessions := &llm.Usage{InputTokens: 300, CacheReadTokens: 40000, OutputTokens: 200}, map[payer][]billing.Request{}
	for i := range 2000 {
		by, start := payer{fmt.Sprint("session-", i), "/app"}, monday.Add(-time.Duration(i)*20*time.Minute)
		for step := range 500 {
			sessions[by] = append(sessions[by], billing.Request{Time: start.Add(time.Duration(step) * 10 * time.Second), Model: "deepseek-flash", Usage: used})
		}
	}
	for b.Loop() {
		m := meter{History: emptyHistory(nil, Ending(monday, 30))}
		for by, requests := range sessions {
			for _, request := range requests {
				m.count(by, request)
			}
		}
		m.Report(ByDay, core.CNY)
	}
}
