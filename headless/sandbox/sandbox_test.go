//go:build unix

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core"
	"dshkit/core/proc"
	"dshkit/headless/sandbox/sandboxtest"
)

func TestWorkspaceWrite(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.AddDirs = []string{filepath.Join(f.root, "added")}
		f.user("mkdir added; echo mine >outside/file; ln -s ../outside work/link")
		f.works(`mkdir a b; echo 1 >a/x; mv a/x b/; ln b/x a/y; echo 2 >../added/x; mktemp; mkdir -p "$GOCACHE"; echo 3 >/dev/null; echo 4 >/dev/stderr`)
		for _, script := range []string{
			"echo x >../outside/file", "echo x >link/file; echo carried on", "rm -f ../outside/file", "cd ../outside && touch new",
			`mkdir "$HOME/.cache"`, `echo x >"$HOME/.dshkit/config.yaml"`, `touch "$TMPDIR/../beside"`, "mv ../outside/file .",
		} {
			f.refused(script)
		}
		if f.isolation == layered {
			f.refused("chmod 0 ../outside/file")
		}
		f.user(`[ "$(cat outside/*)" = mine ]; [ "$(ls -A home home/.dshkit | xargs)" = "home: .dshkit home/.dshkit: cache temp-folders" ]; [ -O work/b/x ]`)
		if got, want := f.works("id -u; [ -O b/x ]"), f.user("id -u"); got != want {
			f.Errorf("user %q, want %q", got, want)
		}
	})
}

func TestReadOnly(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.Mode, f.AddDirs = core.ReadOnly, []string{filepath.Join(f.root, "outside")}
		f.user("cd work; git init -q; echo 1 >a")
		f.works(`git status; mktemp; mkdir -p "$GOCACHE"`)
		f.refused("echo 2 >a")
		f.refused("touch b ../outside/b")
		f.user(`[ "$(cat work/*)" = 1 ]; rmdir outside`)
	})
}

func TestFullAccessNeedsNoBackend(t *testing.T) {
	sandboxtest.Lack(t, sandboxtest.Landlock, sandboxtest.Mounts)
	f := newFixture(t)
	f.Mode, f.Vars = core.FullAccess, f.Vars.With("MY_TOKEN=x")
	f.works(`echo x >../outside/file; [ -z "$MY_TOKEN" ]`)
}

func TestNoBackend(t *testing.T) {
	sandboxtest.Lack(t, sandboxtest.Landlock, sandboxtest.Mounts)
	_, err := Detect(core.WorkspaceWrite)
	if !core.HasCode(err, core.NoSandbox) || !strings.Contains(core.AsError(err).Hint, "--permission-mode danger-full-access") {
		t.Errorf("got %#v", err)
	}
}

func TestFailedConfinementIsAnError(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.works("sleep 60 &") // keeps its supervisor busy, so the next is made on the poorer machine
		sandboxtest.Lack(f.T, sandboxtest.Landlock, sandboxtest.Mounts)
		var output strings.Builder
		if _, err := f.box().Start([]string{"touch", "ran"}, f.Workspace, &output, &output); !core.HasCode(err, core.NoSandbox) || output.Len() > 0 {
			f.Errorf("got %v and output %q", err, &output)
		}
		f.user("[ ! -e work/ran ]")
	})
}

func TestWorkspaceThatContainsHome(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.Workspace = f.root
		f.user("echo mine >home/.dshkit/config.yaml; ln -s home/.dshkit link")
		f.works(`echo x >work/file; mkdir -p "$GOCACHE"`)
		for _, script := range []string{"echo x >link/config.yaml", "touch home/.dshkit/new", "rm home/.dshkit/config.yaml", "mv home/.dshkit home/moved", "mv home elsewhere"} {
			f.refused(script)
		}
		f.user(`[ "$(cat home/.dshkit/config.yaml)" = mine ]; [ ! -e home/.dshkit/new ]`)
	})
}

func TestLinkToHomeIsPutBack(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user("ln -s ../home/.dshkit work/state")
		f.Home = filepath.Join(f.Workspace, "state")
		f.refused("rm state; mkdir state; echo x >state/config.yaml")
		f.user("[ -L work/state ]; [ ! -e work/state/config.yaml ]")
	})
}

func TestWorkspaceThatIsHome(t *testing.T) {
	f := newFixture(t)
	f.Workspace = f.Home
	if _, err := f.box().CheckWrite(filepath.Join(f.Home, "x")); !core.HasCode(err, core.Usage) {
		t.Errorf("got %v", err)
	}
}

func TestServerLivesUntilClose(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		first := strings.TrimSpace(f.works("sleep 60 & echo $!"))
		second, _ := strconv.Atoi(strings.TrimSpace(f.works("sleep 60 & echo $!")))
		f.works("kill " + first + `; mkdir -p "$TMPDIR/a/b"; chmod 0 "$TMPDIR/a"`)
		if syscall.Kill(second, 0) != nil {
			f.Error("the server ended early")
		}
		if f.close(); syscall.Kill(second, 0) == nil || exists(f.Temp) {
			f.Error("Close left the server or the temporary folder")
		}
	})
}

func TestASupervisorKeepsNothingOfItsCommands(t *testing.T) {
	f := newFixture(t)
	if backend, _ := f.box().backend(); backend != Landlock || os.Geteuid() != 0 {
		t.Skip("only root can look into a supervisor")
	}
	supervisor := strings.TrimSpace(f.works("echo $PPID"))
	for range 30 {
		if got := strings.TrimSpace(f.works("echo $PPID")); got != supervisor {
			t.Fatalf("supervisor %s, then %s", supervisor, got)
		}
	}
	for _, held := range []string{"fd", "task"} {
		if paths := children("/proc/" + supervisor + "/" + held); len(paths) > 20 {
			t.Errorf("it holds %q", paths)
		}
	}
	if status := f.user("cat /proc/" + supervisor + "/mountinfo"); strings.Contains(status, filepath.Dir(f.root)) {
		t.Errorf("it has a command's mounts:\n%s", status)
	}
}

func TestCommandsSeeNoSecrets(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.SessionID = "session-1"
		f.Vars = f.Vars.With("DEEPSEEK_API_KEY=hidden", "DB=postgres://me:hidden@localhost/db", "CACHE=redis://:hidden@localhost",
			"DSH_HOME=hidden", "DSHKIT_MODEL=hidden", "GIT_DIR=hidden", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=hidden",
			"SITE=http://localhost:80/a@b")
		env := f.works("git --version; env")
		for text, want := range map[string]bool{"hidden": false, "SITE=": true, "DSH_SESSION_ID=session-1": true, "TERM=dumb": true, "GIT_TERMINAL_PROMPT=0": true} {
			if strings.Contains(env, text) != want {
				f.Errorf("%s in the environment: %v", text, !want)
			}
		}
		if runtime.GOOS == "linux" {
			f.works("if cat /proc/" + strconv.Itoa(os.Getpid()) + "/environ >/dev/null 2>&1; then exit 1; fi")
		}
	})
}

func TestSecretFilesCannotBeRead(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user("mkdir home/.dsh; for file in home/.dshkit/config.yaml outside/key; do echo hidden >$file; done; ln -s ../../outside/key home/.dsh/.env; echo open >outside/file")
		f.Secrets = []string{filepath.Join(f.root, "home/.dsh/.env"), filepath.Join(f.root, "home/.dsh/absent")}
		f.works(`mkdir a; cat ../outside/file /etc/passwd /proc/self/status >a/new; mv a/new .; cat new; echo x >"$TMPDIR/x"; cat "$TMPDIR/x" <(echo y)`)
		for _, file := range []string{"../home/.dshkit/config.yaml", "../home/.dsh/.env", "../outside/key"} {
			if output, exit, _ := f.agent("cat " + file); exit.Code == 0 || strings.Contains(output, "hidden") {
				f.Errorf("%s: status %d, %q", file, exit.Code, output)
			}
			f.refused("echo x >" + file)
			if f.box().CheckRead(resolved(from(f.Workspace, file))) == nil {
				f.Errorf("%s can be read by the file tools", file)
			}
		}
	})
}

func TestACommandCannotUncoverASecretFileForTheNext(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user("echo hidden >outside/key")
		f.Secrets = []string{filepath.Join(f.root, "outside/key")}
		defer f.user("chmod 700 outside")
		f.agent("chmod 100 ../outside")
		if output, _, _ := f.agent("cat ../outside/key"); strings.Contains(output, "hidden") {
			f.Error(output)
		}
	})
}

// Root is not kept out by a folder's mode, so only an ordinary user can fail this test and the one above.
func TestClosingAFolderLiftsNoRuleBelowIt(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user("mkdir -p work/sub/state; echo hidden >work/sub/key")
		f.Home, f.Secrets = filepath.Join(f.Workspace, "sub/state"), []string{filepath.Join(f.Workspace, "sub/key")}
		defer f.user("chmod 700 work/sub")
		f.agent("chmod 0 sub")
		if f.box().CheckRead(f.Secrets[0]) == nil {
			f.Error("the file tools can read the key")
		}
		var output strings.Builder
		process, err := f.box().Start([]string{"sh", "-c", "chmod 700 sub; cat sub/key; touch sub/state/planted"}, f.Workspace, &output, nil)
		if err == nil {
			process.Exit()
		} else if !core.HasCode(err, core.NoSandbox) {
			f.Fatal(err)
		}
		if output.Len() > 0 || exists(filepath.Join(f.Home, "planted")) {
			f.Errorf("the command read %q, or wrote in the home", &output)
		}
	})
}

func TestSecretFileInTheWorkspace(t *testing.T) {
	onEveryMachine(t, func(f *fixture) {
		f.user("mkdir work/dotfiles work/src; echo hidden >work/dotfiles/settings; ln -s ../../work/dotfiles/settings home/.dshkit/config.yaml")
		f.works("echo x >src/new; cat src/new")
		f.refused("echo x >dotfiles/settings")
		if output, _, _ := f.agent("cat dotfiles/settings; ln dotfiles/settings src/a; mv dotfiles/settings src/b; cat src/[ab]"); strings.Contains(output, "hidden") {
			f.Error(output)
		}
		f.user(`[ "$(cat home/.dshkit/config.yaml)" = hidden ]`)
	})
}

func TestOnlyAKilledRunsTemporaryFolderIsCleared(t *testing.T) {
	f := newFixture(t)
	start := func(name string) *Sandbox {
		box := New(Policy{Home: f.Home, Temp: filepath.Join(f.root, name)})
		if _, err := box.TempDir(); err != nil {
			t.Fatal(err)
		}
		return box
	}
	live, killed := start("live"), start("killed")
	f.user(`mkdir -p killed/a/b; chmod 500 killed/a; ln -s ../outside killed/link; touch outside/file; printf %s "$ROOT/outside" >home/.dshkit/temp-folders/stray`)
	_ = killed.temp.record.Unlock() // as the kernel does
	later := start("later")
	f.user("[ -d live ]; [ ! -e killed ]; [ -e outside/file ]")
	for _, box := range []*Sandbox{live, later} {
		if _, err := box.Close(); err != nil {
			t.Error(err)
		}
	}
	f.user(`[ ! -e live ]; [ "$(ls home/.dshkit/temp-folders)" = stray ]`)
}

func TestGoAsksTheUsersModulesAndThenItsOwnDefault(t *testing.T) {
	f := newFixture(t)
	f.user("mkdir -p sdk/bin bin home/go/pkg/mod/cache/download; touch sdk/bin/go; chmod +x sdk/bin/go; ln -s ../sdk/bin/go bin/go")
	env := f.Vars.With("PATH=" + filepath.Join(f.root, "bin"))
	if got := core.Vars(goVars(env, f.Cache)).Get("GOPROXY"); got != "" {
		t.Errorf("with no known default: %q", got)
	}
	f.user("echo GOPROXY=http://127.0.0.1:1,direct >sdk/go.env")
	if got := core.Vars(goVars(env, f.Cache)).Get("GOPROXY"); !strings.HasSuffix(got, "/cache/download,http://127.0.0.1:1,direct") {
		t.Errorf("got %q", got)
	}
}

func TestCheckWrite(t *testing.T) {
	f := newFixture(t)
	f.user(`cd work; git init -q; git config core.hooksPath tools/hooks; git config 'includeIf.onbranch:other.path' ../shared.conf; mkdir src
		ln -s ../outside out; ln -s ../outside/absent dangling; ln -s src/new inner; ln -s .git meta; ln -s loop loop`)
	for path, want := range map[string]string{
		"new/deep/file": "work/new/deep/file", "inner": "work/src/new", ".gitignore": "work/.gitignore", ".github/x": "work/.github/x",
		"out/../work/a": "work/a", "../../temp/x": "../temp/x", "../home/.dshkit/cache/project/x": "home/.dshkit/cache/project/x",
		"../workshop": "", "out/x": "", "out/../x": "", "dangling": "", "absent/../out/x": "", "../home/.dshkit/config.yaml": "",
		".git/config": "", "meta/hooks/x": "", "src/.git": "", "src/.GIT/config": "", "tools/hooks/pre-commit": "", "shared.conf": "",
	} {
		got, err := f.box().CheckWrite(f.Workspace + "/" + path)
		if _, refused := errors.AsType[*Refusal](err); refused != (want == "") || !refused && got != filepath.Join(f.root, want) {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
	if _, err := f.box().CheckWrite(f.Workspace + "/loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop of links: %v", err)
	}
}

func TestResolveAgreesWithTheKernel(t *testing.T) {
	f := newFixture(t)
	f.user(`cd work; mkdir -p a/a; ln -s a/a b; ln -s .. a/b; ln -s "$ROOT/work/a" c; ln -s ../../c/b a/a/c`)
	rapid.Check(t, func(t *rapid.T) {
		path := f.Workspace + "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", ".", ".."}), 0, 5).Draw(t, "names"), "/")
		want, err := os.Stat(path)
		if got, _ := os.Lstat(resolved(path)); err == nil && !os.SameFile(got, want) {
			t.Fatalf("%s resolved to %s", path, resolved(path))
		}
	})
}

func TestDenials(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the lines are those of Linux")
	}
	f := newFixture(t)
	f.user("touch work/run.sh")
	layout, err := f.box().layout()
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]isolation{
		"touch: cannot touch '/etc/x': Permission denied":                       grantsOnly,
		"/bin/sh: 1: cannot create /etc/x: Permission denied":                   grantsOnly,
		"PermissionError: [Errno 13] Permission denied: '/etc/x'":               grantsOnly,
		"npm error Error: EACCES: permission denied, mkdir '/usr/lib/x'":        grantsOnly,
		"    a_test.go:9: open /etc/my file: permission denied":                 grantsOnly,
		"mkdir: cannot create directory ‘/etc/x’: Read-only file system":        layered,
		"OSError: [Errno 30] Read-only file system: 'x'":                        layered,
		"  Read-only file system (os error 30)":                                 layered,
		"mv: cannot move '.git' to 'x': Device or resource busy":                layered,
		"git@example.com: Permission denied (publickey).":                       unknown,
		"Permission denied, please try again.":                                  unknown,
		"bash: line 1: ./run.sh: Permission denied":                             unknown,
		"cat: /etc/shadow: Permission denied":                                   unknown,
		"dial unix /run/db.sock: connect: permission denied":                    unknown,
		"ERROR:  permission denied for table users":                             unknown,
		"--- FAIL: login: permission denied":                                    unknown,
		"docs/faq.md:3:touch: cannot touch '/x': Read-only file system":         unknown,
		"This works on a read-only file system, and where permission is denied": unknown,
	} {
		for _, isolation := range []isolation{grantsOnly, layered} {
			if got := layout.denials("before\n"+line+"\r\nafter\n", proc.Exit{}, isolation); (len(got) == 1) != (isolation == want) {
				t.Errorf("%q at isolation %d: got %q", line, isolation, got)
			}
		}
	}
}

func TestSeatbeltTakesPathsAsParameters(t *testing.T) {
	got := seatbelt([]rule{{`/a") (allow`, writable}, {"/a/.git", gitOwned}})
	want := []string{sandboxExec, "-D", `P0=/a") (allow`, "-D", "P1=/a/.git", "-p", seatbeltBase +
		`(allow file-write* (subpath (param "P0")))
(deny file-write-unlink (literal (param "P0")))
(deny file-write* (subpath (param "P1")))
`, "--"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkShellCall(b *testing.B) {
	box := New(Policy{Mode: core.WorkspaceWrite, Workspace: b.TempDir(), Temp: b.TempDir(), Home: b.TempDir()})
	defer box.Close()
	for b.Loop() {
		process, err := box.Start([]string{"sh", "-c", ":"}, "/", nil, nil)
		if err != nil {
			b.Fatal(err)
		}
		box.Audit("", process.Exit())
	}
}
