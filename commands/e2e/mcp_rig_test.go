//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const serveNotesFlag = "--serve-notes"

// The test binary is also the stdio server that the tests front. It leaves its process id in ./pids.
func init() {
	if len(os.Args) < 2 || os.Args[1] != serveNotesFlag {
		return
	}
	if pids, err := os.OpenFile("pids", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		fmt.Fprintln(pids, os.Getpid())
	}
	_ = notesServer().Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

func notesCommand() []string {
	self, _ := os.Executable()
	return []string{"--", self, serveNotesFlag}
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// notesServer is a server of the Go SDK, which speaks both eras.
func notesServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	tool := func(name string, run func(context.Context, *mcp.CallToolRequest, string) *mcp.CallToolResult) {
		schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return run(ctx, request, gjson.GetBytes(request.Params.Arguments, "text").Str), nil
		})
	}
	type request = *mcp.CallToolRequest
	type result = *mcp.CallToolResult
	var count atomic.Int64
	echo := func(_ context.Context, _ request, text string) result { return textResult(text) }
	tool("echo", echo)
	tool("next", func(context.Context, request, string) result { return textResult(fmt.Sprint(count.Add(1))) })
	tool("crash", func(context.Context, request, string) result { os.Exit(3); return nil })
	tool("hang", func(ctx context.Context, r request, _ string) result {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
		select {
		case <-ctx.Done():
		case <-time.After(patience):
		}
		return textResult("too late")
	})
	tool("steps", func(ctx context.Context, r request, _ string) result {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: "half"})
		return textResult("done")
	})
	tool("grow", func(context.Context, request, string) result { tool("grown", echo); return textResult("grown") })
	tool("confirm", func(_ context.Context, r request, _ string) result {
		if answer, ok := r.Params.InputResponses["sure"].(*mcp.ElicitResult); ok {
			return textResult(answer.Action)
		}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}, RequestState: "asked"}
	})
	return server
}

// scriptedServer is a shell that prints one reply, of any number of lines, for each line that it reads.
func (r *rig) scriptedServer(replies ...string) []string {
	script := "echo $$ >>pids\n"
	for _, reply := range replies {
		script += "read -r line; printf '%s\\n' \"$line\" >>heard; cat <<'END'\n" + reply + "\nEND\n"
	}
	r.write("server.sh", script+"cat >>heard\n")
	return []string{"--", "sh", "server.sh"}
}

func (r *rig) dshkit(args ...string) *process {
	p := r.command()
	p.Args = append([]string{"dshkit"}, args...)
	return p
}

func (r *rig) frontCommand(mode string, rest ...string) *process {
	return r.dshkit(slices.Concat([]string{"cassette", "mcp", "notes", mode, "notes.jsonl"}, rest)...)
}

// A wire is a client that writes and reads lines as they are.
type wire struct {
	*process
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
}

func (r *rig) front(mode string, rest ...string) *wire {
	r.t.Helper()
	w := &wire{process: r.frontCommand(mode, rest...)}
	w.Stdout = nil
	out, err := w.StdoutPipe()
	r.must(err)
	w.in, err = w.StdinPipe()
	r.must(err)
	w.out = bufio.NewReader(out)
	w.start()
	return w
}

// recordNotes and replayNotes start a session of the legacy era.
func (r *rig) recordNotes(flags ...string) *wire {
	return r.front("--record", append(flags, notesCommand()...)...).greet()
}

func (r *rig) replayNotes(flags ...string) *wire {
	return r.front("--replay", append(flags, notesCommand()...)...).greet()
}

func (w *wire) send(format string, args ...any) {
	w.rig.t.Helper()
	_, err := fmt.Fprintf(w.in, `{"jsonrpc":"2.0",`+format+"}\n", args...)
	w.rig.must(err)
}

func (w *wire) next() gjson.Result {
	w.rig.t.Helper()
	line, err := w.out.ReadString('\n')
	if err != nil || !gjson.Valid(line) {
		_ = w.Wait()
		w.rig.t.Fatalf("read %q: %v\nstderr: %s", line, err, &w.stderr)
	}
	return gjson.Parse(strings.TrimSpace(line))
}

// ask returns the answer, and passes over notifications.
func (w *wire) ask(method, params string) gjson.Result {
	w.rig.t.Helper()
	w.lastID++
	w.send(`"id":%d,"method":%q,"params":%s`, w.lastID, method, params)
	for {
		if line := w.next(); !line.Get("method").Exists() {
			w.rig.equal("id", line.Get("id").Raw, strconv.Itoa(w.lastID))
			return line
		}
	}
}

func (w *wire) greet() *wire {
	w.rig.t.Helper()
	w.ask("initialize", fmt.Sprintf(`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"client-%d","version":"1"}}`, w.Process.Pid))
	w.send(`"method":"notifications/initialized"`)
	return w
}

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func (w *wire) probe() gjson.Result { return w.ask("server/discover", "{"+modernMeta+"}") }

// call returns the text of a result, or of an error.
func (w *wire) call(tool, arguments string) string {
	w.rig.t.Helper()
	answer := w.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
	return answer.Get("result.content.0.text").Str + answer.Get("error.message").Str
}

func (w *wire) echo(text string) string {
	w.rig.t.Helper()
	return w.call("echo", fmt.Sprintf(`{"text":%q}`, text))
}

func (w *wire) hangUp(status int) string {
	w.rig.t.Helper()
	w.rig.must(w.in.Close())
	w.exits(status)
	return w.stderr.String()
}

func (w *wire) signal(signal syscall.Signal, status int) {
	w.rig.t.Helper()
	w.rig.must(w.Process.Signal(signal))
	w.exits(status)
}

func (r *rig) recordEchoes(texts ...string) string {
	r.t.Helper()
	w := r.recordNotes()
	for _, text := range texts {
		w.echo(text)
	}
	w.hangUp(0)
	return r.read("notes.jsonl")
}

func (r *rig) lacks(text string, unwanted ...string) {
	r.t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			r.t.Errorf("%q is in:\n%.2000s", part, text)
		}
	}
}

// awaitServersGone counts a zombie as gone: a container may have nobody to reap it.
func (r *rig) awaitServersGone() {
	r.t.Helper()
	for _, pid := range strings.Fields(r.read("pids")) {
		for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			if exec.Command("sh", "-c", "kill -0 "+pid).Run() != nil || strings.Contains(string(stat), ") Z ") {
				break
			} else if time.Now().After(deadline) {
				r.t.Fatalf("process %s still runs", pid)
			}
		}
	}
}
