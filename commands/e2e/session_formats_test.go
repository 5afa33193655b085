//go:build unix

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
	"dshkit/core/session/sessiontest"
)

const frozenSession = "session-5169e3c4-2618-401d-9365-2681c6a1c8a1"

// reading runs a command other than run, which must succeed.
func (r *rig) reading(args ...string) *process {
	r.t.Helper()
	p := r.command()
	p.Args = append([]string{"dshkit"}, args...)
	return p.start().exits(0)
}

func (r *rig) readingJSON(path string, args ...string) string {
	r.t.Helper()
	return r.reading(append(args, "--json")...).result().Get(path).Raw
}

// The files under testdata/formats/session are a home as an earlier dshkit wrote it. They never change.
func TestFrozenSessionOpens(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.must(os.CopyFS(r.home, os.DirFS("testdata/formats/session")))
	r.must(exec.Command("chmod", "-R", "go=", r.home).Run()) // git keeps no such modes

	r.equal("shown", r.readingJSON("[title,pinned,status,complete,turns,toolCalls,usage.cacheReadTokens,cost.amount,children.0.cost.amount]", "session", "show", frozenSession),
		`["Longer timeout 超时",true,"completed",true,2,4,9000,"0.00438","0.00284"]`)
	r.equal("listed", r.readingJSON("sessions.#.subagent", "session", "list", "--all"), `[false,true]`)
	r.equal("exported", r.readingJSON("[complete,totals.toolCalls,totals.cost.amount,withChildren.cost.amount]", "export", frozenSession), `[true,4,"0.00438","0.00722"]`)
	document := r.reading("export", frozenSession, "--reasoning").stdout.String()
	for _, said := range []string{"# Longer timeout 超时", "The setting is in app.ini.", "1: timeout = 30", "+timeout = 60", "Say what app.ini holds.", "The timeout is now 60 秒."} {
		r.contains(document, said)
	}
	r.equal("the ledger", r.readingJSON("[total.requests,total.cost.amount,rows.0.title,unread]", "usage", "--until", "2027-01-31", "--since", "2027-01-01", "--by", "session"),
		`[7,"0.00722","Longer timeout 超时",[]]`)

	log := r.moveFrozenSession()
	before, err := os.ReadFile(log)
	r.must(err)
	r.serve(func(llmtest.Received) llmtest.Turn { return done })
	r.equal("resumed", r.run(0, "--resume", frozenSession, "Thanks.").Get("sessionId").Str, frozenSession)
	r.equal("results that the model sees again", len(r.toolResults()), 4)
	after, err := os.ReadFile(log)
	r.must(err)
	r.equal("the turn was appended", bytes.HasPrefix(after, before), true)
	r.equal("turns", r.readingJSON("[turns,complete]", "session", "show", frozenSession), `[3,true]`)
	r.must(sessiontest.Check(log))
}

// moveFrozenSession makes the session one of the rig's workspace. Only the header's frame changes.
func (r *rig) moveFrozenSession() (log string) {
	r.serve(llmtest.Sequence(done))
	project := filepath.Dir(filepath.Dir(r.run(0, "hello").Get("sessionPath").Str))
	r.must(os.Rename(filepath.Join(r.home, "sessions", "--srv-app--", frozenSession), filepath.Join(project, frozenSession)))
	log = filepath.Join(project, frozenSession, "session.v4.jsonl.zstd")
	frames, err := os.ReadFile(log)
	r.must(err)
	second := 1 + bytes.Index(frames[1:], frames[:4]) // each frame starts with the same magic
	header, err := zstd.DecodeTo(nil, frames[:second])
	r.must(err)
	r.equal("directory", gjson.GetBytes(header, "cwd").Str, "/srv/app")
	moved := zstd.EncodeTo(nil, []byte(strings.Replace(string(header), "/srv/app", r.dir, 1)))
	r.must(os.WriteFile(log, append(moved, frames[second:]...), 0o600))
	return log
}

func TestLogsAndPricesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const prices = "# 我们的价格\nmodels:\n  通义-coder:\n    CNY: {miss: 1, output: 7}\n"
	const log = `{"type":"session","version":0,"id":"s","createdAt":1796500800000}
{"type":"user/message","data":{"content":[{"type":"text","text":"修复它"}]}}
{"type":"assistant/message","data":{"provenance":{"model":"通义-coder"},"usage":{"outputTokens":1000000}}}
`
	for name, saved := range map[string]func(string) string{
		"clean":            func(text string) string { return text },
		"CRLF":             func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":              func(text string) string { return "\ufeff" + text },
		"no final newline": strings.TrimSpace,
		"blank lines":      func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n  \n") },
	} {
		r.write("旧 files/prices.yaml", saved(prices))
		r.write("旧 files/log.jsonl", saved(log))
		r.equal(name, r.readingJSON("[complete,title,totals.cost.amount]", "export", "旧 files/log.jsonl", "--prices", "旧 files/prices.yaml"), `[true,"修复它","7"]`)
	}
	r.write("prices.yaml", strings.Replace(prices, "output", "ouptut", 1))
	misspelt := r.command()
	misspelt.Args = []string{"dshkit", "usage", "--prices", "prices.yaml"}
	r.contains(misspelt.start().exits(2).stderr.String(), `prices.yaml: line 4: unknown key "ouptut"; did you mean output?`)
}
