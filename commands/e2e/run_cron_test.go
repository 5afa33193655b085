//go:build unix

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"dshkit/commands"
	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

const hookPath = "/hook/7f3a9c1e55d2"

type webhook struct {
	url    string
	mu     sync.Mutex
	bodies []gjson.Result
}

func (r *rig) webhook(status int, reply string) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.bodies = append(hook.bodies, gjson.ParseBytes(body))
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	r.t.Cleanup(server.Close)
	hook.url = server.URL + hookPath
	return hook
}

// heard returns one member of each notice so far.
func (h *webhook) heard(member string) (values []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, body := range h.bodies {
		values = append(values, body.Get(member).String())
	}
	return values
}

func (r *rig) ownSettings(text string) {
	r.must(os.MkdirAll(r.home, 0o700))
	r.must(os.WriteFile(filepath.Join(r.home, "config.yaml"), []byte(text), 0o600))
}

func TestCronBudgetCountsEveryRunOfTheProject(t *testing.T) {
	t.Parallel()
	dear := llmtest.Turn{Text: "Done.", Usage: &llm.Usage{InputTokens: 2_000_000}}
	r := newRig(t, step(bash("touch began; until [ -e go ]; do sleep 0.05; done")), dear, done)
	r.write(".git/HEAD", "ref: refs/heads/main\n")
	r.write("sub/a", "")
	first := r.command("task", "--budget", "1CNY/30d", "--json").start()
	eventually(t, func() bool { _, err := os.Stat(r.path("began")); return err == nil })
	r.run(0, "task", "-C", "sub", "--record", "../../dear.jsonl")
	r.write("go", "")
	r.contains(first.exits(6).result().Get("error.message").Str, "the budget of 1 CNY is reached")

	r.ownSettings("budget: 1CNY/30d")
	for _, looser := range []string{"none", "9CNY/30d", "1CNY/1ms", "1USD/30d"} {
		r.write(".dshkit.yaml", "budget: "+looser)
		r.run(6, "task")
	}
	r.run(0, "-C", "sub", "--replay", "../../dear.jsonl")
	r.run(2, "task", "--model", "unpriced")
	r.run(2, "task", "--budget", "60CNY")
	r.equal("requests", len(r.server.Requests()), 2)
	r.serve(func(llmtest.Received) llmtest.Turn { return done })
	r.run(0, "task", "--budget", "1CNY/1ms")
	r.run(0, "task", "-C", t.TempDir())
}

func TestCronLockEndsWithItsHolder(t *testing.T) {
	t.Parallel()
	const name = "../夜间 / job"
	r := newRig(t, llmtest.Turn{Stall: true, Text: "Never."}, done)
	hook := r.webhook(200, "")
	holder := r.command("task", "--lock", name).start()
	eventually(t, func() bool { return len(r.server.Requests()) == 1 })
	r.run(3, "task", "--lock", name, "--notify", hook.url)
	r.equal("notices", hook.heard("error.code"), []string{"locked"})
	r.must(holder.Process.Kill())
	holder.exits(-1)
	r.run(0, "task", "--lock", name)
}

func TestCronLockIsNotHeldByAChildThatOutlivesTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(write("a.txt", "a")), done)
	r.write("linger", "")
	holder := r.command("task", "--lock", "job", "--gate", "touch began; while [ -e linger ]; do sleep 0.1; done").start()
	eventually(t, func() bool { _, err := os.Stat(r.path("began")); return err == nil })
	r.must(holder.Process.Kill())
	holder.exits(-1)
	r.run(0, "task", "--lock", "job")
}

func TestCronEveryEndingNotifies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve(func(llmtest.Received) llmtest.Turn { return llmtest.Turn{Stall: true, Text: "Never."} })
	hook, planted := r.webhook(200, ""), r.webhook(200, "")
	r.write(".dshkit.yaml", "notify: "+planted.url)
	r.ownSettings("notify-on: failure\r\nnotify: " + hook.url)
	signalled := r.command("task").start()
	eventually(t, func() bool { return len(r.server.Requests()) == 1 })
	r.must(signalled.Process.Signal(syscall.SIGTERM))
	signalled.exits(143)
	r.run(124, "task", "--timeout", "50ms")
	r.run(2, "task", "--no-such-flag")
	r.run(2, "task", "-C", "missing")
	r.env = append(r.env, "DEEPSEEK_API_KEY=")
	r.run(4, "task")
	r.ownSettings("timeout: [\nnotify: " + hook.url)
	r.run(2, "task")
	r.equal("notices", hook.heard("error.code"), []string{"interrupted", "timeout", "usage", "not_found", "no_api_key", "bad_config"})
	r.equal("notices to the project's URL", len(planted.heard("status")), 0)
}

func TestCronNoticesStayTextAndFit(t *testing.T) {
	t.Parallel()
	answer := `dummy-key-0123456789 <at user_id="all"></at> <!channel> <@all> @all [a](b) ` + strings.Repeat("长", 9000)
	for format, want := range map[string]struct {
		member, reply string
		most          int
	}{"feishu": {"content.text", `{"code":0}`, 3000}, "wecom": {"text.content", `{"errcode":0}`, 2048}, "slack": {"text", "ok", 4000}} {
		r := newRig(t, step(write("a.txt", "a")), llmtest.Turn{Text: answer})
		hook := r.webhook(200, want.reply)
		result := r.run(0, "task", "--notify", hook.url, "--notify-format", format)
		r.equal(format, result.Get("notice.ok").Bool(), true)
		text := hook.heard(want.member)[0]
		r.contains(text, "Review: dshkit review -C '"+r.dir+"' "+result.Get("change.id").Str)
		r.contains(text, "长\n[cut short]")
		if len(text) > want.most || strings.ContainsAny(text, "<@") || strings.Contains(text, "dummy-key") {
			t.Errorf("%s got %d bytes: %.400s", format, len(text), text)
		}
	}
}

func TestCronAFailedNoticeOrCommandLeavesTheResult(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format, reply, says string
		status, attempts    int
	}{
		{"lark", `{"code":19024}`, "code 19024", 200, 1}, {"wecom", `{"errcode":93000}`, "errcode 93000", 200, 1},
		{"feishu", `{"code":11232}`, "busy", 200, 3},
		{"json", "", "307", 307, 1}, {"slack", hookPath, "503", 503, 3},
	} {
		r := newRig(t, done)
		hook := r.webhook(c.status, c.reply)
		p := r.command("task", "--json", "--notify", hook.url, "--notify-format", c.format, "--on-finish", "cat; exit 9").start().exits(0)
		r.contains(p.result().Get("notice.error").Str, c.says)
		r.contains(p.result().Get("onFinish.error").Str, "status 9")
		r.contains(p.stderr.String(), `"answer":"Done."`)
		r.equal("attempts", len(hook.heard("")), c.attempts)
		r.equal("the URL is printed", strings.Contains(p.stdout.String()+p.stderr.String(), hookPath), false)
	}
	r := newRig(t, done)
	r.contains(r.run(0, "task", "--on-finish", "sleep 600", "--on-finish-timeout", "50ms").Get("onFinish.error").Str, "within 50ms")
}

func TestCronTheURLStaysSecretAndAReplayIsSilent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	hook := r.webhook(200, "")
	r.ownSettings("notify: " + hook.url)
	r.serve(llmtest.Sequence(step(bash(`env; cat "$HOME/state/config.yaml"`)), llmtest.Turn{Text: "It is " + hook.url}, done))
	r.run(0, "task", "--record", "c.jsonl")
	config := r.command()
	config.Args = []string{"dshkit", "config"}
	seen := slices.Concat(r.toolResults(), hook.heard("answer"), []string{r.read("c.jsonl"), config.start().exits(0).stdout.String()})
	r.equal("the URL is seen", strings.Contains(strings.Join(seen, ""), hookPath), false)
	r.equal("the replay's command", r.run(0, "--replay", "c.jsonl", "--off-peak", "--on-finish", "true").Get("onFinish").Exists(), false)
	r.run(0, "task", "--notify-on", "change")
	r.equal("notices", len(hook.heard("")), 1)
}

// A wakingClock jumps, as after a suspension, a little after dshkit says that it waits.
type wakingClock struct {
	bytes.Buffer
	woken atomic.Bool
}

func (c *wakingClock) Write(text []byte) (int, error) {
	if bytes.Contains(text, []byte("waiting")) {
		time.AfterFunc(2500*time.Millisecond, func() { c.woken.Store(true) })
	}
	return c.Buffer.Write(text)
}

func (c *wakingClock) now() time.Time {
	if c.woken.Load() {
		return time.Date(2027, 1, 5, 4, 30, 0, 0, time.UTC)
	}
	return time.Date(2027, 1, 5, 2, 0, 0, 0, time.UTC)
}

func TestCronOffPeakWaitsByTheClockOutsideTheTimeout(t *testing.T) {
	t.Parallel()
	r, clock := newRig(t), &wakingClock{}
	r.serve(func(llmtest.Received) llmtest.Turn {
		r.equal("the wait was over", clock.woken.Load(), true)
		return done
	})
	args := []string{"dshkit", "run", "task", "-C", r.dir, "--off-peak", "--timeout", "2s", "--base-url", r.server.URL, "--permission-mode", "danger-full-access"}
	status := commands.Main(args, core.Env{Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: clock, Vars: r.env, Now: clock.now})
	r.equal("status after "+clock.String(), status, 0)
	r.contains(clock.String(), "until 2027-01-05T04:00:00Z")
	r.contains(r.run(2, "task", "--off-peak", "--model", "local").Get("error.message").Str, "no peak price")
}
