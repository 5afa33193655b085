package change

import (
	"context"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"dshkit/core"
)

// failer is what testing.TB and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func wantCode(t failer, err error, code core.Code, mention string) {
	t.Helper()
	if !core.HasCode(err, code) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want %s naming %q", err, code, mention)
	}
}

// space is a workspace with a store of its own.
type space struct {
	t     *testing.T
	dir   string
	store *Store
}

// newSpace makes a workspace by running a shell script in an empty folder.
func newSpace(t *testing.T, script string) space {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	s := space{t: t, dir: filepath.Join(base, "工作 区"), store: NewStore(filepath.Join(base, "home"))}
	check(t, os.Mkdir(s.dir, 0o755))
	t.Cleanup(func() { _ = RemoveCopy(base) })
	s.sh(script)
	return s
}

func (s space) sh(script string) string {
	s.t.Helper()
	return shell(s.t, s.dir, script)
}

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	cmd := exec.Command("sh", "-ec", "umask 022\n"+script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test",
		"GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

const commitAll = "\ngit init -q -b main; git add -A; git commit -qm first\n"

func (s space) track(exclude ...string) *Tracker {
	tracker := s.store.Track(s.dir, TrackOptions{Exclude: exclude})
	s.t.Cleanup(func() { _ = tracker.Close() })
	return tracker
}

func (s space) covered(exclude ...string) *Tracker {
	s.t.Helper()
	tracker := s.track(exclude...)
	check(s.t, tracker.Cover(s.t.Context()))
	return tracker
}

func (s space) path(rel string) string { return filepath.Join(s.dir, rel) }

// announce saves a path that the test is about to change by itself.
func announce(ctx context.Context, tracker *Tracker, absPath string) error {
	return tracker.Write(ctx, absPath, func() error { return nil })
}

func finish(t failer, tracker *Tracker) *Change {
	t.Helper()
	change, err := tracker.Finish(t.Context(), Origin{SessionID: "session-1", Turn: 1, RunStatus: "completed"})
	check(t, err)
	return change
}

func step(t failer, tracker *Tracker) []Edit {
	t.Helper()
	edits, err := tracker.Step(t.Context())
	check(t, err)
	return edits
}

// outline gives a line for each file of a change.
func outline(change *Change) []string {
	if change == nil {
		return nil
	}
	var lines []string
	for _, f := range change.Files {
		line := fmt.Sprintf("%s %s +%d -%d", f.Status, f.Path, f.Added, f.Removed)
		for _, note := range []struct {
			set  bool
			text string
		}{
			{f.OldPath != "", "from " + f.OldPath}, {f.Folder, "folder"}, {f.Binary, "binary"},
			{f.Omitted != "", string(f.Omitted)}, {!f.Restorable, "lost"}, {f.Shared, "shared"},
		} {
			if note.set {
				line += " " + note.text
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func file(content string) *Version { return &Version{Mode: 0o644, Data: []byte(content)} }
func link(target string) *Version  { return &Version{Mode: linkMode, Data: []byte(target)} }

// contents describes all that is in dir, but for .git.
func contents(t failer, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		check(t, err)
		mode, data := info.Mode(), []byte(nil)
		if mode.IsRegular() {
			data, err = os.ReadFile(name)
		} else if mode.Type() == fs.ModeSymlink {
			var target string
			target, err = os.Readlink(name)
			mode, data = linkMode, []byte(target)
		}
		found[filepath.ToSlash(name[len(dir)+1:])] = fmt.Sprintf("%v %s", mode, data)
		return err
	}))
	return found
}

func loadRecord(t failer, store *Store, id string) record {
	t.Helper()
	data, err := os.ReadFile(store.path(recordsDir, id, recordFile))
	check(t, err)
	var r record
	check(t, json.Unmarshal(data, &r))
	return r
}

// rewind takes a description from contents back through a stored change, using nothing but the record.
func rewind(t failer, store *Store, id string, state map[string]string) map[string]string {
	t.Helper()
	images, err := openPack(store.path(recordsDir, id, packFile))
	check(t, err)
	defer images.close()
	describe := func(kept *image) string {
		if kept == nil {
			return ""
		}
		var data []byte
		if !kept.Mode.IsDir() {
			e := entry{size: kept.Size, offset: kept.Offset}
			_, err := hex.Decode(e.hash[:], []byte(kept.SHA256))
			check(t, err)
			data, err = images.get(e)
			check(t, err)
		}
		return fmt.Sprintf("%v %s", kept.Mode, data)
	}
	for _, pair := range loadRecord(t, store, id).Paths {
		equal(t, describe(pair.After), state[string(pair.Path)])
		if state[string(pair.Path)] = describe(pair.Before); pair.Before == nil {
			delete(state, string(pair.Path))
		}
	}
	return state
}
