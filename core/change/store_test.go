package change

import (
	"bufio"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// TestMain lets a test start this binary as a run that it can kill.
func TestMain(m *testing.M) {
	if home := os.Getenv("VICTIM_HOME"); home != "" {
		if err := victim(NewStore(home).Track(".", TrackOptions{})); err != nil {
			fmt.Println(err)
		}
		time.Sleep(time.Minute)
		return
	}
	m.Run()
}

func victim(tracker *Tracker) error {
	ctx := context.Background()
	edits := []Edit{{Path: "gone/a", Before: file("1")}, {Path: "kept", Before: file("1"), After: file("2")}, {Path: "mine", Before: file("1"), After: file("2")}}
	for i := range 2000 {
		edits = append(edits, Edit{Path: fmt.Sprintf("new/%04d", i), After: file("x")})
	}
	if os.Getenv("VICTIM_DOES") == "apply" {
		fmt.Println("ready")
		return tracker.Apply(ctx, edits)
	}
	if err := announce(ctx, tracker, "kept"); err != nil {
		return err
	}
	if err := os.WriteFile("kept", []byte("2"), 0o644); err != nil {
		return err
	}
	if os.Getenv("VICTIM_DOES") == "cover" {
		if err := tracker.Cover(ctx); err != nil {
			return err
		}
		if err := os.RemoveAll("gone"); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	return nil
}

const victimFiles = "mkdir -m 750 gone; printf 1 >gone/a; printf 1 >kept; printf 1 >mine"

// kill starts a victim, and kills it once it is ready and the named file exists.
func (s space) kill(does, once string) {
	self, err := os.Executable()
	check(s.t, err)
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env = s.dir, []string{"VICTIM_HOME=" + s.store.home, "VICTIM_DOES=" + does}
	out, err := cmd.StdoutPipe()
	check(s.t, err)
	check(s.t, cmd.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	for deadline := time.Now().Add(30 * time.Second); !exists(s.path(once)) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
	}
	check(s.t, cmd.Process.Kill())
	_ = cmd.Wait()
	equal(s.t, line, "ready\n")
}

func TestKilledRunBecomesAChange(t *testing.T) {
	for _, does := range []string{"touch", "cover"} {
		s := newSpace(t, victimFiles)
		first := contents(t, s.dir)
		s.kill(does, "kept")
		check(t, s.store.prune(t.Context(), Retention{MaxBytes: 1}))
		equal(t, finish(t, s.covered()), nil)
		id := s.store.list(recordsDir)[0]
		equal(t, loadRecord(t, s.store, id).Origin.RunStatus, "killed")
		equal(t, rewind(t, s.store, id, contents(t, s.dir)), first)
		equal(t, s.store.list(openDir), nil)
	}
}

func TestKilledApplyIsRolledBack(t *testing.T) {
	s := newSpace(t, victimFiles)
	want := contents(t, s.dir)
	s.kill("apply", "new/0003")
	if exists(s.path("new/1999")) {
		t.Skip("the apply ended before it could be killed")
	}
	s.sh("printf newer >mine")
	want["mine"] = "-rw-r--r-- newer"
	elsewhere := s.store.Track(t.TempDir(), TrackOptions{})
	check(t, elsewhere.Cover(t.Context()))
	check(t, elsewhere.Close())
	equal(t, contents(t, s.dir), want)
}

func TestParallelRunsBesidePruning(t *testing.T) {
	s := newSpace(t, "for i in $(seq 0 31); do mkdir $i; echo $i >$i/a; done")
	ctx, stop := context.WithCancel(t.Context())
	var pruner, runs errgroup.Group
	pruner.Go(func() error {
		for ctx.Err() == nil {
			if err := s.store.prune(t.Context(), Retention{MaxBytes: 1}); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range 32 {
		runs.Go(func() error {
			dir, name := s.dir, fmt.Sprint(i, "/a") // half share a workspace
			if i%2 == 0 {
				dir, name = s.path(fmt.Sprint(i)), "a"
			}
			tracker := NewStore(s.store.home).Track(dir, TrackOptions{})
			defer tracker.Close()
			if err := tracker.Cover(ctx); err != nil {
				return err
			}
			if err := tracker.Apply(ctx, []Edit{{Path: name, Before: file(fmt.Sprintln(i)), After: file("new\n")}}); err != nil {
				return err
			}
			change, err := tracker.Finish(ctx, Origin{})
			if lines := strings.Join(outline(change), "\n") + "\n"; err == nil && !strings.Contains(lines, "modified "+name+" +1 -1\n") {
				return fmt.Errorf("run %d recorded %s", i, lines)
			}
			return err
		})
	}
	err := runs.Wait()
	stop()
	check(t, pruner.Wait())
	check(t, err)
}

func (s space) packBytes() (total int64) {
	packs, _ := filepath.Glob(s.store.path(snapshotsDir, "*", "*.pack"))
	for _, name := range packs {
		info, err := os.Stat(name)
		check(s.t, err)
		total += info.Size()
	}
	return total
}

func TestContentIsStoredOnce(t *testing.T) {
	s := newSpace(t, "for i in $(seq 100 299); do echo $i >$i; done; echo 100 >twin")
	check(t, s.covered().Close())
	s.sh("mkdir moved; mv ??? moved")
	check(t, s.covered().Close())
	equal(t, s.packBytes(), 200*4)
}

func TestSnapshotsDoNotPileUp(t *testing.T) {
	s := newSpace(t, "")
	for i := range 8 {
		check(t, os.WriteFile(s.path("a"), append(make([]byte, 1<<20), byte(i)), 0o644))
		check(t, s.covered().Close())
	}
	equal(t, s.packBytes() < 6<<20, true)
	check(t, os.RemoveAll(s.dir))
	s.dir = t.TempDir()
	check(t, s.covered().Close())
	equal(t, s.packBytes(), 0)
}

func TestDamagedSnapshot(t *testing.T) {
	for damage, want := range map[string]string{
		"rm */*.pack":                              "deleted a +0 -1",
		"for p in */*.pack; do : >$p; done":        "deleted a +0 -1",
		"for m in */manifest; do echo { >$m; done": "deleted a +0 -1",
		"for p in */*.pack; do echo x >$p; done":   "deleted a +0 -0 unreadable lost",
	} {
		s := newSpace(t, "echo 1 >a")
		settle()
		check(t, s.covered().Close())
		shell(t, s.store.path(snapshotsDir), damage)
		tracker := s.covered()
		s.sh("rm a")
		equal(t, outline(finish(t, tracker)), []string{want})
	}
}

func TestPrune(t *testing.T) {
	s := newSpace(t, "echo 0 >a")
	var ids []string
	for _, days := range []int{40, 20, 10, 5} {
		tracker := s.covered()
		s.sh(fmt.Sprint("echo ", days, " >a"))
		ids = append(ids, finish(t, tracker).ID)
		check(t, os.Chtimes(s.store.path(recordsDir, ids[len(ids)-1]), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	left := func() (found []string) {
		for _, id := range ids {
			if exists(s.store.path(recordsDir, id)) {
				found = append(found, id)
			}
		}
		return found
	}
	s.store.PruneIfDue(t.Context(), Retention{MaxAge: 30 * 24 * time.Hour, MaxBytes: 1 << 30}, 0)
	equal(t, left(), ids[1:])
	check(t, s.store.prune(t.Context(), Retention{MaxAge: 15 * 24 * time.Hour}))
	equal(t, left(), ids[2:])

	running := s.covered()
	check(t, s.store.prune(t.Context(), Retention{MaxBytes: 1}))
	equal(t, left(), ids[3:])
	s.sh("rm a")
	equal(t, outline(finish(t, running)), []string{"deleted a +0 -1"})
	check(t, s.store.prune(t.Context(), Retention{MaxBytes: 1}))
	equal(t, s.store.list(snapshotsDir), nil)
}

func TestADamagedHeldChangeIsNotPruned(t *testing.T) {
	s := newSpace(t, "")
	for _, state := range []State{Held, Applied} {
		folder := s.store.path(recordsDir, string(state))
		check(t, os.MkdirAll(folder, 0o700))
		check(t, os.WriteFile(filepath.Join(folder, recordFile), fmt.Appendf(nil, `{"change":{"state":%q,"files":[{"pa`, state), 0o600))
		check(t, os.Chtimes(folder, time.Time{}, time.Now().AddDate(0, 0, -2)))
	}
	check(t, s.store.prune(t.Context(), Retention{MaxAge: time.Hour}))
	equal(t, s.store.list(recordsDir), []string{"held"})
}

func TestStoreIsPrivate(t *testing.T) {
	s := newSpace(t, "echo 1 >a")
	tracker := s.covered()
	s.sh("rm a")
	finish(t, tracker)
	s.covered()
	check(t, filepath.Walk(s.store.home, func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		return err
	}))
}

func TestSetAsideFilesArePrunedAloud(t *testing.T) {
	s := newSpace(t, "")
	root := filepath.Join(s.store.home, "set-aside")
	for name, days := range map[string]int{"old": 40, "middle": 2, "new": 1} {
		check(t, os.MkdirAll(filepath.Join(root, name), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name, name+"-hook"), make([]byte, 100), 0o600))
		check(t, os.Chtimes(filepath.Join(root, name), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	keep, told := Retention{MaxAge: 30 * 24 * time.Hour}, ""
	check(t, s.store.prune(t.Context(), keep))
	equal(t, len(namesIn(root)), 3)

	keep.Warn = func(message string) { told = message }
	check(t, s.store.prune(t.Context(), keep))
	equal(t, namesIn(root), []string{"middle", "new"})
	equal(t, strings.HasSuffix(told, "past changes-max-age: old-hook"), true)

	keep.MaxBytes = 1
	check(t, s.store.prune(t.Context(), keep))
	equal(t, namesIn(root), []string{"new"})
	equal(t, strings.HasSuffix(told, "past changes-max-size: middle-hook"), true)

	check(t, os.Chtimes(filepath.Join(root, "new"), time.Time{}, time.Now().Add(-time.Hour)))
	keep.MaxAge = time.Second
	check(t, s.store.prune(t.Context(), keep))
	equal(t, namesIn(root), []string{"new"})
}
