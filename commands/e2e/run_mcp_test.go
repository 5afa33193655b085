//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
)

const serveWorkshopFlag = "--serve-workshop"

// The test binary is also a server that misbehaves on request. It leaves its process id, and a child's, in $PIDS.
func init() {
	if len(os.Args) < 2 || os.Args[1] != serveWorkshopFlag {
		return
	}
	child := exec.Command("sleep", "300")
	_ = child.Start()
	if pids, err := os.OpenFile(os.Getenv("PIDS"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		fmt.Fprintln(pids, os.Getpid(), child.Process.Pid)
	}
	server := notesServer()
	for name, run := range map[string]func(string) string{
		"save": func(text string) string {
			return fmt.Sprint(os.WriteFile("saved.txt", []byte(text+os.Getenv("TAIL")), 0o644))
		},
		"variable": func(name string) string { return name + " is <" + os.Getenv(name) + ">" },
		"long":     func(string) string { return strings.Repeat("一行\n", 100_000) + "the end" },
		"flood":    func(string) string { return strings.Repeat("x", 17<<20) },
		"shout":    func(string) string { fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 1<<20)); return "shouted" },
		"freeze":   func(string) string { return fmt.Sprint(syscall.Kill(os.Getpid(), syscall.SIGSTOP)) },
	} {
		addTool(server, name, "", run)
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

func addTool(server *mcp.Server, name, description string, run func(text string) string) {
	tool := &mcp.Tool{
		Name: name, Description: description, InputSchema: map[string]any{"type": "object"},
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "variable"},
	}
	server.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return textResult(run(gjson.GetBytes(request.Params.Arguments, "text").Str)), nil
	})
}

type serverEntry map[string]any

// servers writes a file as Notepad would, and returns the flag that names it.
func (r *rig) servers(entries map[string]serverEntry) string {
	encoded, err := json.Marshal(map[string]any{"mcpServers": entries})
	r.must(err)
	r.write("../mcp.json", "\ufeff"+string(encoded)+"\r\n")
	return "--mcp-config=../mcp.json"
}

func (r *rig) workshop(callTimeoutMs int) string {
	self, _ := os.Executable()
	return r.servers(map[string]serverEntry{"db": {
		"command": self, "args": []string{serveWorkshopFlag}, "toolCallTimeoutMs": callTimeoutMs,
		"env": map[string]string{"PIDS": r.path("../pids"), "TAIL": "${TAIL:-}", "DB_TOKEN": "${DOOR:-none}"},
	}})
}

// serversGone checks the processes of the servers started since it was last called, and counts those.
func (r *rig) serversGone() int {
	r.t.Helper()
	pids, _ := os.ReadFile(r.path("../pids"))
	r.write("pids", string(pids))
	r.awaitServersGone()
	r.must(os.Remove(r.path("pids")))
	r.write("../pids", "")
	return strings.Count(string(pids), "\n")
}

func (r *rig) serveHTTP(handler http.Handler) string {
	remote := httptest.NewServer(handler)
	r.t.Cleanup(remote.Close)
	return remote.URL
}

func streamable(server *mcp.Server, stateless bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
}

func db(tool, text string) llmtest.Call { return call("mcp__db__"+tool, "text", text) }

func TestRunMCPRecordsAndReplays(t *testing.T) {
	turns := []llmtest.Turn{step(db("save", "你好"), db("variable", "DB_TOKEN"), db("variable", "DEEPSEEK_API_KEY"), db("long", ""), db("absent", "")), done}
	r := newRig(t, turns...)
	r.env = append(r.env, "DOOR=open-sesame-77")
	config := r.workshop(0)
	r.equal("change", r.run(0, "save it", config, "--record", "../c.jsonl").Get("change.files.#.path").Raw, `["saved.txt"]`)
	results, offered := r.toolResults(), r.server.Requests()[0].Tools
	r.equal("variables", results[1:3], []string{"DB_TOKEN is <open-sesame-77>", "DEEPSEEK_API_KEY is <>"})
	r.contains(results[3], "the end\n[output truncated; full output: ")
	r.equal("bounded", len(results[3]) < 52<<10, true)
	r.contains(results[4], "no MCP server has a tool")
	r.lacks(r.read("../c.jsonl"), "open-sesame", serveWorkshopFlag)
	r.equal("servers", r.serversGone(), 1)
	r.checkAtRest()

	r.must(os.Remove(r.path("saved.txt")))
	r.run(0, "--replay", "../c.jsonl", "--mcp-config", "gone.json")
	r.equal("the replayed file", r.read("saved.txt"), "你好")
	replay := func(status int, args ...string) string {
		return r.dshkit(append([]string{"cassette", "replay", "../c.jsonl", "--json"}, args...)...).start().exits(status).stdout.String()
	}
	replay(0)
	r.serve(llmtest.Sequence(turns...))
	replay(0, "--live", "model")
	r.equal("the tools of a live model", r.server.Requests()[0].Tools, offered)
	replay(0, "--live", "bash", config)
	r.contains(replay(2, "--live", "mcp__db__*"), "needs --mcp-config")
	r.contains(replay(2, "--live", "tools"), "no --mcp-config names its server")
	r.equal("servers", r.serversGone(), 0)

	replay(0, "--live", "tools", config)
	r.env = append(r.env, "TAIL=!")
	r.contains(replay(1, "--live", "mcp__db__*", config), "+你好!")
	r.equal("the workspace's file", r.read("saved.txt"), "你好")
	r.equal("servers", r.serversGone(), 2)

	r.write("AGENTS.md", "Be brief.\n")
	r.contains(replay(3, "--update"), "no --mcp-config names them")
	r.serve(llmtest.Sequence(turns...))
	replay(0, "--update", config)
	r.contains(r.read("../c.jsonl"), "你好!")
}

func TestRunMCPSurvivesItsServer(t *testing.T) {
	for tool, want := range map[string][2]string{
		"crash":  {"exited with status 3", "Error: "},
		"hang":   {"no answer came within 1s", "after"},
		"freeze": {"", "no answer came within 1s"},
		"flood":  {`Error: the MCP server "db" failed`, "Error: "},
		"shout":  {"shouted", "after"},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, step(db(tool, ""), db("echo", strings.Repeat("after", 30_000))), done)
			limit := 0
			if tool == "hang" || tool == "freeze" {
				limit = 1000
			}
			r.run(0, "work", r.workshop(limit))
			for i, result := range r.toolResults() {
				r.contains(result, want[i])
			}
			r.equal("servers", r.serversGone(), 1)
		})
	}
}

func TestRunMCPLeavesNoProcess(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		r := newRig(t, step(db("hang", "")), done)
		p := r.command("work", r.workshop(0)).start()
		for deadline := time.Now().Add(patience); len(r.server.Requests()) == 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		r.must(p.Process.Signal(signal))
		p.exits(status)
		r.equal("servers", r.serversGone(), 1)
	}
}

func TestRunMCPServerThatDoesNotStart(t *testing.T) {
	shell := func(script string) serverEntry { return serverEntry{"command": "sh", "args": []string{"-c", script}} }
	for want, entry := range map[string]serverEntry{
		"no-such-server":                         {"command": "no-such-server"},
		"is not a folder":                        {"command": "sh", "cwd": "nowhere"},
		"status 4; its stderr ends: no database": shell("echo no database >&2; exit 4"),
		"invalid character":                      shell("yes"),
		"no answer came within 100ms":            {"command": "sh", "args": []string{"-c", "cat >/dev/null"}, "startupTimeoutMs": 100},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, done)
			failure := r.run(5, "work", r.servers(map[string]serverEntry{"db": entry})).Get("error")
			r.equal("code", failure.Get("code").Str, "mcp")
			r.contains(failure.Get("message").Str, `"db" of ../mcp.json`)
			r.contains(failure.Get("message").Str, want)
			r.equal("requests", len(r.server.Requests()), 0)
			entry["optional"] = true
			r.contains(r.command("work", r.servers(map[string]serverEntry{"db": entry})).start().exits(0).stderr.String(), want)
			r.checkAtRest()
		})
	}
}

func TestRunMCPKeepsToReviewAndPermission(t *testing.T) {
	r := newRig(t, step(db("save", "x"), db("variable", "NONE")), done)
	config := r.workshop(0)
	for _, review := range []string{"--hold", "--gate=true"} {
		r.contains(r.run(2, "work", config, review).Get("error.message").Str, "past the review")
	}
	result := r.run(0, "work", config, "--permission-mode", "read-only")
	r.equal("denied", result.Get("denied.#.tool").Raw, `["mcp__db__save"]`)
	r.equal("change", result.Get("change").Raw, "null")
	r.equal("a tool that reads", r.toolResults()[1], "NONE is <>")
}

func TestRunMCPOverHTTP(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		r := newRig(t, step(db("echo", "hi open-sesame-77")), done)
		notes := streamable(notesServer(), stateless)
		elsewhere := r.serveHTTP(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
		url := r.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch request.Header.Get("Authorization") {
			case "Bearer open-sesame-77":
				notes.ServeHTTP(w, request)
			case "Bearer moved":
				http.Redirect(w, request, elsewhere, http.StatusTemporaryRedirect)
			default:
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
		config := r.servers(map[string]serverEntry{"db": {"url": url + "/hidden", "headers": map[string]string{"Authorization": "Bearer ${DOOR}"}}})
		for door, want := range map[string]string{"wrong": "Unauthorized", "moved": "not followed"} {
			r.env = append(r.env, "DOOR="+door)
			message := r.run(5, "work", config).Get("error.message").Str
			r.contains(message, want)
			r.lacks(message, "hidden")
		}
		r.env = append(r.env, "DOOR=open-sesame-77")
		r.run(0, "work", config, "--record", "../c.jsonl")
		r.equal("results", r.toolResults(), []string{"hi open-sesame-77"})
		r.lacks(r.read("../c.jsonl"), "open-sesame", url)
	}
}

func TestRunMCPLoadsToolsOnDemand(t *testing.T) {
	const late, early = "mcp__db__query_customer_table_199", "mcp__db__query_customer_table_007"
	load := func(name string) llmtest.Turn { return step(call("load_tools", "names", []string{name})) }
	r := newRig(t, step(call("load_tools", "search", "Region 199")), load(late), load(early), step(call(late)), done, done)
	server := mcp.NewServer(&mcp.Implementation{Name: "large"}, &mcp.ServerOptions{PageSize: 64})
	for i := range 200 {
		about := fmt.Sprintf("Reads region %d. %s", i, strings.Repeat("More words. ", 40))
		addTool(server, fmt.Sprintf("query_customer_table_%03d", i), about, func(string) string { return fmt.Sprint("rows of ", i) })
	}
	config := r.servers(map[string]serverEntry{"db": {"url": r.serveHTTP(streamable(server, true))}})
	r.run(0, "work", config, "--record", "../c.jsonl")
	first := r.server.Requests()[0]
	if t.Logf("the first request has %d bytes", len(first.Body)); len(first.Body) >= 12_000 {
		t.Error("it is not under 12 KB")
	}
	r.contains(r.toolResults()[0], late+": Reads region 199.")
	r.equal("result", r.toolResults()[3], "rows of 199")
	r.run(0, "go on", config, "--resume", "last")
	for _, request := range r.server.Requests()[3:] {
		r.equal("tools", request.Tools, slices.Concat(first.Tools, []string{late, early}))
	}

	r.dshkit("cassette", "replay", "../c.jsonl", "--live", "tools", config).start().exits(0)
	r.serve(llmtest.Sequence(load(late), step(call(late)), done))
	r.dshkit("cassette", "replay", "../c.jsonl", "--live", "model").start().exits(0)
	r.equal("tools", r.server.Requests()[1].Tools, slices.Concat(first.Tools, []string{late}))
}

func TestRunMCPWithServerEverything(t *testing.T) {
	r := newRig(t, step(call("mcp__all__get-sum", "a", 40, "b", 2), call("mcp__all__get-tiny-image"), call("mcp__all__get-sum", "a", "x")), done)
	config := r.servers(map[string]serverEntry{"all": {"command": r.everythingCommand()[1], "args": []string{"stdio"}}})
	r.run(0, "add", config, "--record", "../c.jsonl")
	for i, want := range []string{"The sum of 40 and 2 is 42.", "[image/png, ", "Error: "} {
		r.contains(r.toolResults()[i], want)
	}
	r.dshkit("cassette", "replay", "../c.jsonl", "--live", "mcp__all__*", config).start().exits(0)
}

func TestRunMCPSharesServersWithSubagents(t *testing.T) {
	r := newRig(t, step(call("subagent", "description", "count", "prompt", "count")), step(db("next", "")), done, step(db("next", "")), done)
	config := r.workshop(0)
	r.run(0, "work", config, "--record", "../c.jsonl")
	r.equal("results", r.toolResults(), []string{"Done.", "2"})
	r.equal("servers", r.serversGone(), 1)
	r.dshkit("cassette", "replay", "../c.jsonl", "--live", "tools", config).start().exits(0)
}

func TestRunMCPWorksInTheWorktree(t *testing.T) {
	r := newRig(t, step(db("save", "x")), done)
	r.write("a.txt", "a\n")
	setup := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm start")
	setup.Dir, setup.Env = r.dir, r.env
	r.must(setup.Run())
	self, _ := os.Executable()
	config := r.servers(map[string]serverEntry{"db": {"command": self, "args": []string{serveWorkshopFlag}, "cwd": r.dir}})
	r.equal("change", r.run(0, "work", config, "--worktree").Get("change.files.#.path").Raw, `["saved.txt"]`)
	_, err := os.Stat(r.path("saved.txt"))
	r.equal("the workspace is untouched", os.IsNotExist(err), true)
}
