//go:build unix

package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"testing"
)

func TestACassetteKeepsItsRunOffTheNetwork(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("no sandbox")
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	r := newRig(t, step(bash(fmt.Sprintf("(exec 3<>/dev/tcp/127.0.0.1/%d) 2>/dev/null && echo reached || echo cut off", server.Addr().(*net.TCPAddr).Port))), done)
	tape := filepath.Join(t.TempDir(), "offline.jsonl")
	r.run(0, "Connect.", "--no-network", "--record", tape)
	r.contains(r.toolResults()[0], "cut off")
	r.dshkit("cassette", "replay", tape, "--live", "tools").start().exits(0)
}

func TestACassetteKeepsItsRulesWhenRecordedAgain(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"--deny=bash(touch *)", "--tools=read"} {
		calls := step(bash("touch pushed"))
		r := newRig(t, calls, done, calls, done)
		tape := filepath.Join(t.TempDir(), "narrow.jsonl")
		r.run(0, "Work.", rule, "--record", tape)
		r.write("AGENTS.md", "Be brief.\n")
		r.dshkit("cassette", "replay", tape, "--update").start().exits(0)
		r.equal("requests", len(r.server.Requests()), 4)
		r.contains(r.toolResults()[0], "nothing was done")
	}
}
