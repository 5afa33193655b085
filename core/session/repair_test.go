package session

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"dshkit/core"
	"dshkit/core/session/sessiontest"
)

const oldHeader = `{"type":"session","version":0,"id":"s1","createdAt":5,"delegationDepth":0,"mine":[1.0]}` + "\n"

// numbered gives rows their seqs, from first. A row is its type, a space, and its members from data on.
func numbered(first int, rows ...string) (text string) {
	for i, row := range rows {
		eventType, rest, _ := strings.Cut(row, " ")
		text += fmt.Sprintf(`{"type":%q,"seq":%d,"time":9,"data":%s}`+"\n", eventType, first+i, rest)
	}
	return text
}

func opening(turn int, prompt string) []string {
	return []string{
		fmt.Sprintf(`turn/start {"turn":%d}`, turn), fmt.Sprintf(`step/start {"turn":%d,"step":1}`, turn),
		fmt.Sprintf(`user/message {"id":"u","role":"user","source":{"kind":"user"},"content":[{"type":"text","text":%q}]},"surfaceOp":"append"`, prompt),
	}
}

func closing(turn int, reason string) []string {
	return []string{fmt.Sprintf(`step/end {"turn":%d,"step":1}`, turn), fmt.Sprintf(`turn/end {"turn":%d,"reason":{"kind":%q}}`, turn, reason)}
}

func calling() []string {
	return append(opening(1, "hi"),
		`assistant/message {"turn":1,"step":1,"message":{"id":"a","content":[{"type":"tool-call","id":"c1","name":"read","arguments":"{}"}]},"usage":{"inputTokens":7}},"surfaceOp":"append"`,
		`tool/call {"turn":1,"step":1,"callId":"c1","name":"read","arguments":"{}"}`)
}

func resulting(id, text string) []string {
	const row = `tool/result {"turn":1,"step":1,"message":{"id":%q,"content":[{"type":"tool-result","toolCallId":"c1","content":[{"type":"text","text":%q}]}]}},"sourceEventSeqs":[4],"surfaceOp":"append"`
	return []string{fmt.Sprintf(row, id, text)}
}

// mended repairs a log, and requires that the copy is whole and that nothing changes a second time.
func mended(t tester, homes Homes, path string) *Repaired {
	t.Helper()
	before := must(os.ReadFile(path))
	first := must(homes.Repair(path, RepairTarget{}))
	same(t, "the original", string(before), string(must(os.ReadFile(path))))
	again := must(homes.Repair(path, RepairTarget{}))
	same(t, "a second repair", []any{first.Path, false}, []any{again.Path, again.Written})
	same(t, "findings in the copy", Findings{}, must(homes.Repair(first.Path, RepairTarget{})).Findings)
	same(t, "problems in the copy", "[]", fmt.Sprint(must(Summarize(first.Path)).Problems))
	must(ReadTurns(first.Path))
	wantPaired(t, messagesOf(must(load(first.Path)).surface))
	return first
}

func TestRepairMends(t *testing.T) {
	whole := slices.Concat(calling(), resulting("r", "A"), closing(1, "completed"))
	crashEnding := slices.Concat(resulting("interrupted-tool-result-c1-5", "lost"), closing(1, "interrupted"), []string{"session/end-seed {}"})
	turn := func(number int, prompt string) []string {
		return append(opening(number, prompt), closing(number, "completed")...)
	}
	const queued = `agent/inbox/spliced {"target":"next-turn","start":0,"inserted":[{"id":"u"}]}`
	rest := numbered(5, whole[5:]...)
	for name, c := range map[string]struct {
		frames       []string
		kinds, texts string
		lost         []string
	}{
		"healthy":        {frames: []string{numbered(0, whole...)}, texts: "hi||A"},
		"open turn":      {frames: []string{numbered(0, calling()...)}, kinds: "orphan_call open_turn", texts: "hi||" + outcomeUnknownText},
		"never started":  {frames: []string{numbered(0, calling()[:4]...)}, kinds: "orphan_call open_turn", texts: "hi||" + notStartedText},
		"closed turn":    {frames: []string{numbered(0, slices.Concat(calling(), closing(1, "completed"), turn(2, "more"))...)}, kinds: "orphan_call", texts: "hi||" + outcomeUnknownText + "|more"},
		"no last break":  {frames: []string{strings.TrimSpace(numbered(0, whole...))}, kinds: "framing", texts: "hi||A"},
		"repeated frame": {frames: []string{numbered(0, whole...), rest}, kinds: "repeat", texts: "hi||A"},
		"taken for dead": {frames: []string{numbered(0, append(calling(), crashEnding...)...), rest}, kinds: "false_end", texts: "hi||A"},
		"late ending":    {frames: []string{numbered(0, whole...), numbered(5, crashEnding...)}, kinds: "branch false_end boundary", texts: "hi||A"},
		"two writers": {
			frames: []string{numbered(0, whole...), numbered(8, opening(2, "a")...), numbered(8, turn(2, "b")[:1]...), numbered(9, turn(2, "b")[1:]...), numbered(11, closing(2, "error")...)},
			kinds:  "repeat branch boundary", texts: "hi||A|a|b",
		},
		"lost call": {
			frames: []string{numbered(0, calling()[:4]...), rest},
			kinds:  "unlogged_call", texts: "hi||A", lost: []string{"events 4 to 4 are missing"},
		},
		"lost reply": {
			frames: []string{numbered(0, opening(1, "hi")...), rest},
			kinds:  "stray", texts: "hi|[Recovered from a damaged log] The tool call c1 gave: A", lost: []string{"events 3 to 4 are missing"},
		},
		"prompt still queued": {
			frames: []string{numbered(0, slices.Concat(opening(1, "")[:2], []string{queued}, opening(1, "hi")[2:], closing(1, "completed"))...)},
			kinds:  "queue", texts: "hi",
		},
		"lost turn": {
			frames: []string{numbered(0, whole...), numbered(13, turn(3, "c")...)},
			kinds:  "open_turn", texts: "hi||A|c", lost: []string{"events 8 to 12 are missing"},
		},
		"message before the result": {
			frames: []string{numbered(0, slices.Concat(calling(), opening(1, "wait")[2:], whole[5:])...)}, kinds: "order", texts: "hi||A|wait",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			got := mended(t, w.Homes, save(t, filepath.Join(w.root, "log"), framed(append([]string{oldHeader}, c.frames...)...)))
			var kinds, texts []string
			for _, mend := range got.Mended {
				kinds = append(kinds, mend.Kind)
			}
			for _, message := range must(surfaceAt(got.Path)) {
				texts = append(texts, message.Text)
			}
			same(t, "mended", c.kinds, strings.Join(kinds, " "))
			same(t, "messages", c.texts, strings.Join(texts, "|"))
			same(t, "lost", c.lost, got.Lost)
			same(t, "files in the home", min(len(kinds), 1), len(tree(w.Homes.Own)))
		})
	}
}

func TestRepairRenumbersEveryReference(t *testing.T) {
	const unknown = `{"turn":1, "n":1e400,"s":"\u00e9<"},"ignorable":true,"theirs":{}`
	second := slices.Concat(opening(1, "b"), []string{
		`session/title {"title":"b","messageSeqs":[2]}`,
		`compaction/summary {"shadowedRange":{"start":2,"end":2},"shadowedSeqs":[2]}`,
		`user/message {"id":"s","content":[]},"sourceEventSeqs":[[2,4]],"surfaceOp":{"op":"replace","start":2,"end":2}`,
		`command/done {"sourceEventSeq":4}`, `hook/result {"turn":1}`, "acme/note " + unknown,
	}, closing(1, "completed"))
	first := strings.ReplaceAll(numbered(0, append(opening(1, "a"), closing(1, "completed")...)...), `"time":9`, `"time":8`)
	w := newWorld(t)
	path := mended(t, w.Homes, save(t, filepath.Join(w.root, "log"), framed(oldHeader, first, numbered(0, second...)))).Path

	same(t, "header", oldHeader, must(sessiontest.Rows(path))[0].Raw)
	same(t, "title", []string{"[7]"}, field(path, typeTitle, "data.messageSeqs"))
	same(t, "summary", []string{`{"shadowedRange":{"start":7,"end":7},"shadowedSeqs":[7]}`}, field(path, typeSummary, "data"))
	same(t, "replacement", `[[7,8,9],{"op":"replace","start":7,"end":7}]`, field(path, typeUser, "[sourceEventSeqs,surfaceOp]")[2])
	same(t, "command", []string{"9"}, field(path, "command/done", "data.sourceEventSeq"))
	same(t, "hook", []string{"2"}, field(path, "hook/result", "data.turn"))
	same(t, "unknown event", []string{`{"type":"acme/note","seq":13,"time":9,"data":` + strings.Replace(unknown, " ", "", 1) + "}\n"}, field(path, "acme/note", "@this"))
}

func TestRepairKeepsInheritedEventsUnpaid(t *testing.T) {
	inherited := numbered(0, append(calling(), closing(1, "completed")...)...)
	own := strings.ReplaceAll(numbered(8, append(opening(2, "b"), closing(2, "completed")...)...), `"time":9`, `"time":20`)
	for _, members := range []string{`"version":0,"seedLength":7`, `"version":2,"isSeeded":true`} {
		w := newWorld(t)
		header := `{"type":"session","id":"s1","createdAt":10,` + members + "}\n"
		got := must(Summarize(mended(t, w.Homes, save(t, filepath.Join(w.root, "log"), []byte(header+inherited+own))).Path))
		same(t, members, []int64{8, 1, 0}, []int64{got.Inherited, int64(got.Turns), got.Usage.InputTokens})
	}
}

func TestRepairInPlace(t *testing.T) {
	w := newWorld(t)
	path := w.run(t, bugFix())
	w.resuming(path).run(t, answer())
	var rows []string
	for _, row := range must(sessiontest.Rows(path)) {
		if row.Get("data.message.toolCallId").Str != "c1" {
			rows = append(rows, row.Raw+"\n")
		}
	}
	original := framed(strings.Join(rows, ""))
	save(t, path, original)

	lock := must(lockSession(filepath.Dir(path)))
	_, err := w.Homes.Repair(path, RepairTarget{InPlace: true})
	wantCode(t, err, core.Locked, "another process")
	_ = lock.Close()
	_, err = w.Homes.Repair(path, RepairTarget{Output: path})
	wantCode(t, err, core.Usage, "--in-place")

	got := must(w.Homes.Repair(path, RepairTarget{InPlace: true}))
	same(t, "backup", original, must(os.ReadFile(*got.Backup)))
	same(t, "check", nil, sessiontest.Check(path))
	after := tree(w.Homes.Own)
	same(t, "healthy", true, must(w.Homes.Repair(path, RepairTarget{InPlace: true})).Healthy)
	same(t, "the home after a second repair", after, tree(w.Homes.Own))
	same(t, "resumed in place", path, w.resuming(got.ID).run(t, answer()))
}

func TestRepairSplitsOffTheHeader(t *testing.T) {
	w := newWorld(t)
	got := mended(t, w.Homes, save(t, filepath.Join(w.root, "log"), framed(oldHeader+numbered(0, "plan/mode {}"))))
	same(t, "type", "plan/mode", gjson.Get(must(sessiontest.Rows(got.Path))[1].Raw, "type").Str)
}

func TestForkLeavesOutLaterTurns(t *testing.T) {
	w := newWorld(t)
	first := bugFix()
	path := w.run(t, first)
	w.resuming(path).run(t, answer())
	before := tree(w.Homes.Own)

	_, err := w.Homes.Fork(path, 3, w.root, nil)
	wantCode(t, err, core.NotFound, "has 2 turns")
	_, err = w.Homes.Fork(path, 1, w.root, func(string) error { return os.ErrInvalid })
	same(t, "refusal", os.ErrInvalid.Error(), err.Error())
	same(t, "the home after refusals", before, tree(w.Homes.Own))

	fork := must(w.Homes.Fork(path, 1, w.root, func(string) error { return nil }))
	same(t, "history", first.history[1:], must(historyAt(fork.Path)))
	same(t, "its own work", Counts{}, must(Summarize(fork.Path)).Counts)
	same(t, "resumed in place", fork.Path, w.resuming(fork.ID).run(t, answer()))
}
