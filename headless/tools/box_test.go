package tools

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/headless/sandbox"
)

type files map[string]string

// bench is a workspace with a Box in it.
type bench struct {
	*Box
	t         testing.TB
	dir, home string
}

func TestMain(m *testing.M) {
	if status, handled := sandbox.Reenter(os.Args); handled {
		os.Exit(status)
	}
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func newBench(t testing.TB, content files) bench {
	t.Helper()
	return newBenchIn(t, "", core.WorkspaceWrite, content)
}

// newBenchIn works in dir or, if that is empty, in a new folder beside the home.
func newBenchIn(t testing.TB, dir string, mode core.Permission, content files) bench {
	t.Helper()
	if _, err := sandbox.Detect(mode); err != nil {
		t.Skip(err)
	}
	root := t.TempDir()
	if dir == "" {
		dir = filepath.Join(root, "work space")
	}
	b := bench{t: t, dir: dir, home: filepath.Join(root, "state")}
	b.must(errors.Join(os.MkdirAll(b.dir, 0o755), os.Mkdir(b.home, core.PrivateDir)))
	for name, text := range content {
		b.put(name, text)
	}
	vars := core.Vars{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "user")}
	changes := change.NewStore(b.home).Track(dir, change.TrackOptions{Vars: vars, Now: time.Now})
	b.Box = New(Config{Dir: dir, Vars: vars, Changes: changes, Permission: mode, Home: b.home, Sandbox: sandbox.New(sandbox.Policy{
		Mode: mode, Workspace: dir, Temp: filepath.Join(root, "temp"), Cache: filepath.Join(root, "cache"), Home: b.home, Vars: vars,
	})})
	t.Cleanup(func() {
		_, err := b.Close()
		b.must(errors.Join(err, changes.Close()))
	})
	return b
}

// with is the arguments of a call.
type with map[string]any

func (b bench) put(name, content string) {
	b.t.Helper()
	path := filepath.Join(b.dir, name)
	b.must(os.MkdirAll(filepath.Dir(path), 0o755))
	b.must(os.WriteFile(path, []byte(content), 0o644))
}

func (b bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b bench) get(name string) string {
	b.t.Helper()
	data, err := os.ReadFile(filepath.Join(b.dir, name))
	b.must(err)
	return string(data)
}

func (b bench) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(b.dir, name))
	return err == nil
}

func (b bench) gitInit() {
	b.t.Helper()
	git := exec.Command("git", "init", "-q", b.dir)
	git.Env = b.cfg.Vars
	b.must(git.Run())
}

func (b bench) raw(name, arguments string) agent.Output {
	b.t.Helper()
	out, err := b.Call(b.t.Context(), llm.ToolCall{Name: name, Arguments: arguments})
	b.must(err)
	return out
}

func (b bench) call(name string, args with) agent.Output {
	b.t.Helper()
	arguments, err := json.Marshal(args)
	b.must(err)
	return b.raw(name, string(arguments))
}

// ok makes a call that must succeed.
func (b bench) ok(name string, args with) agent.Output {
	b.t.Helper()
	out := b.call(name, args)
	if out.IsError {
		b.t.Fatalf("%s %v: %s", name, args, out.Text)
	}
	return out
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func failsWith(t testing.TB, out agent.Output, code, part string) {
	t.Helper()
	if !out.IsError || out.Code != code || !strings.Contains(out.Text, part) {
		t.Errorf("got %s %q, want %s with %q", out.Code, out.Text, code, part)
	}
}

func TestSpecsAreSmallValidAndTheSameEverywhere(t *testing.T) {
	specs, _ := newBench(t, nil).Specs(t.Context())
	var names []string
	type function struct {
		Type     string       `json:"type"`
		Function llm.ToolSpec `json:"function"`
	}
	var wire []function
	for _, spec := range specs {
		names, wire = append(names, spec.Name), append(wire, function{"function", spec})
	}
	same(t, strings.Join(names, " "), "read write edit glob grep bash job_output job_list job_kill todo_write")
	encoded, err := json.Marshal(wire)
	if t.Logf("%d bytes", len(encoded)); err != nil || len(encoded) > 4600 || strings.Contains(string(encoded), "sandbox_permissions") {
		t.Errorf("%d bytes, %v: %s", len(encoded), err, encoded)
	}
	readOnly, _ := newBenchIn(t, t.TempDir(), core.ReadOnly, nil).Specs(t.Context())
	same(t, readOnly, specs)
}

func TestArgumentsThatCannotWork(t *testing.T) {
	b := newBench(t, files{"a": "1\n"})
	for _, c := range []struct{ tool, arguments, code, part string }{
		{"cat", `{}`, unknownTool, "read, write, edit, glob"},
		{"read", `{"file_path": "a" "limit": 1}`, invalidArgs, "at byte 18, after `{\"file_path\": \"a\" `"},
		{"read", `{"file_path": "a`, invalidArgs, "unexpected EOF"},
		{"read", `{"file_path": "a"}}`, invalidArgs, "at byte 18"},
		{"grep", `{"pattern": "\d"}`, invalidArgs, "escape"},
		{"read", `["a"]`, invalidArgs, "must be a JSON object"},
		{"read", ``, invalidArgs, `missing required argument "file_path"`},
		{"edit", `{"file_path": "a", "new_string": null}`, invalidArgs, `"old_string", "new_string"`},
		{"write", `{"file_path": "b", "content": {"a": 1}}`, invalidArgs, `"content" must be a string`},
		{"read", `{"file_path": "a", "limit": "all"}`, invalidArgs, `"limit" must be a positive number`},
		{"read", `{"file_path": "a", "offset": -5}`, invalidArgs, `"offset" must be a positive number`},
		{"bash", `{"command": "true", "run_in_background": "maybe"}`, invalidArgs, "true or false"},
		{"bash", `{"command": " "}`, invalidArgs, "empty"},
		{"bash", `{"command": "true", "workdir": "a"}`, notFound, `cannot work in "a"`},
		{"todo_write", `{"todos": 3}`, invalidArgs, "an array"},
		{"todo_write", `{"todos": [{"content": " ", "status": "pending"}]}`, invalidArgs, "todo 1 has no content"},
		{"todo_write", `{"todos": [{"content": "a", "status": "done"}]}`, invalidArgs, "in_progress"},
		{"todo_write", `{"todos": [{"content": "a", "status": "pending"}, {"content": "a", "status": "pending"}]}`, invalidArgs, "repeats"},
		{"job_output", `{"job_id": "bash-9"}`, uncoded, "unknown job"},
	} {
		failsWith(t, b.raw(c.tool, c.arguments), c.code, c.part)
	}
}

func TestArgumentsAsModelsWriteThem(t *testing.T) {
	b := newBench(t, files{"a": "x\nx\nx\n"})
	for _, c := range []struct{ tool, arguments, part string }{
		{"read", `{"file_path": "a", "offset": "2", "limit": 1.0, "why": {"x": []}}`, "2: x\n\n(Showing lines 2-2 of 3"},
		{"read", `{"file_path": "a", "offset": null, "limit": 1e30}`, "total 3 lines"},
		{"read", `{"file_path": "a", "offset": 0, "limit": ""}`, "1: x"},
		{"edit", `{"file_path": "a", "old_string": "x", "new_string": "", "replace_all": "True"}`, "replaced: 3"},
		{"bash", `{"command": "echo hi", "timeoutMs": "5000.0", "run_in_background": "false", "workdir": null}`, "hi\n"},
		{"bash", `{"command": "echo hi", "sandbox_permissions": "workspace-write"}`, "hi\n"},
		{"job_list", ``, "no background jobs"},
		{"todo_write", `{"todos": "[{\"content\": \"a\", \"status\": \"completed\", \"id\": 1}]"}`, "0 pending, 0 in progress, 1 completed."},
		{"todo_write", `{"todos": []}`, "0 completed"},
	} {
		if out := b.raw(c.tool, c.arguments); out.IsError || !strings.Contains(out.Text, c.part) {
			t.Errorf("%s %s: %s", c.tool, c.arguments, out.Text)
		}
	}
}

func TestWiderRightsAreRefusedAtOnce(t *testing.T) {
	b := newBench(t, nil)
	for tool, args := range map[string]with{"bash": {"command": "touch a"}, "write": {"file_path": "a", "content": ""}} {
		args["sandbox_permissions"] = "danger-full-access"
		out := b.call(tool, args)
		failsWith(t, out, sandboxDenied, "[sandbox: file access denied under workspace-write mode]")
		same(t, out.Denied, []string{"asked for danger-full-access in a workspace-write run"})
		same(t, b.exists("a"), false)
	}
}

func TestReadOnlyRunsReportTheAttempt(t *testing.T) {
	b := newBenchIn(t, t.TempDir(), core.ReadOnly, files{"a": "1"})
	b.ok("read", with{"file_path": "a"})
	for tool, args := range map[string]with{
		"write": {"file_path": "a", "content": "2"},
		"edit":  {"file_path": "a", "old_string": "1", "new_string": "2"},
		"bash":  {"command": "echo 2 > a"},
	} {
		out := b.call(tool, args)
		if len(out.Denied) != 1 || !strings.Contains(out.Text, "[sandbox: file access denied under read-only mode]") || strings.Contains(out.Text, b.dir) {
			t.Errorf("%s: %q, denied %q", tool, out.Text, out.Denied)
		}
	}
	same(t, b.get("a"), "1")
}

func TestEffectsOfEachCall(t *testing.T) {
	b := newBench(t, files{"a": "1\n"})
	effect := func(tool string, args with) (paths []string) {
		for _, edit := range b.ok(tool, args).Effect {
			paths = append(paths, edit.Path)
		}
		return paths
	}
	same(t, effect("write", with{"file_path": "quiet", "content": "1"}), nil)
	b = newBench(t, files{"a": "1\n"})
	b.cfg.Effects = true
	same(t, effect("read", with{"file_path": "a"}), nil)
	same(t, effect("edit", with{"file_path": "a", "old_string": "1", "new_string": "2"}), []string{"a"})
	same(t, effect("write", with{"file_path": "d/b", "content": "1"}), []string{"d/b"})
	same(t, effect("bash", with{"command": "echo 1 > c; rm a"}), []string{"a", "c"})
	same(t, effect("bash", with{"command": "true"}), nil)
}

func TestPrivateMarksIgnoredAndOutsideContent(t *testing.T) {
	b := newBench(t, files{".gitignore": ".env\n", ".env": "K=1\n", "a": "K=2\n", "../outside": "K=3\n"})
	b.gitInit()
	b.must(os.Symlink(".env", filepath.Join(b.dir, "link")))
	same(t, b.ok("read", with{"file_path": ".env"}).Private, false)
	b.cfg.Effects = true
	for path, want := range map[string]bool{"a": false, ".env": true, "link": true, "../outside": true, ".git/config": true} {
		same(t, b.ok("read", with{"file_path": path}).Private, want)
		same(t, b.ok("grep", with{"pattern": "=", "path": path}).Private, want)
	}
	same(t, b.ok("grep", with{"pattern": "K"}).Private, false)
	same(t, b.call("edit", with{"file_path": ".env", "old_string": "K =", "new_string": "x"}).Private, true)
	b.ok("bash", with{"command": "echo a >> .gitignore"})
	same(t, b.ok("read", with{"file_path": "a"}).Private, true)

	same(t, b.ok("read", with{"file_path": spillPath(t, b.ok("bash", with{"command": "seq 30000"}))}).Private, false)
	b.put(".env", strings.Repeat("K=1\n", 300))
	same(t, b.ok("read", with{"file_path": spillPath(t, b.ok("grep", with{"pattern": "K", "path": ".env"}))}).Private, true)
}

func spillPath(t *testing.T, out agent.Output) string {
	t.Helper()
	_, rest, found := strings.Cut(out.Text, "[output truncated; full output: ")
	if !found {
		t.Fatalf("nothing was saved: %s", lastBytes(out.Text, 200))
	}
	path, _, _ := strings.Cut(rest, "]")
	return path
}

func TestNothingIsWrittenIfItCannotBeTracked(t *testing.T) {
	for tool, arguments := range map[string]string{"write": `{"file_path": "a", "content": "2"}`, "bash": `{"command": "echo 2 > a"}`} {
		b := newBench(t, files{"a": "1"})
		b.must(os.RemoveAll(b.home))
		b.must(os.WriteFile(b.home, nil, 0o600))
		b.Witness("a")
		if _, err := b.Call(t.Context(), llm.ToolCall{Name: tool, Arguments: arguments}); err == nil {
			t.Errorf("%s succeeded", tool)
		}
		same(t, b.get("a"), "1")
	}
}

func TestAnEndedContextGivesItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("out of time")
	cancel(cause)
	if _, err := newBench(t, nil).Call(ctx, llm.ToolCall{Name: "job_list"}); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
