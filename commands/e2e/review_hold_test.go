//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"dshkit/core/llm/llmtest"
)

// reviewing is `dshkit review ARGS --json`.
func (r *rig) reviewing(args ...string) *process { return r.reviewProcess(append(args, "--json")...) }

func (r *rig) heldIDs() (ids []string) {
	r.t.Helper()
	for _, id := range r.reviewing("list", "--held").start().exits(0).result().Get("changes.#.id").Array() {
		ids = append(ids, id.Str)
	}
	return ids
}

func (r *rig) shell(script string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = r.dir, append([]string{"GIT_CONFIG_NOSYSTEM=1"}, r.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) checkNoCopy() {
	r.t.Helper()
	if left, _ := os.ReadDir(filepath.Join(r.home, "copies")); len(left) > 0 {
		r.t.Errorf("a private copy is left: %v", left)
	}
}

// awaitInCopy waits until the agent has made a file.
func (r *rig) awaitInCopy(name string) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if found, _ := filepath.Glob(filepath.Join(r.home, "copies", "*", "copy", "*", name)); len(found) > 0 {
			return
		}
	}
	r.t.Fatalf("%s never came", name)
}

// typing starts the process on a terminal at which keys have been typed. shown waits for the terminal to close.
func (p *process) typing(keys string) (shown func() string) {
	p.rig.t.Helper()
	terminal, line, err := pty.Open()
	p.rig.must(err)
	p.Stdin, p.Stderr = line, line
	p.start()
	p.rig.must(line.Close())
	_, err = terminal.WriteString(keys)
	p.rig.must(err)
	screen := make(chan string, 1)
	go func() {
		var all strings.Builder
		_, _ = terminal.WriteTo(&all) // ends with EIO
		_ = terminal.Close()
		screen <- all.String()
	}()
	return func() string { return <-screen }
}

func changedPaths(result gjson.Result) string { return result.Get("change.files.#.path").Raw }

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

func TestHoldKeepsTheWorkspaceOutOfReach(t *testing.T) {
	t.Parallel()
	for name, home := range map[string]string{"home outside": "../state", "home inside": ".state"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.home = r.path(home)
			r.env = append(r.env, "DSHKIT_HOME="+r.home)
			r.write("a.txt", "old\n")
			r.must(os.Symlink(r.path("a.txt"), r.path("link")))
			r.serve(llmtest.Sequence(
				step(read(r.path("a.txt")), edit(r.path("a.txt"), "old", "new"), write(r.path("b.txt"), "b\n")),
				step(bash("echo more >> link; cat a.txt"), bash("echo x > '"+r.path("c.txt")+"'"), call("grep", "pattern", "more", "path", r.dir)), done))
			p := r.command("task", "--hold", "--events").start().exits(0)
			result := p.final().Get("result")

			r.equal("the logged folder", gjson.Get(p.stdout.String(), "cwd").Str, r.dir)
			r.equal("the change", changedPaths(result), `["a.txt","b.txt"]`)
			r.equal("the workspace", r.shell("ls; cat a.txt"), "a.txt\nlink\nold\n")
			r.equal("what the shell saw", r.toolResults()[3], "new\nmore\n")
			r.contains(r.toolResults()[5], "a.txt")
			r.equal("denied", result.Get("denied.#.tool").Raw, `["bash"]`)
			r.checkNoCopy()
			r.checkAtRest()
		})
	}
}

func TestHeldWorkSurvivesTheEndOfItsProcess(t *testing.T) {
	t.Parallel()
	for signal, status := range map[os.Signal]int{os.Kill: -1, os.Interrupt: 130} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRig(t, step(write("a.txt", "a\n")), step(bash("echo b > b.txt; touch ready; sleep 100")))
			p := r.command("task", "--hold").start()
			r.awaitInCopy("ready")
			r.must(p.Process.Signal(signal))
			p.exits(status)

			r.equal("held changes", len(r.heldIDs()), 1)
			r.checkNoCopy()
			r.reviewing("accept").start().exits(3)
			r.equal("the workspace", r.shell("ls"), "")

			r.serve(llmtest.Sequence(step(bash("rm ready; cat a.txt b.txt > both.txt")), done))
			r.equal("the resumed change", changedPaths(r.run(0, "go on", "--hold", "--resume", "last")), `["a.txt","b.txt","both.txt"]`)
			r.reviewing("accept").start().exits(0)
			r.equal("both.txt", r.read("both.txt"), "a\nb\n")
		})
	}
}

func TestHeldTestsSeeTheCopyOfAnNpmWorkspace(t *testing.T) {
	t.Parallel()
	if needPrograms(t, "npm"); testing.Short() {
		t.Skip("runs npm")
	}
	r := newRig(t, step(bash("echo 'module.exports = 2' > packages/lib/index.js; npm test --silent --workspace app")), done)
	r.write("package.json", `{"name":"root","private":true,"workspaces":["packages/*"]}`)
	r.write("packages/lib/package.json", `{"name":"lib","version":"1.0.0"}`)
	r.write("packages/lib/index.js", "module.exports = 1\n")
	r.write("packages/app/package.json", `{"name":"app","version":"1.0.0","dependencies":{"lib":"1.0.0"},"scripts":{"test":"node -p \"require('lib')\""}}`)
	r.shell("npm install --offline --no-audit --no-fund --no-update-notifier")

	r.equal("the change", changedPaths(r.run(0, "task", "--hold")), `["packages/lib/index.js"]`)
	r.equal("the test in the copy", r.toolResults(), []string{"2\n"})
	r.equal("the test in the workspace", r.shell("npm test --silent --no-update-notifier --workspace app"), "1\n")
}

func TestHoldInALinkedWorktree(t *testing.T) {
	t.Parallel()
	needPrograms(t, "git")
	const commit = "git -c user.name=test -c user.email=test@example.com commit -qam message"
	r := newRig(t, step(bash("echo 'echo 2' > test.sh; sh test.sh; git status --short; git branch --show-current"), bash(commit+"; git branch other")), done)
	r.write("test.sh", "echo 1\n")
	r.shell("git init -q; git add .; " + commit + "; git worktree add -q -b feature ../linked")
	r.dir = r.path("../linked")
	const state = "git for-each-ref; git status --short; sh test.sh"
	before := r.shell(state)

	r.equal("the change", changedPaths(r.run(0, "task", "--hold")), `["test.sh"]`)
	r.equal("the copy", r.toolResults()[0], "2\n M test.sh\nfeature\n")
	r.equal("the worktree", r.shell(state), before)
	r.reviewing("accept").start().exits(0)
	r.equal("after accepting", r.shell("git status --short"), " M test.sh\n")
}

func TestOnlyWhatFitsTheWorkspaceLeavesTheCopy(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--hold", "--gate=true"} {
		t.Run(flag, func(t *testing.T) {
			r := newRig(t, step(bash(`rm outward; ln -s "$PWD/a.txt" inward; head -c 2000000 /dev/zero > program; rm -r deps; mkdir empty`)), done)
			r.shell("echo a > a.txt; ln -s ../elsewhere outward; printf 'program\ndeps\n' > .gitignore; mkdir deps; touch deps/x")
			r.equal("the change", changedPaths(r.run(0, "task", flag)), `["empty","inward","outward"]`)
			if flag == "--hold" {
				r.serve(llmtest.Sequence(step(bash("echo b >> inward")), done))
				r.reviewing("reject", "--revise", "--reason", "more").start().exits(0)
				r.reviewing("accept").start().exits(0)
				r.equal("a.txt", r.read("a.txt"), "a\nb\n")
			}
			r.equal("the workspace", r.shell("ls; readlink inward"), "a.txt\ndeps\nempty\ninward\n"+r.path("a.txt")+"\n")
		})
	}
}

func TestARevisionDoesNotStartFromStaleFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(write("a.txt", "theirs\n")), done)
	id := r.run(0, "task", "--hold").Get("change.id").Str
	r.write("a.txt", "mine\n")
	r.equal("the error", r.reviewing("reject", "--revise", "--reason", "more").start().exits(3).result().Get("error.code").Str, "stale")
	r.equal("held changes", r.heldIDs(), []string{id})
	r.checkNoCopy()
	r.checkAtRest()
}

func TestAcceptHunkByHunk(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("sed 's/^2$/two/; s/^19$/nineteen/' n.txt > t; mv t n.txt; echo > y.txt; : > z.txt")), done)
	r.shell("seq 20 > n.txt")
	r.run(0, "task", "--hold")

	p := r.reviewing("accept", "-i")
	shown := p.typing("y\nq\n")
	p.exits(130)
	r.contains(shown(), "two")
	r.equal("after quitting", r.shell("seq 20 | diff - n.txt; ls"), "n.txt\n")

	p = r.reviewing("accept", "-i")
	p.typing("n\n\nyes\nn\ny\n")
	p.exits(0)
	r.equal("the workspace", r.shell("grep '[a-z]' n.txt; ls"), "nineteen\nn.txt\nz.txt\n")
	r.reviewing("accept").start().exits(0)
	r.equal("with the rest", r.shell("grep '[a-z]' n.txt; ls"), "two\nnineteen\nn.txt\ny.txt\nz.txt\n")
}

func TestGateAsks(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("ls"), write("a.txt", "wanted\n"), bash("mkdir d; echo unwanted > d/b.txt"), write("c.txt", "last\n")), done)
	p := r.command("task", "--gate", "ask", "--json")
	shown := p.typing("y\nn\nnot there\n\x04")
	result := p.exits(130).result()

	screen := shown()
	r.equal("questions", strings.Count(screen, "Accept this change?"), 3)
	r.contains(screen, "d/b.txt")
	r.equal("the workspace", r.shell("ls"), "a.txt\n")
	r.equal("the reason", result.Get("denied.0.reason").Str, "the gate rejected it: not there")
	r.checkNoCopy()
	r.checkAtRest()
}

func TestGateKeepsTheUsersEdit(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(read("a.txt"), edit("a.txt", "one", "1")), step(read("a.txt"), edit("a.txt", "one", "1")), done)
	r.write("a.txt", "one\n")
	// The gate stands in for a user who saves the file while the verdict is out.
	result := r.run(0, "task", "--gate", "grep -q mine a.txt || echo mine >> a.txt")
	r.equal("a.txt", r.read("a.txt"), "1\nmine\n")
	r.contains(r.toolResults()[1], "somebody else has changed")
	r.equal("denied", result.Get("denied.#.tool").Raw, `["edit"]`)
}
