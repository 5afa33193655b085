//go:build unix

package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"dshkit/core"
	"dshkit/core/proc"
	"dshkit/headless/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	if status, handled := Reenter(os.Args); handled {
		os.Exit(status)
	}
	os.Exit(m.Run())
}

// fixture is a user's machine: $ROOT holds a home folder, a workspace and a folder outside it.
type fixture struct {
	*testing.T
	Policy
	root      string
	isolation isolation // what the machine is expected to give
	sandbox   *Sandbox
}

func newFixture(t *testing.T) *fixture {
	root := filepath.Join(resolved(t.TempDir()), "我的 files")
	in := func(name string) string { return filepath.Join(root, name) }
	f := &fixture{T: t, root: root, Policy: Policy{
		Mode: core.WorkspaceWrite, Workspace: in("work"), Temp: filepath.Join(root, "..", "temp"),
		Home: in("home/.dshkit"), Cache: in("home/.dshkit/cache/project"),
		Vars: core.Vars{
			"PATH=" + os.Getenv("PATH"), "HOME=" + in("home"), "ROOT=" + root, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
		},
	}}
	for _, dir := range []string{f.Workspace, f.Home, in("outside")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

// onEveryMachine runs a test on this kernel, on one with no mounts, and on one with no Landlock.
func onEveryMachine(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for name, lacks := range map[string][]sandboxtest.Feature{"mounts": nil, "no mounts": {sandboxtest.Mounts}, "bubblewrap": {sandboxtest.Landlock}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if lacks != nil {
				sandboxtest.Lack(t, lacks...)
			}
			if _, err := Detect(core.WorkspaceWrite); err != nil {
				t.Skip(err)
			}
			if name == "mounts" && runtime.GOOS == "linux" && exec.Command("unshare", "-Urm", "true").Run() != nil {
				t.Skip("no mount namespaces")
			}
			f := newFixture(t)
			if f.isolation = layered; name == "no mounts" {
				f.isolation = grantsOnly
			}
			test(f)
		})
	}
}

func (f *fixture) box() *Sandbox {
	if f.sandbox == nil {
		f.sandbox = New(f.Policy)
		f.Cleanup(func() { f.close() })
	}
	return f.sandbox
}

func (f *fixture) close() []string {
	f.Helper()
	putBack, err := f.sandbox.Close()
	if err != nil {
		f.Error(err)
	}
	return putBack
}

// user runs a script unconfined in $ROOT.
func (f *fixture) user(script string) string {
	f.Helper()
	var output strings.Builder
	exit, err := proc.Run(f.Context(), proc.Command{Args: []string{"bash", "-ec", script}, Dir: f.root, Env: f.Vars, Stdout: &output, Stderr: &output})
	if err != nil || exit.Code != 0 {
		f.Fatalf("%s: %v, %v\n%s", script, exit, err, &output)
	}
	return output.String()
}

// agent is one shell call in the workspace.
func (f *fixture) agent(script string) (output string, exit proc.Exit, refusals []string) {
	f.Helper()
	var text strings.Builder
	process, err := f.box().Start([]string{"bash", "-c", script}, f.Workspace, &text, &text)
	if err != nil {
		f.Fatal(err)
	}
	if f.isolation != unknown && f.Mode != core.FullAccess && f.sandbox.isolation != f.isolation {
		f.Fatalf("isolation is %d, want %d", f.sandbox.isolation, f.isolation)
	}
	exit = process.Exit()
	return text.String(), exit, f.sandbox.Audit(text.String(), exit)
}

func (f *fixture) works(script string) string {
	f.Helper()
	output, exit, refusals := f.agent("set -e; " + script)
	if exit.Code != 0 || len(refusals) > 0 {
		f.Errorf("%s: status %d, refusals %q\n%s", script, exit.Code, refusals, output)
	}
	return output
}

func (f *fixture) refused(script string) {
	f.Helper()
	if output, _, refusals := f.agent(script); len(refusals) == 0 {
		f.Errorf("%s: no refusal\n%s", script, output)
	}
}
