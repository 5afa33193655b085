//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestMCPSecretsStayOutAndStillMatch(t *testing.T) {
	r := newRig(t)
	const secret, shaped = "correct horse 42 battery", "ghp_" + "a1B2c3D4e5F6g7H8i9J0a1B2c3D4e5F6g7H8"
	r.env = append(r.env, "NOTES_TOKEN="+secret)
	w := r.recordNotes()
	r.equal("the live answer", w.echo("use "+secret), "use "+secret)
	w.call("echo", `{"text":"`+shaped+`","`+secret+`":1}`)
	journals, _ := filepath.Glob(filepath.Join(r.home, "mcp", "*.jsonl"))
	r.equal("journals", len(journals), 1)
	journal, err := os.ReadFile(journals[0])
	r.must(err)
	w.hangUp(0)
	r.lacks(string(journal)+r.read("notes.jsonl"), secret, shaped)

	w = r.replayNotes()
	r.equal("answer", w.echo("use "+secret), "use [REDACTED:NOTES_TOKEN]")
	r.lacks(w.echo("lose "+secret), secret)
	r.lacks(w.hangUp(1), secret)

	r.env = r.env[:len(r.env)-1]
	w = r.replayNotes()
	r.equal("answer with another secret", w.echo("use dummy-in-ci"), "use [REDACTED:NOTES_TOKEN]")
	w.hangUp(0)
}

func TestMCPRandomTextIsNoSecret(t *testing.T) {
	r := newRig(t)
	const random = "/var/tmp/x9Kq2LmZ8vB4nR7tY1wP5sD3/f47ac10b-58cc-4372-a567-0e02b2c3d479"
	r.contains(r.recordEchoes(random), `"text":"`+random+`"`)
}

func TestMCPMissFailsAtOnceAndStartsNoServer(t *testing.T) {
	r := newRig(t)
	r.recordEchoes("apples", "pears")
	r.must(os.Remove(r.path("pids")))
	w := r.replayNotes()
	r.contains(w.echo("peers"), "the nearest entry, tools/call echo on line 5, differs in params.arguments.text)\n-pears\n+peers")
	r.equal("answer", w.echo("apples"), "apples")
	r.contains(w.echo("apples"), "request 2 of a kind that was recorded 1×")
	r.contains(w.ask("resources/read", `{"uri":"a:b"}`).Get("error.message").Str, "no request with this method")
	r.contains(w.hangUp(1), "record the cassette again")
	if _, err := os.Stat(r.path("pids")); err == nil {
		t.Error("the server was started")
	}
}

func TestMCPMatchesByValue(t *testing.T) {
	r := newRig(t)
	w := r.recordNotes("--ignore", `\d{4}-\d\d-\d\d`)
	w.call("echo", `{"text":"on 2027-01-02","n":1.0,"big":9007199254740993}`)
	w.ask("tools/call", `{"name":"next","_meta":{"traceparent":"00-aa"}}`)
	w.hangUp(0)
	r.lacks(r.read("notes.jsonl"), "traceparent", "clientInfo", "client-")

	w = r.replayNotes()
	w.lastID = 700
	r.contains(w.call("echo", `{"text":"on 2027-01-02","n":1,"big":9007199254740992}`), "differs in params.arguments.big")
	r.equal("answer", w.call("echo", `{"big":9007199254740993, "n":1, "text":"\u006fn 2031-05-06"}`), "on 2027-01-02")
	r.equal("answer", w.ask("tools/call", `{"_meta":{"traceparent":"00-bb"},"name":"next"}`).Get("result.content.0.text").Str, "1")
	w.hangUp(1)
}

func TestMCPParallelCallsMatchByContentAndEqualOnesByOrder(t *testing.T) {
	r := newRig(t)
	const calls = 300
	w := r.recordNotes()
	burst := func(order func(int) int) {
		go func() {
			for i := range calls {
				w.send(`"id":"n%d","method":"tools/call","params":{"name":"echo","arguments":{"text":"n%[1]d"}}`, order(i))
			}
		}()
		for range calls {
			answer := w.next()
			r.equal("answer", answer.Get("result.content.0.text").Str, answer.Get("id").Str)
		}
		r.equal("polls", []string{w.call("next", "{}"), w.call("next", "{}"), w.call("next", "{}")}, []string{"1", "2", "3"})
		w.hangUp(0)
	}
	burst(func(i int) int { return i })
	r.equal("lines", strings.Count(r.read("notes.jsonl"), "\n"), calls+7)
	w = r.replayNotes("--strict")
	burst(func(i int) int { return calls - 1 - i })
}

func TestMCPSameTrafficGivesSameBytes(t *testing.T) {
	r := newRig(t)
	server := r.scriptedServer("", `{"jsonrpc":"2.0","id":"b","result":{"is":"b"}}`+"\n"+`{"jsonrpc":"2.0","id":"a","result":{"is":"a"}}`)
	for _, order := range [][]string{{"a", "b"}, {"b", "a"}} {
		w := r.front("--record", server...)
		for _, name := range order {
			w.send(`"id":%q,"method":"tools/call","params":{"name":%[1]q}`, name)
		}
		w.hangUp(0)
		r.equal("cassette", r.read("notes.jsonl"), firstFormat)
	}
}

const firstFormat = `{"kind":"cassette","format":1,"command":["dshkit","cassette","mcp","notes"]}
{"kind":"mcp","lane":"notes","request":{"method":"tools/call","params":{"name":"a"}},"answer":{"result":{"is":"a"}}}
{"kind":"mcp","lane":"notes","request":{"method":"tools/call","params":{"name":"b"}},"answer":{"result":{"is":"b"}}}
{"kind":"eof"}
`

func TestMCPPlaysAFileAsPeopleSaveIt(t *testing.T) {
	r := newRig(t)
	r.write("notes.jsonl", "\uFEFF"+strings.TrimSpace(strings.ReplaceAll(firstFormat, "\n", "\r\n")))
	p := r.frontCommand("--replay")
	p.Stdin = strings.NewReader("\uFEFF" + `{"jsonrpc":"2.0","id":0,"method":"server/discover"}` + "\r\n\r\nnonsense\n" +
		`[{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"b"}},{"jsonrpc":"2.0","id":1,"method":"ping"}]`)
	p.start().exits(0)
	r.equal("stdout", p.stdout.String(), `{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"Method not found"}}
{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}
[{"jsonrpc":"2.0","id":"x","result":{"is":"b"}},{"jsonrpc":"2.0","id":1,"result":{}}]
`)
	r.contains(p.stderr.String(), "the recorded notes: tools/call a (line 2) never came")

	w := r.front("--replay", "--strict")
	w.ask("tools/call", `{"name":"b"}`)
	w.hangUp(1)
}

func TestMCPErrorsNeverReachStdout(t *testing.T) {
	r := newRig(t)
	r.write("conflict.jsonl", strings.Replace(firstFormat, "\n", "\n<<<<<<< ours\n", 1))
	r.write("cut.jsonl", strings.TrimSuffix(firstFormat, "{\"kind\":\"eof\"}\n"))
	r.write("newer.jsonl", strings.Replace(firstFormat, `"format":1`, `"format":99`, 1))
	r.write("README.md", "my own text")
	for args, want := range map[string]string{
		"notes --record README.md -- true":              "exists and is not a cassette",
		"notes --replay gone.jsonl":                     "there is no cassette at",
		"notes --replay conflict.jsonl":                 "conflict.jsonl:2: an unresolved merge conflict",
		"notes --replay cut.jsonl":                      "cut short",
		"notes --replay newer.jsonl":                    "newer format",
		"notes --replay cut.jsonl --json":               "speaks MCP on stdout",
		"notes --jq . --nonsense":                       "speaks MCP on stdout",
		"notes -- true":                                 "give --record or --replay",
		"--record f -- true":                            "one NAME",
		"notes --record f":                              "name the server",
		"notes --record f -- no-such-server":            "cannot start the MCP server",
		"notes --record no/f -- true":                   "its folder does not exist",
		"notes --record f --ignore ( -- true":           "bad pattern",
		"notes --record f --url nonsense":               "not an http",
		"notes --record f --url {url} --header A:$NONE": "needs $NONE",
	} {
		p := r.dshkit(strings.Fields("cassette mcp " + strings.ReplaceAll(args, "{url}", r.server.URL))...).start().exits(2)
		r.equal("stdout of "+args, p.stdout.String(), "")
		r.contains(p.stderr.String(), want)
	}
}

func TestMCPRelaysRawLinesAndKeepsContent(t *testing.T) {
	r := newRig(t)
	image := strings.Repeat("iVBO", 100_000) + "///+AKIA" + "Q3EGRJ7XZK2M4TPL" + "+///" + strings.Repeat("Rw0K", 100)
	leak := base64.StdEncoding.EncodeToString([]byte("key dummy-key-0123456789"))
	content := `"result":{"content":[{"type":"image","data":"` + image + `"}],"n":12345678901234567890,"literal":"{{cwd}}","blob":"` + leak + `"},"x-new":[1]}`
	const request = `{"jsonrpc":"2.0", "id":7,"x-hop":1,"method":"tools/call","params":{"name":"shot"}}`
	answer := `{"jsonrpc":"2.0","id":7,` + content
	server := r.scriptedServer("Listening on stdio\n" + answer)
	for _, mode := range []string{"--record", "--replay"} {
		p := r.frontCommand(mode, server...)
		p.Stdin = strings.NewReader(request + "\n")
		if got := p.start().exits(0).stdout.String(); got != answer+"\n" {
			t.Errorf("%s: the answer changed: %.100s … %s", mode, got, got[max(len(got)-600, 0):])
		}
		answer = strings.Replace(answer, leak, base64.StdEncoding.EncodeToString([]byte("key [REDACTED:DEEPSEEK_API_KEY]")), 1)
	}
	r.equal("what the server heard", r.read("heard"), request+"\n")
}

func TestMCPReplaysInAnotherFolder(t *testing.T) {
	r := newRig(t)
	texts := func() []string {
		return []string{"see " + r.path("a.txt"), "file://" + (&url.URL{Path: r.path("a b")}).EscapedPath()}
	}
	recorded := r.recordEchoes(texts()...)
	r.lacks(recorded, filepath.Dir(r.dir))
	r.dir = filepath.Join(filepath.Dir(r.dir), "else where")
	r.write("notes.jsonl", recorded)
	w := r.replayNotes("--strict")
	for _, text := range texts() {
		r.equal("answer", w.echo(text), text)
	}
	w.hangUp(0)
}

func TestMCPProgressAndCancellation(t *testing.T) {
	r := newRig(t)
	for i, start := range []func(...string) *wire{r.recordNotes, r.replayNotes} {
		w := start()
		w.send(`"id":"hang%d","method":"tools/call","params":{"name":"hang","_meta":{"progressToken":"t%[1]d"}}`, i)
		r.equal("token, before any answer", w.next().Get("params.progressToken").Str, fmt.Sprint("t", i))
		w.send(`"method":"notifications/cancelled","params":{"requestId":"hang%d"}`, i)
		w.send(`"id":"steps","method":"tools/call","params":{"name":"steps"%s}`, []string{`,"_meta":{"progressToken":5}`, ""}[i])
		for line := w.next(); line.Get("id").Str != "steps"; line = w.next() {
			if i == 1 {
				t.Errorf("the replay sent %s", line.Raw)
			}
		}
		w.hangUp(0)
	}
	r.lacks(r.read("notes.jsonl"), "too late", "t0")
}

func TestMCPServerRequestsAreReplayedAndTheirAnswersMatched(t *testing.T) {
	r := newRig(t)
	methods := []string{"ping", "roots/list", "elicitation/create", "sampling/createMessage"}
	var replies []string
	for _, method := range methods { // under the id of the client's own request
		replies = append(replies, fmt.Sprintf(`{"jsonrpc":"2.0","id":0,"method":%q}`, method))
	}
	server := r.scriptedServer(slices.Concat(replies, []string{`{"jsonrpc":"2.0","id":0,"result":{"done":true}}`})...)
	talk := func(mode, last string, status int) string {
		w := r.front(mode, server...)
		w.send(`"id":0,"method":"tools/call","params":{"name":"ask"}`)
		for i, said := range []string{"pong", "roots", "yes", last} {
			asked := w.next()
			r.equal("method", asked.Get("method").Str, methods[i])
			w.send(`"id":%s,"result":{"said":%q}`, asked.Get("id").Raw, said)
		}
		defer w.hangUp(status)
		return w.next().Raw
	}
	for _, mode := range []string{"--record", "--replay"} {
		r.equal("answer", talk(mode, "hello", 0), `{"jsonrpc":"2.0","id":0,"result":{"done":true}}`)
	}
	r.contains(talk("--replay", "goodbye", 1), "result.said of the answer to sampling/createMessage")
}
