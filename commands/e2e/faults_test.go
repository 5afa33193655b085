//go:build linux

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"dshkit/core"

	"github.com/tidwall/gjson"
)

func TestFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	mayMount := os.Getenv(ownMounts) != ""
	if !mayMount && runWithOwnMounts(t) {
		return
	}
	for _, w := range writers {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			if mayMount {
				r.mountOwnDisk()
			}
			v := newVictim(r, w)
			v.killAtRandom()
			if !mayMount {
				t.Skip("the kills lost nothing; filling a disk needs a mount namespace")
			}
			v.fillDiskAtRandom()
		})
	}
}

func (v *victim) killAtRandom() {
	lifetime := v.lifetime
	for kills := 0; kills < *faultRounds; {
		delay := time.Duration((0.3 + 0.7*v.random.Float64()) * float64(lifetime)) // nothing is written during start-up
		if lived, killed := v.killAfter(delay); killed {
			v.checkWhole(fmt.Sprintf("killed after %v of about %v", delay, lifetime))
			kills++
		} else {
			lifetime = lived
		}
	}
}

// killAfter sends SIGKILL to dshkit alone, and then waits for all that it started to go.
func (v *victim) killAfter(delay time.Duration) (lived time.Duration, killed bool) {
	v.reset()
	gone, inherited, err := os.Pipe()
	v.must(err)
	defer gone.Close()
	cmd := v.program("sh", "-c", "exec dshkit "+v.line)
	cmd.ExtraFiles = []*os.File{inherited}
	v.must(errors.Join(cmd.Start(), inherited.Close()))
	start := time.Now()
	defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
	err = cmd.Wait()
	lived, killed = time.Since(start), !cmd.ProcessState.Exited()
	if !killed {
		v.must(err)
	}
	v.must(gone.SetReadDeadline(time.Now().Add(patience)))
	_, err = io.Copy(io.Discard, gone)
	v.must(err)
	return lived, killed
}

func (r *rig) mountOwnDisk() {
	disk := filepath.Dir(r.dir)
	r.must(syscall.Mount("tmpfs", disk, "tmpfs", 0, "mode=700"))
	r.t.Cleanup(func() { r.must(syscall.Unmount(disk, syscall.MNT_DETACH)) })
	r.must(errors.Join(os.Mkdir(r.dir, 0o755), os.Mkdir(r.temp, 0o700)))
}

// fillDiskAtRandom leaves no room at first. Each later round with enough room narrows the range.
func (v *victim) fillDiskAtRandom() {
	enough := 128 // pages
	for round := range *faultRounds {
		if free := v.random.IntN(enough) * min(round, 1); v.fillDiskUnder(free) {
			enough = max(free, 1)
		}
	}
}

// fillDiskUnder runs the command with so many pages free, and reports whether they were enough.
func (v *victim) fillDiskUnder(free int) bool {
	v.reset()
	var disk syscall.Statfs_t
	v.must(syscall.Statfs(v.root, &disk))
	resize := func(pages uint64) {
		v.must(syscall.Mount("", v.root, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", pages)))
	}
	resize(disk.Blocks - disk.Bfree + uint64(free))
	format := "--json "
	if v.noJSON {
		format = ""
	}
	var stderr strings.Builder
	cmd := v.program("sh", "-c", "exec dshkit "+format+v.line)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	resize(disk.Blocks)

	fault, code := fmt.Sprintf("with %d pages free it printed %s%s(%v)", free, stdout, &stderr, err), gjson.GetBytes(stdout, "error.code").Str
	status, byChild := cmd.ProcessState.ExitCode(), code == "git_failed" || gjson.GetBytes(stdout, "exitCode").Int() != 0
	switch {
	case !gjson.ValidBytes(stdout) && !v.noJSON, err == nil && code != "":
		v.t.Fatal(fault)
	case err != nil && !byChild && (status != core.ExitMachine || !strings.Contains(stderr.String(), "space")):
		v.t.Errorf("the cause is not named: %s", fault)
	case err == nil && !v.usesTools:
		v.equal("what a success left, "+fault, v.inventory(), v.after)
	}
	v.checkWhole(fault)
	return err == nil
}

// ownMounts is set in a copy of the test that has a mount namespace.
const ownMounts = "E2E_OWN_MOUNTS"

// runWithOwnMounts runs that copy, or returns false if this machine allows none.
func runWithOwnMounts(t *testing.T) bool {
	if exec.Command("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", t.TempDir()).Run() != nil {
		return false
	}
	args := slices.Concat([]string{"--map-root-user", "--mount"}, os.Args, []string{"-test.run=" + onlyThisTest(t)})
	args = slices.DeleteFunc(args, regexp.MustCompile(`^-test\.(testlogfile|coverprofile)=`).MatchString)
	inner := exec.CommandContext(t.Context(), "unshare", args...)
	inner.Dir, inner.Env = filepath.Join("commands", "e2e"), append(os.Environ(), ownMounts+"=1")
	out, err := inner.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Error(err)
	}
	return true
}

// onlyThisTest keeps the choice of subtests that -run makes.
func onlyThisTest(t *testing.T) string {
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	return "^" + t.Name() + "$/" + subtests
}
