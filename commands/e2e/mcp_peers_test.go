//go:build unix

package e2e

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// An sdkClient is the Go SDK's client, in front of dshkit.
type sdkClient struct {
	*mcp.ClientSession
	front *process
	heard chan string
}

func (r *rig) connectSDK(version, mode string, rest ...string) *sdkClient {
	r.t.Helper()
	c := &sdkClient{front: r.frontCommand(mode, rest...), heard: make(chan string, 100)}
	client := mcp.NewClient(&mcp.Implementation{Name: "client" + mode, Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // the legacy era has it
			return &mcp.CreateMessageResult{Role: "assistant", Model: "scripted", Content: &mcp.TextContent{Text: "sampled"}}, nil //nolint:staticcheck // as above
		},
		ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) {
			c.heard <- fmt.Sprint(n.Params.ProgressToken)
		},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { c.heard <- "tools changed" },
	})
	c.front.Stdout = nil
	var err error
	c.ClientSession, err = client.Connect(r.t.Context(), &mcp.CommandTransport{Command: c.front.Cmd}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		r.t.Fatalf("%v\n%s", err, &c.front.stderr)
	}
	return c
}

func (c *sdkClient) call(tool string, arguments map[string]any, progressToken string) string {
	r := c.front.rig
	r.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	if progressToken != "" {
		params.SetProgressToken(progressToken)
	}
	result, err := c.CallTool(r.t.Context(), params)
	r.must(err)
	var all []byte
	for _, block := range result.Content {
		encoded, err := block.MarshalJSON()
		r.must(err)
		all = append(all, encoded...)
	}
	return string(all)
}

func (c *sdkClient) await(notification string) {
	c.front.rig.t.Helper()
	for heard := ""; heard != notification; {
		select {
		case heard = <-c.heard:
		case <-time.After(patience):
			c.front.rig.t.Fatalf("%q never came", notification)
		}
	}
}

func (c *sdkClient) close() {
	c.front.rig.t.Helper()
	if err := c.Close(); err != nil {
		c.front.rig.t.Errorf("%v\n%s", err, &c.front.stderr)
	}
}

func TestMCPWithTheGoSDK(t *testing.T) {
	for _, setup := range []string{"2026-07-28 stdio", "2025-11-25 stdio", "2026-07-28 http", "2025-11-25 http"} {
		t.Run(setup, func(t *testing.T) {
			r := newRig(t)
			version, transport, _ := strings.Cut(setup, " ")
			server, requests := notesCommand(), new(atomic.Int64)
			if transport == "http" {
				notes := notesServer()
				handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return notes }, &mcp.StreamableHTTPOptions{Stateless: version > "2026"})
				remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					requests.Add(1)
					handler.ServeHTTP(w, request)
				}))
				defer remote.Close()
				server = []string{"--url", remote.URL}
			}
			for _, mode := range []string{"--record", "--replay"} {
				requests.Store(0)
				c := r.connectSDK(version, mode, server...)
				r.equal("version", c.InitializeResult().ProtocolVersion, version)
				before, err := c.ListTools(t.Context(), nil)
				r.must(err)
				r.contains(c.call("echo", map[string]any{"text": "你好", "region": "华北"}, ""), "你好")
				r.contains(c.call("steps", nil, "token"+mode), "done")
				c.await("token" + mode)
				r.contains(c.call("confirm", nil, ""), "decline")
				c.call("grow", nil, "")
				c.await("tools changed")
				after, err := c.ListTools(t.Context(), nil)
				r.must(err)
				r.equal("tools", len(after.Tools), len(before.Tools)+1)
				c.close()
			}
			r.equal("requests during the replay", requests.Load(), int64(0))
		})
	}
}

// The server wants a session and credentials, compresses, breaks off a stream, and repeats a header.
func TestMCPOverLegacyHTTP(t *testing.T) {
	r := newRig(t)
	var deleted atomic.Bool
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		switch method := gjson.GetBytes(body, "method").Str; {
		case request.Header.Get("Authorization") != "Bearer open-sesame-77":
			w.WriteHeader(http.StatusUnauthorized)
		case method == "initialize":
			w.Header().Set("Mcp-Session-Id", "session-4711")
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			fmt.Fprintf(zipped, "{\n\"jsonrpc\": \"2.0\",\n\"id\": %s,\n\"result\": {\"protocolVersion\": \"2025-06-18\"}}", gjson.GetBytes(body, "id").Raw)
			_ = zipped.Close()
		case request.Header.Get("Mcp-Session-Id") != "session-4711" || request.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
			http.Error(w, "no session", http.StatusBadRequest)
		case request.Method == http.MethodDelete:
			deleted.Store(true)
		case method == "tools/call":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: e1\ndata:\n\n")
		case request.Header.Get("Last-Event-ID") == "e1":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"jsonrpc":"2.0","id":3,"result":{"content":[{"type":"text","text":"hi open-sesame-77"}]}}`+"\n\n")
		case request.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}))
	defer remote.Close()
	server := []string{"--url", remote.URL, "--header", "authorization: Bearer ${DOOR}"}
	talk := func(mode, want string) {
		w := r.front(mode, server...)
		r.contains(w.probe().Get("error.message").Str, "400 Bad Request")
		r.equal("answer", w.greet().echo("hi"), want)
		w.hangUp(0)
	}
	env := r.env
	r.env = append(slices.Clip(env), "DOOR=open-sesame-77")
	talk("--record", "hi open-sesame-77")
	r.equal("the session was ended", deleted.Load(), true)
	recorded := r.read("notes.jsonl")
	r.lacks(recorded, "open-sesame", "session-4711", remote.URL)

	r.env = append(slices.Clip(env), "DOOR=wrong")
	w := r.front("--record", server...)
	r.contains(w.echo("hi"), "401")
	w.exits(4)
	r.equal("cassette", r.read("notes.jsonl"), recorded)

	r.env = env
	talk("--replay", "hi [REDACTED:authorization]")
}

func TestMCPEndlessAnswerOverHTTPIsRefused(t *testing.T) {
	for _, contentType := range []string{"application/json", "text/event-stream"} {
		remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			block := strings.Repeat("data", 16<<10)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, block)
			}
		}))
		t.Cleanup(remote.Close)
		r := newRig(t)
		w := r.front("--record", "--url", remote.URL)
		r.contains(w.echo("hi"), "larger than 128 MiB")
		w.exits(2)
	}
}

func (r *rig) everythingCommand() []string {
	return []string{"--", filepath.Join(r.withPeer("everything"), ".bin", "mcp-server-everything"), "stdio"}
}

func TestMCPWithServerEverything(t *testing.T) {
	r := newRig(t)
	server := r.everythingCommand()
	talk := func(mode string, rest ...string) []string {
		c := r.connectSDK("", mode, rest...)
		defer c.close()
		r.equal("version", c.InitializeResult().ProtocolVersion, "2025-11-25")
		c.await("tools changed")
		defer c.await("token" + mode)
		return []string{
			c.call("get-sum", map[string]any{"a": 2, "b": 3}, ""),
			c.call("trigger-sampling-request", map[string]any{"prompt": "hello"}, ""),
			c.call("trigger-elicitation-request", map[string]any{}, ""),
			c.call("get-roots-list", map[string]any{}, ""),
			c.call("get-tiny-image", map[string]any{}, ""),
			c.call("trigger-long-running-operation", map[string]any{"duration": 0.2, "steps": 2}, "token"+mode),
		}
	}
	live := talk("--record", server...)
	r.contains(live[1], "sampled")
	r.equal("results", talk("--replay", "--strict"), live)
}

func TestMCPBehindRealDsh(t *testing.T) {
	run := func(r *rig, dsh []string, mode, file string, server []string) {
		args, err := json.Marshal(append([]string{"cassette", "mcp", "everything"}, server...))
		r.must(err)
		r.write("../mcp.yml", `- insert:
    - id: mcp-everything
      name: '@deepseek-ai/dsh-mcp-client'
      config: {serverName: everything, transport: stdio, command: dshkit, failOnStartupError: true, args: `+string(args)+"}\n")
		dsh = slices.Insert(dsh, len(dsh)-1, "--patch", r.path("../mcp.yml"))
		r.contains(r.proxied(slices.Concat(strings.Fields(mode), []string{file}, dsh)...).stdout.String(), "Done.")
	}
	first, dsh := dshRig(t, step(call("mcp__everything__get-sum", "a", 40, "b", 2), call("mcp__everything__echo", "message", "hi")), done)
	file := first.path("../sum.jsonl")
	run(first, dsh, "record", file, first.everythingCommand())
	first.server.Close()
	first.contains(first.read("../sum.jsonl"), `"answer":{"result":{"content":[{"type":"text","text":"The sum of 40 and 2 is 42."}]}}`)

	second, dsh := dshRig(t)
	run(second, dsh, "replay --strict", file, []string{"--", "no-such-server"})
	second.equal("live requests", len(second.server.Requests()), 0)
}
