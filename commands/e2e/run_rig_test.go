//go:build unix

package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
	"dshkit/core/session/sessiontest"
)

// patience bounds a wait that only a fault makes long.
const patience = 2 * time.Minute

// A rig is a workspace, a home and a scripted model for real dshkit processes.
type rig struct {
	t               *testing.T
	dir, home, temp string
	server          *llmtest.Server
	env             []string
}

func newRig(t *testing.T, turns ...llmtest.Turn) *rig {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	r := &rig{t: t, dir: filepath.Join(root, "my 项目"), home: filepath.Join(root, "state"), temp: filepath.Join(root, "tmp")}
	r.must(err)
	r.must(os.Mkdir(r.dir, 0o755))
	r.must(os.Mkdir(r.temp, 0o700))
	r.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "TMPDIR=" + r.temp, "DSHKIT_HOME=" + r.home, "DEEPSEEK_API_KEY=dummy-key-0123456789",
	}
	r.serve(llmtest.Sequence(turns...))
	return r
}

// serve replaces the model. The test fails if it is ever sent a history that DeepSeek refuses.
func (r *rig) serve(script llmtest.Script) {
	server := llmtest.Start(script)
	r.server = server
	r.t.Cleanup(func() {
		server.Close()
		for i, request := range server.Requests() {
			if request.Fault != "" {
				r.t.Errorf("request %d was refused: %s", i+1, request.Fault)
			}
		}
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) contains(text, want string) {
	r.t.Helper()
	if !strings.Contains(text, want) {
		r.t.Errorf("%q is missing from:\n%.2000s", want, text)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(content), 0o644))
}

func (r *rig) read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.path(name))
	r.must(err)
	return string(data)
}

// lastMessages returns the conversation as the model last saw it.
func (r *rig) lastMessages() []llmtest.Message {
	r.t.Helper()
	requests := r.server.Requests()
	if len(requests) == 0 {
		r.t.Fatal("the model had no request")
	}
	return requests[len(requests)-1].Messages
}

// toolResults returns the results in that conversation.
func (r *rig) toolResults() (results []string) {
	r.t.Helper()
	for _, message := range r.lastMessages() {
		if message.CallID != "" {
			results = append(results, message.Text)
		}
	}
	return results
}

// checkAtRest holds every log to dsh's format, and looks for a temporary folder left behind.
func (r *rig) checkAtRest() {
	r.t.Helper()
	for _, log := range r.logs() {
		if err := sessiontest.Check(log); err != nil {
			r.t.Errorf("%s: %v", log, err)
		}
	}
	if left, _ := os.ReadDir(r.temp); len(left) > 0 {
		r.t.Errorf("left in the temporary folder: %v", left)
	}
}

func (r *rig) logs() []string {
	logs, _ := filepath.Glob(filepath.Join(r.home, "sessions", "*", "*", "*.zstd"))
	return logs
}

// A process is one `dshkit run`.
type process struct {
	*exec.Cmd
	rig            *rig
	stdout, stderr bytes.Buffer
}

func (r *rig) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	r.t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, "dshkit", append([]string{"run"}, args...)...), rig: r}
	p.Dir, p.Env = r.dir, slices.Concat(r.env, []string{"DEEPSEEK_BASE_URL=" + r.server.URL})
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.rig.t.Helper()
	p.rig.must(p.Start())
	return p
}

// exits waits for the process, which must end with status.
func (p *process) exits(status int) *process {
	p.rig.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != status {
		p.rig.t.Fatalf("%q: %v, want exit status %d\nstdout: %.3000s\nstderr: %.3000s", p.Args, err, status, &p.stdout, &p.stderr)
	}
	return p
}

// result returns the one JSON object on stdout.
func (p *process) result() gjson.Result {
	p.rig.t.Helper()
	if !gjson.Valid(p.stdout.String()) {
		p.rig.t.Fatalf("stdout is not one JSON value: %.3000s", &p.stdout)
	}
	return gjson.Parse(p.stdout.String())
}

// final returns the event that must close a stream of events, and be its only one of that type.
func (p *process) final() gjson.Result {
	p.rig.t.Helper()
	lines := slices.Collect(strings.Lines(p.stdout.String()))
	if len(lines) == 0 {
		p.rig.t.Fatal("there are no events")
	}
	for i, line := range lines {
		if !gjson.Valid(line) || (gjson.Get(line, "type").Str == "final") != (i == len(lines)-1) {
			p.rig.t.Fatalf("event %d of %d is %.1000s", i+1, len(lines), line)
		}
	}
	return gjson.Parse(lines[len(lines)-1])
}

// run expects status, and returns the result.
func (r *rig) run(status int, args ...string) gjson.Result {
	r.t.Helper()
	return r.command(append(args, "--json")...).start().exits(status).result()
}

var done = llmtest.Turn{Text: "Done."}

// call takes the arguments as names and values in turn.
func call(tool string, pairs ...any) llmtest.Call {
	arguments := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	encoded, _ := json.Marshal(arguments, json.Deterministic(true))
	return llmtest.Call{Name: tool, Arguments: string(encoded)}
}

func step(calls ...llmtest.Call) llmtest.Turn { return llmtest.Turn{Calls: calls} }

func bash(command string) llmtest.Call { return call("bash", "command", command) }

func read(path string) llmtest.Call { return call("read", "file_path", path) }

func write(path, content string) llmtest.Call {
	return call("write", "file_path", path, "content", content)
}

func edit(path, old, replacement string) llmtest.Call {
	return call("edit", "file_path", path, "old_string", old, "new_string", replacement)
}
