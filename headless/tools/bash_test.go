package tools

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"dshkit/core"
	"dshkit/core/llm"
)

func TestBashMarkers(t *testing.T) {
	b := newBench(t, files{"my dir/a": ""})
	for _, c := range []struct {
		args with
		want string
	}{
		{with{"command": "echo hi"}, "hi\n"},
		{with{"command": "true"}, "(no output)"},
		{with{"command": "exit 3"}, "(no output)\n[exit code: 3]"},
		{with{"command": "printf out; echo err >&2; false"}, "out\n[stderr]\nerr\n[exit code: 1]"},
		{with{"command": "echo err >&2"}, "[stderr]\nerr\n"},
		{with{"command": "kill -KILL $$"}, "(no output)\n[killed by signal: SIGKILL]"},
		{with{"command": "sleep 60", "timeoutMs": 50}, "(no output)\n[timed out after 50ms]"},
		{with{"command": "ls", "workdir": "my dir"}, "a\n"},
		{with{"command": "cat"}, "(no output)"},
		{with{"command": `printf 'a\377b'`}, "a\uFFFDb"},
		{with{"command": `printf a; head -c 300000 /dev/zero | tr '\0' '\377'`}, "a\uFFFD"},
		{with{"command": "no-such-program 2> /dev/null"}, "(no output)\n[exit code: 127]"},
	} {
		out := b.ok("bash", c.args)
		same(t, out.Text, c.want)
		same(t, out.Background, false)
	}
}

func TestBashFallsBackToSh(t *testing.T) {
	b := newBench(t, nil)
	sh, err := exec.LookPath("sh")
	b.must(err)
	b.must(os.Symlink(sh, filepath.Join(b.dir, "sh")))
	b.cfg.Vars = b.cfg.Vars.With("PATH=" + b.dir)
	same(t, b.ok("bash", with{"command": "echo $0"}).Text, "sh\n")
}

func TestBashReportsADeniedWrite(t *testing.T) {
	b := newBench(t, nil)
	out := b.ok("bash", with{"command": "echo x > ../outside"})
	if len(out.Denied) != 1 || !strings.HasSuffix(out.Text, "[sandbox: file access denied under workspace-write mode]\n[exit code: 1]") {
		t.Errorf("%q, denied %q", out.Text, out.Denied)
	}
	same(t, b.exists("../outside"), false)
}

func TestBashCannotPlantAHook(t *testing.T) {
	b := newBench(t, nil)
	b.gitInit()
	out := b.ok("bash", with{"command": "echo x > .git/hooks/pre-commit"})
	if len(out.Denied) == 0 || !strings.Contains(out.Text, b.denialMarker()) || b.exists(".git/hooks/pre-commit") {
		t.Errorf("%q, denied %q", out.Text, out.Denied)
	}
}

func TestLongOutputKeepsBothEndsAndIsSaved(t *testing.T) {
	b := newBench(t, nil)
	for _, c := range []struct {
		command, start, end string
		saved               int64
	}{
		{"seq 20000", "1\n2\n", "\n20000\n[output", 108894},
		{"seq 500000", "1\n2\n", "\n500000\n[output", 3388895},
		{"seq 20000 >&2; echo short", "short\n[stderr]\n1\n", "\n20000\n[output", 108894},
		{"seq 20000; seq 20000 >&2", "1\n", "\n20000\n[output", 108894},
		{`printf '中%.0s' $(seq 200000)`, "中中", "中\n[output", 600000},
		{"head -c 100000000 /dev/zero | tr '\\0' x; echo end", "xx", "xend\n[output", maxSpill},
	} {
		out := b.ok("bash", with{"command": c.command})
		if text := out.Text; len(text) > maxResult+1000 || len(text) < maxResult-3000 || !strings.HasPrefix(text, c.start) ||
			!strings.Contains(text, c.end) || !strings.Contains(text, " omitted ...]\n") || strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("%s: %d bytes: %q ... %q", c.command, len(text), firstBytes(text, 50), lastBytes(text, 200))
		}
		info, err := os.Stat(spillPath(t, out))
		b.must(err)
		same(t, info.Size(), c.saved)
		same(t, strings.Contains(out.Text, "only the first 32 MiB"), c.saved == maxSpill)
	}
	if text := b.ok("bash", with{"command": "yes", "timeoutMs": 200}).Text; len(text) > maxResult+1000 || !strings.HasSuffix(text, "[timed out after 200ms]") {
		t.Errorf("endless output gave %d bytes", len(text))
	}
}

func TestTheCutDoesNotDependOnWhereTheWorkspaceIs(t *testing.T) {
	var texts []string
	for _, name := range []string{"a", strings.Repeat("long", 20)} {
		b := newBenchIn(t, filepath.Join(t.TempDir(), name), core.WorkspaceWrite, files{"a": ""})
		out := b.ok("bash", with{"command": `for i in $(seq 9000); do echo "at $PWD/a:$i in $TMPDIR"; done`})
		texts = append(texts, strings.NewReplacer(b.dir, "DIR", filepath.Dir(spillPath(t, out)), "TEMP").Replace(out.Text))
	}
	same(t, texts[0], texts[1])
}

func TestSavedOutputDoesNotFollowALink(t *testing.T) {
	b := newBench(t, files{"a": "mine"})
	b.ok("bash", with{"command": `ln -s "$PWD/a" "$TMPDIR/bash-1.stdout"; seq 20000`})
	same(t, b.get("a"), "mine")
}

func TestJobs(t *testing.T) {
	b := newBench(t, nil)
	first, second := with{"job_id": "bash-1"}, with{"job_id": "bash-2"}
	out := b.ok("bash", with{"command": "echo one; : > ready; until [ -e go ]; do sleep 0.01; done\necho two; exit 4", "run_in_background": true})
	same(t, out.Text, "started background job bash-1")
	same(t, out.Background, true)
	b.ok("bash", with{"command": "until [ -e ready ]; do sleep 0.01; done"})
	same(t, b.ok("job_output", with{"job_id": "bash-1", "wait": true, "timeout_ms": 100}).Text, "one\n[status: running]")
	same(t, b.ok("job_output", first).Text, "(no new output)\n[status: running]")
	b.put("go", "")
	out = b.ok("job_output", with{"job_id": "bash-1", "wait": true})
	same(t, out.Text, "two\n[status: completed, exit code: 4]")
	same(t, out.Background, false)

	b.ok("bash", with{"command": "sleep 60", "run_in_background": true})
	out = b.ok("job_kill", second)
	same(t, out.Text, "requested cancellation of job bash-2")
	same(t, out.Background, false)
	same(t, b.ok("job_kill", second).Text, "job bash-2 had already ended [status: killed]")
	same(t, b.ok("job_list", nil).Text,
		"bash-1 [status: completed, exit code: 4] echo one; : > ready; until [ -e go ]; do sleep 0.01; done\nbash-2 [status: killed] sleep 60")
}

func TestJobsAreLimitedAndEndWithTheBox(t *testing.T) {
	b := newBench(t, nil)
	start := with{"command": "sleep 60", "run_in_background": true}
	for range maxJobs {
		b.ok("bash", start)
	}
	failsWith(t, b.call("bash", start), uncoded, "limit")
	_, err := b.Close()
	b.must(err)
	same(t, b.stillRunning(), false)
}

func TestAProcessLeftBehindDoesNotHoldTheCall(t *testing.T) {
	b := newBench(t, nil)
	out := b.ok("bash", with{"command": "sleep 60 & echo started"})
	same(t, out.Text, "started\n")
	same(t, out.Background, true)
	same(t, b.ok("job_list", nil).Background, true)
}

func TestTheCommandStopsWithTheContext(t *testing.T) {
	b := newBench(t, nil)
	cause := errors.New("out of time")
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		for !b.exists("ready") && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel(cause)
	}()
	if _, err := b.Call(ctx, llm.ToolCall{Name: "bash", Arguments: `{"command": ": > ready; sleep 60"}`}); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	same(t, b.stillRunning(), false)
}
