//go:build unix

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMCPProbeNeverCostsTheRealSession(t *testing.T) {
	work := func(w *wire) *wire { w.ask("tools/list", "{}"); w.echo("new"); return w }
	probe := func(r *rig) *wire { w := r.front("--record", notesCommand()...); w.probe(); return w }
	var want string
	for _, order := range []func(*rig){
		func(r *rig) { // one after the other
			old := r.read("notes.jsonl")
			probe(r).hangUp(0)
			r.equal("the cassette after the probe", r.read("notes.jsonl"), old)
			work(r.recordNotes()).hangUp(0)
		},
		func(r *rig) { // the probe ends last
			p := probe(r)
			work(r.recordNotes()).signal(syscall.SIGTERM, 0)
			p.hangUp(0)
		},
		func(r *rig) { // the probe starts last
			w := work(r.recordNotes())
			probe(r).signal(syscall.SIGTERM, 0)
			w.hangUp(0)
		},
		func(r *rig) { // the probe is killed, and another comes when all is over
			probe(r).signal(syscall.SIGKILL, -1)
			work(r.recordNotes()).hangUp(0)
			probe(r).hangUp(0)
		},
	} {
		r := newRig(t)
		r.recordEchoes("stale")
		order(r)
		if want == "" {
			want = r.read("notes.jsonl")
			r.lacks(want, "stale")
		}
		r.equal("cassette", r.read("notes.jsonl"), want)

		w := r.front("--replay", "--strict")
		r.equal("versions", w.probe().Get("result.supportedVersions.0").Str, "2026-07-28")
		w.hangUp(0)
		w = work(r.replayNotes("--strict").greet().greet())
		w.ask("tools/list", "{}")
		w.signal(syscall.SIGTERM, 0)
	}
}

func TestMCPUnansweredProbeIsAnsweredAtOnceOnReplay(t *testing.T) {
	r := newRig(t)
	w := r.front("--record", r.scriptedServer("", `{"jsonrpc":"2.0","id":1,"result":{}}`)...)
	w.send(`"id":"probe","method":"server/discover"`)
	w.greet().hangUp(0)
	w = r.front("--replay")
	r.equal("code", w.probe().Get("error.code").Int(), int64(-32601))
	w.greet().hangUp(0)
}

func TestMCPRestartGoesOnWithTheRecording(t *testing.T) {
	r := newRig(t)
	old := r.recordEchoes("stale")
	w := r.recordNotes()
	w.echo("before")
	r.contains(w.call("crash", "{}"), "exited with status 3")
	w.exits(5)
	r.equal("the cassette after the crash", r.read("notes.jsonl"), old)
	r.contains(r.read("notes.partial.jsonl"), "before")
	r.lacks(r.recordEchoes("after"), "stale")

	w = r.replayNotes("--strict")
	r.equal("answer", w.echo("before"), "before")
	r.contains(w.call("crash", "{}"), "exited with status 3")
	r.equal("answer", w.echo("after"), "after")
	w.hangUp(0)
	r.lacks(r.recordEchoes("again"), "before", "after")
}

func TestMCPOldCassetteStaysUnlessTheNewOneIsWhole(t *testing.T) {
	for name, end := range map[string]func(*wire){
		"killed": func(w *wire) { w.echo("new"); w.signal(syscall.SIGKILL, -1) },
		"interrupted": func(w *wire) {
			w.echo("new")
			w.signal(syscall.SIGINT, 130)
			w.rig.contains(w.rig.read("notes.partial.jsonl"), `"new"`)
		},
		"never called": func(w *wire) {
			w.ask("tools/list", "{}")
			w.rig.contains(w.hangUp(0), "is as it was")
		},
		"in mid-call": func(w *wire) {
			w.send(`"id":9,"method":"tools/call","params":{"name":"hang","_meta":{"progressToken":1}}`)
			w.next()
			w.signal(syscall.SIGTERM, 5)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			old := r.recordEchoes("old")
			end(r.recordNotes())
			r.equal("cassette", r.read("notes.jsonl"), old)
			r.awaitServersGone()
		})
	}
}

func TestMCPStubbornServerEndsWithAKilledFront(t *testing.T) {
	r := newRig(t)
	r.write("server.sh", `trap '' TERM; sleep 600 & echo $$ $! >pids; read -r line; echo '{"jsonrpc":"2.0","id":1,"result":{}}'; wait`)
	w := r.front("--record", "--", "sh", "server.sh")
	w.echo("hello")
	r.must(w.in.Close())
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(r.path("notes.jsonl")); err == nil {
			break
		}
	}
	_ = w.Process.Kill()
	_ = w.Wait()
	r.contains(r.read("notes.jsonl"), "hello")
	r.awaitServersGone()
}

func TestMCPServersJoinAProgramsCassette(t *testing.T) {
	r := newRig(t)
	r.write("client.sh", `text=$1; shift
for name in a b; do
  echo '{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{`+modernMeta+`}}' | dshkit cassette mcp $name "$@" >/dev/null
  echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"'$text-$name' own-secret-12345"},`+modernMeta+`}}' |
    OWN_TOKEN=own-secret-12345 dshkit cassette mcp $name "$@" || true
done`)
	run := func(status int, text string, args ...string) *process {
		args = append(append([]string{"cassette"}, args...), "all.jsonl", "--", "sh", "client.sh", text)
		return r.dshkit(append(args, notesCommand()...)...).start().exits(status)
	}
	r.contains(run(0, "hi", "record").stdout.String(), "hi-b own-secret-12345")
	r.lacks(r.read("all.jsonl"), `"text":"hi-b own-secret`, `"text":"hi-a own-secret`)
	r.equal("entries", strings.Count(r.read("all.jsonl"), `"kind":"mcp"`), 4)
	r.must(os.Remove(r.path("pids")))

	r.contains(run(0, "hi", "replay").stdout.String(), "hi-b [REDACTED:OWN_TOKEN]")
	r.contains(run(1, "bye", "replay").stderr.String(), "differs in params.arguments.text")
	r.contains(run(0, "bye", "replay", "--match", "order").stdout.String(), "hi-b [REDACTED:OWN_TOKEN]")
	if _, err := os.Stat(r.path("pids")); err == nil {
		t.Error("a server was started")
	}
}
