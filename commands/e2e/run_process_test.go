//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
	"dshkit/core/session/sessiontest"
	"dshkit/headless/sandbox/sandboxtest"
)

// spawn starts processes that hold the lifeline and the shell's output: a plain one, and one in its own session if it can.
const spawn = `exec 3>lifeline; sleep 600 & (setsid sleep 600 &); echo up >&3; `

// A lifeline is a named pipe that ends when the last process that holds it is gone.
type lifeline struct {
	rig        *rig
	pipe, hold *os.File
}

func (r *rig) lifeline() lifeline {
	r.must(syscall.Mkfifo(r.path("lifeline"), 0o600))
	pipe, err := os.OpenFile(r.path("lifeline"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	r.must(err)
	hold, err := os.OpenFile(r.path("lifeline"), os.O_WRONLY, 0)
	r.must(err)
	r.t.Cleanup(func() { _, _ = pipe.Close(), hold.Close() })
	if err := pipe.SetReadDeadline(time.Now().Add(patience)); err != nil {
		r.t.Skipf("cannot wait on a named pipe: %v", err)
	}
	return lifeline{r, pipe, hold}
}

func (l lifeline) awaitStart() {
	l.rig.t.Helper()
	_, err := io.ReadFull(l.pipe, make([]byte, len("up\n")))
	l.rig.must(err)
}

func (l lifeline) awaitEnd() {
	l.rig.t.Helper()
	l.rig.must(l.hold.Close())
	if _, err := io.ReadAll(l.pipe); err != nil {
		l.rig.t.Fatalf("a process was left behind: %v", err)
	}
}

func TestASignalStopsTheToolsAndEndsInAResult(t *testing.T) {
	t.Parallel()
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		for _, format := range []string{"--color=never", "--jq=.answer", "--json", "--events"} {
			t.Run(sent.String()+format, func(t *testing.T) {
				t.Parallel()
				if signal.Ignored(sent) {
					t.Skip("dshkit would inherit that this signal is ignored")
				}
				r := newRig(t, llmtest.Turn{Text: "Working.", Calls: []llmtest.Call{bash("echo > begun; " + spawn + "sleep 600"), write("never", "")}}, done)
				line := r.lifeline()
				p := r.command("task", format).start()
				line.awaitStart()
				r.must(p.Process.Signal(sent))
				p.exits(128 + int(sent))
				line.awaitEnd()

				const story, want = "[status,error.code,answer,change.files.#.path]", `["interrupted","interrupted",null,["begun"]]`
				switch format {
				case "--json":
					r.equal("result", p.result().Get(story).Raw, want)
				case "--events":
					r.equal("result", p.final().Get("result."+story).Raw, want)
				default:
					r.equal("stdout", p.stdout.String(), "")
				}
				r.checkAtRest()
				r.run(0, "go on", "--resume", "last")
			})
		}
	}
}

func TestNoProcessOutlivesTheRun(t *testing.T) {
	t.Parallel()
	job := call("bash", "command", "trap '' TERM; "+spawn+"touch begun; sleep 600", "run_in_background", true)
	for _, c := range []struct {
		name, flags string
		turns       turns
		exit        int
	}{
		{"an answer", "", turns{step(bash(spawn)), done}, 0},
		{"no sandbox", "--permission-mode danger-full-access", turns{step(bash(spawn)), done}, 0},
		{"a job that ignores TERM", "", turns{step(job, bash("until [ -e begun ]; do sleep 0.01; done")), done}, 0},
		{"a failure", "", turns{step(bash(spawn)), {Status: 402}}, 4},
		{"a limit", "--max-steps 1", turns{step(bash(spawn))}, 6},
		{"a timeout", "--timeout 1s", turns{step(bash(spawn + "sleep 600"))}, 124},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.turns...)
			line := r.lifeline()
			r.run(c.exit, append(strings.Fields(c.flags), "task")...)
			if c.exit != 124 { // a busy machine may not get as far as the call
				line.awaitStart()
			}
			line.awaitEnd()
			r.checkAtRest()
		})
	}
}

func TestKillInMidCallLeavesNoProcessAndAnOutcomeThatIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(spawn+"sleep 600"), read("a")), done)
	line := r.lifeline()
	p := r.command("task").start()
	line.awaitStart()
	r.equal("resuming a running session", r.run(3, "too soon", "--resume", "last").Get("error.code").Str, "locked")
	r.must(p.Process.Kill())
	p.exits(-1)
	line.awaitEnd()

	r.must(sessiontest.Check(r.run(0, "go on", "--resume", "last").Get("sessionPath").Str))
	r.equal("results", len(r.toolResults()), 2)
	r.contains(r.toolResults()[0], "may have taken effect")
}

func TestASessionResumesAfterAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	for seed, path := range []string{"", "/anthropic"} {
		t.Run("endpoint"+path, func(t *testing.T) {
			t.Parallel()
			random, r := rand.New(rand.NewPCG(uint64(seed), 1)), newRig(t)
			r.serve(func(request llmtest.Received) llmtest.Turn {
				if request.Messages[len(request.Messages)-1].Text == "finish" {
					return done
				}
				name := fmt.Sprint(len(request.Messages), ".txt")
				return llmtest.Turn{Reasoning: "Next.", Calls: []llmtest.Call{write(name, strings.Repeat(name, 200)), bash("wc " + name), read(name)}}
			})
			flags := []string{"--events", "--base-url", r.server.URL + path}
			for round := range 8 {
				p := r.command(append(flags, "work")...)
				p.Stdout = nil
				stdout, err := p.StdoutPipe()
				r.must(err)
				p.start()
				events := bufio.NewReader(stdout)
				for range 1 + random.IntN(25) {
					if event, err := events.ReadString('\n'); err != nil || gjson.Get(event, "type").Str == "final" {
						t.Fatalf("round %d ended by itself: %s %v", round, event, err)
					}
				}
				time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond) // to fall between events too
				r.must(p.Process.Kill())
				p.exits(-1)
				if round == 0 {
					flags = append(flags, "--resume", "last")
				}
			}
			final := r.command(append(flags, "finish")...).start().exits(0).final()
			r.must(sessiontest.Check(final.Get("result.sessionPath").Str))
			r.equal("logs", len(r.logs()), 1)
		})
	}
}

func TestParallelRunsShareANewHomeAndKeepItPrivate(t *testing.T) {
	t.Parallel()
	const runs = 32
	r := newRig(t)
	r.serve(func(request llmtest.Received) llmtest.Turn {
		if last := request.Messages[len(request.Messages)-1]; last.CallID == "" {
			return step(write(last.Text, "x\n"))
		}
		return done
	})
	var started []*process
	for i := range runs {
		started = append(started, r.command(fmt.Sprint("file", i), "--json").start())
	}
	for i, p := range started {
		r.contains(p.exits(0).result().Get("change.files.#.path").Raw, fmt.Sprint("file", i))
	}
	r.equal("logs", len(r.logs()), runs)
	r.equal("paid requests", len(r.ledger()), 2*runs)
	r.checkAtRest()
	r.must(filepath.Walk(r.home, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestStdinIsReadOnlyWhenAskedForAndThenToItsEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, done, done)
	stdin, producer, err := os.Pipe()
	r.must(err)
	defer stdin.Close()
	defer producer.Close()
	reading := func(args ...string) *process {
		p := r.command(args...)
		p.Stdin = stdin
		return p.start()
	}
	r.contains(reading("task").exits(0).stderr.String(), "stdin was not read")
	reading("--timeout", "100ms").exits(124)

	p := reading("-")
	// More than a pipe holds, so this returns only once dshkit is reading.
	start := strings.Repeat("first ", 30_000)
	_, err = producer.WriteString(start)
	r.must(err)
	_, err = producer.WriteString("last")
	r.must(err)
	r.must(producer.Close())
	p.exits(0)
	r.equal("the task is whole", slices.ContainsFunc(r.lastMessages(), func(m llmtest.Message) bool { return m.Text == start+"last" }), true)
}

func TestEventsArriveAsTheyHappenAndAReaderThatLeavesStopsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(spawn+"until [ -e go ]; do sleep 0.01; done")), step(write("never", "")), done)
	line := r.lifeline()
	p := r.command("task", "--events")
	p.Stdout = nil
	stdout, err := p.StdoutPipe()
	r.must(err)
	p.start()
	for events := bufio.NewScanner(stdout); events.Scan() && gjson.Get(events.Text(), "type").Str != "tool_call"; {
		r.equal("a final event", gjson.Get(events.Text(), "type").Str == "final", false)
	}
	line.awaitStart()
	r.must(stdout.Close())
	r.write("go", "")
	p.exits(7)
	line.awaitEnd()
	r.equal("requests", len(r.server.Requests()), 1)
	r.checkAtRest()
}

func TestCronsEmptyEnvironmentIsEnough(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(`echo hi | tr a-z A-Z > "$TMPDIR/a" && cp "$TMPDIR/a" a.txt`)), done)
	r.env = []string{"DSHKIT_HOME=" + r.home}
	r.write(".env", "DEEPSEEK_API_KEY=dummy-key-0123456789\n")
	r.contains(r.run(0, "task").Get("keySource").Str, ".env")
	r.equal("the file", r.read("a.txt"), "HI\n")
}

func TestWithNoSandboxBackendNothingIsAskedUntilTheCallerOptsOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("touch a")), done)
	sandboxtest.Lack(t, sandboxtest.Landlock, sandboxtest.Mounts)
	refused := r.run(7, "task")
	r.equal("result", refused.Get("[error.code,model,sandbox]").Raw, `["no_sandbox","deepseek-flash",null]`)
	r.contains(refused.Get("error.hint").Str, "--permission-mode danger-full-access")
	r.equal("requests", len(r.server.Requests()), 0)
	r.equal("result", r.run(0, "task", "--permission-mode", "danger-full-access").Get("[sandbox,change.files.#.path]").Raw, `["none",["a"]]`)
}

func TestWithoutMountsAPlantedHookIsTakenBackAndListed(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("echo true > .git/hooks/pre-commit; touch a")), done)
	if err := exec.Command("git", "init", "-q", r.dir).Run(); err != nil {
		t.Skipf("cannot make a repository: %v", err)
	}
	sandboxtest.Lack(t, sandboxtest.Mounts)
	result := r.run(0, "task")
	r.contains(result.Get("denied.0.reason").Str, "pre-commit")
	r.equal("change", result.Get("change.files.#.path").Raw, `["a"]`)
	_, err := os.Lstat(r.path(".git/hooks/pre-commit"))
	r.equal("the hook is gone", os.IsNotExist(err), true)
}

func TestOnATerminalProgressIsLiveAndTheModelCannotDrawOnIt(t *testing.T) {
	t.Parallel()
	const retitle = "\x1b]0;title\a"
	r := newRig(t, step(bash("until [ -e go ]; do sleep 0.01; done; exit 3 # "+retitle)), llmtest.Turn{Text: "Done." + retitle})
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer screen.Close()
	r.must(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 120}))
	onTerminal := func(args ...string) *process {
		p := r.command(args...)
		p.Stdin, p.Stdout, p.Stderr = terminal, terminal, terminal
		return p.start()
	}
	onTerminal().exits(2) // with no task it does not wait for one to be typed
	p := onTerminal("task")
	r.must(terminal.Close())

	var shown strings.Builder
	for !strings.Contains(shown.String(), "running…") {
		_, err := io.CopyN(&shown, screen, 1)
		r.must(err)
	}
	r.write("go", "")
	_, _ = io.Copy(&shown, screen) // ends in an error when the terminal closes
	p.exits(0)
	for _, want := range []string{"bash: until", "\r\x1b[K", "[exit code: 3]", "completed:", `Done.\x1b]0;title`} {
		r.contains(shown.String(), want)
	}
	r.equal("a raw control sequence", strings.Contains(shown.String(), "\x1b]"), false)
}
