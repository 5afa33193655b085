//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestNoNetworkHoldsInTheRunItsReplayAndItsSession(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("no sandbox")
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	connect := step(bash(fmt.Sprintf("(exec 3<>/dev/tcp/127.0.0.1/%d) 2>/dev/null && echo reached || echo cut off", server.Addr().(*net.TCPAddr).Port)))
	r := newRig(t, connect, done, connect, done, connect, done)
	r.run(0, "Connect.")
	r.contains(r.toolResults()[0], "reached")
	tape := filepath.Join(t.TempDir(), "offline.jsonl")
	r.run(0, "Connect.", "--no-network", "--record", tape)
	r.contains(r.toolResults()[0], "cut off")
	r.dshkit("cassette", "replay", tape, "--live", "tools").start().exits(0)
	r.run(0, "Again.", "--resume", "last")
	r.contains(r.toolResults()[1], "cut off")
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

func TestToolsAndDeny(t *testing.T) {
	t.Parallel()
	r := newRig(t,
		step(write("a", "text"), bash("true && env X=1 touch b"), bash("echo fine"), call("subagent", "description", "d", "prompt", "Go on.")),
		step(bash("sh -c 'touch c'")), done, done)
	tape := filepath.Join(t.TempDir(), "denied.jsonl")
	result := r.run(0, "Work.", "--tools", "read, bash", "--tools", "sub*,g*", "--deny", "grep", "--deny", "bash(touch *)", "--record", tape)
	for _, request := range r.server.Requests() {
		r.equal("tools", request.Tools, []string{"read", "glob", "bash", "subagent"})
	}
	r.equal("denied", result.Get("denied.#.tool").Raw, `["write","bash","bash"]`)
	r.contains(r.toolResults()[1], "bash(touch *)")
	r.contains(r.toolResults()[2], "fine")

	// What was refused stays refused, and a new rule holds for a live call.
	r.equal("replayed", r.run(0, "--replay", tape, "--live", "tools").Get("denied").Raw, result.Get("denied").Raw)
	r.contains(r.run(1, "--replay", tape, "--live", "tools", "--deny", "bash(echo*)").Get("divergence.diff").Str, "denied by the rule")
	left, _ := os.ReadDir(r.dir)
	r.equal("files", len(left), 0)

	for _, flags := range [][]string{{"--tools", "raed"}, {"--tools", ""}, {"--deny", "mcp__db__*"}, {"--deny", "bash(rm"}, {"--deny", "bash()"}, {"--deny", "read(a)"}} {
		r.equal("code", r.run(2, append(flags, "Work.")...).Get("error.code").Str, "usage")
	}
	r.equal("requests", len(r.server.Requests()), 4)
	r.checkAtRest()
}

func TestDeniedSubagentDoesNotStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(call("subagent", "description", "d", "prompt", "Go on."), call("skill", "name", "any")), done)
	result := r.run(0, "Work.", "--deny", "subagent", "--deny", "skill")
	r.equal("denied", result.Get("denied.#.tool").Raw, `["subagent","skill"]`)
}

func TestRulesHoldForMCPTools(t *testing.T) {
	r := newRig(t, step(db("save", "text")), done)
	config := r.workshop(0)
	r.contains(r.run(2, "Save.", config, "--deny", "mcp__db__svae").Get("error.message").Str, "matches no tool")
	result := r.run(0, "Save.", config, "--tools", "mcp__db__save,mcp__db__long", "--deny", "*__save")
	r.equal("offered", r.server.Requests()[0].Tools, []string{"mcp__db__long"})
	r.equal("denied", result.Get("denied.#.tool").Raw, `["mcp__db__save"]`)
	r.equal("change", result.Get("change").Raw, "null")
	r.checkAtRest()
}
