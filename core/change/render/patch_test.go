package render

import (
	"bytes"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core/change"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

type tree map[string]*change.Version

func file(text string) *change.Version { return &change.Version{Mode: 0o644, Data: []byte(text)} }

func link(target string) *change.Version {
	return &change.Version{Mode: fs.ModeSymlink | 0o777, Data: []byte(target)}
}

func between(before, after tree) change.Detail {
	all := tree{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	var edits []change.Edit
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if !cmp.Equal(before[path], after[path]) {
			edits = append(edits, change.Edit{Path: path, Before: before[path], After: after[path]})
		}
	}
	return change.Detail{ID: "c0ffee", Files: change.Describe(edits)}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) write(t rapid.TB, dir string) {
	for name, v := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink(v) {
			must(t, os.Symlink(string(v.Data), path))
		} else {
			must(t, os.WriteFile(path, v.Data, v.Mode))
		}
	}
}

// asGitSees leaves out the permissions that depend on the umask.
func (files tree) asGitSees() map[string]string {
	seen := map[string]string{}
	for name, v := range files {
		seen[name] = gitMode(v) + " " + string(v.Data)
	}
	return seen
}

func readTree(t rapid.TB, dir string) tree {
	files := tree{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			name := filepath.ToSlash(path[len(dir)+1:])
			files[name], err = change.Read(dir, name)
		}
		return err
	}))
	return files
}

func (files tree) put(path string, v *change.Version) {
	maps.DeleteFunc(files, func(other string, _ *change.Version) bool {
		return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
	})
	files[path] = v
}

func drawPath(t *rapid.T) string {
	names := rapid.SampledFrom([]string{"a", "b", "x b", " edge ", "报告.md", "tab\there", "new\nline", `q"uo\te`, "-dash", "\x1b[2J", "cr\r"})
	return strings.Join(rapid.SliceOfN(names, 1, 2).Draw(t, "path"), "/")
}

func drawVersion(t *rapid.T) *change.Version {
	pieces := rapid.SampledFrom([]string{"one\n", "two\n", "1\n2\n3\n4\n5\n6\n7\n", "\n", "dos\r\n", "\r", "-- a/x\n", "@@ -1 +1 @@\n", "\\ No\n", "\ufeff", "caf\xe9", "end ", "中"})
	v := file(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))
	switch rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0:
		// No link leads to itself: git cannot put a folder in place of one that does.
		return link(rapid.SampledFrom([]string{".", "no where", "../up"}).Draw(t, "target"))
	case 1:
		v.Data = append(rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes"), 0)
	case 2:
		v.Mode = 0o755
	}
	return v
}

func drawEdited(t *rapid.T, before tree) tree {
	after := maps.Clone(before)
	for _, path := range slices.Sorted(maps.Keys(before)) {
		switch v := before[path]; rapid.IntRange(0, 5).Draw(t, "edit") {
		case 0:
			delete(after, path)
		case 1:
			after.put(path, drawVersion(t))
		case 2:
			delete(after, path)
			after.put(drawPath(t), v)
		case 3:
			if !isLink(v) {
				delete(after, path)
				after.put(rapid.SampledFrom([]string{path, "moved"}).Draw(t, "to"), &change.Version{Mode: v.Mode ^ 0o111, Data: v.Data})
			}
		case 4:
			after.put(drawPath(t), drawVersion(t))
		}
	}
	return after
}

func TestGitAppliesAnyPatch(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	scratch := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		before := tree{}
		for range rapid.IntRange(1, 8).Draw(t, "files") {
			before.put(drawPath(t), drawVersion(t))
		}
		after := drawEdited(t, before)
		var patch bytes.Buffer
		leftOut, err := Patch(&patch, between(before, after), "")
		must(t, err)
		dir, err := os.MkdirTemp(scratch, "")
		must(t, err)
		before.write(t, dir)

		git := exec.Command("git", "apply", "--allow-empty")
		git.Dir, git.Stdin, git.Env = dir, strings.NewReader(patch.String()), []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + scratch}
		if said, err := git.CombinedOutput(); err != nil || leftOut != nil {
			t.Fatalf("%v, left out %q: %s\n%s", err, leftOut, said, &patch)
		}
		if diff := cmp.Diff(after.asGitSees(), readTree(t, dir).asGitSees()); diff != "" {
			t.Fatalf("%s\n%s", diff, &patch)
		}
	})
}

func unnumbered() change.FileDetail {
	hunks := []change.Hunk{{Header: "@@", Lines: []string{" a", " b", "+c"}}}
	return change.FileDetail{File: change.File{Path: "log.txt", Status: change.Modified}, Hunks: change.NameHunks("log.txt", hunks)}
}

func TestPatchSaysWhatItCannotHold(t *testing.T) {
	d := change.Detail{Files: change.Describe([]change.Edit{
		{Path: ".env", After: &change.Version{Mode: 0o644}, Omitted: change.Ignored},
		{Path: "key", Before: file("k\n"), After: &change.Version{Mode: 0o600, Data: []byte("k\n")}},
	})}
	d.Files = append(d.Files, change.FileDetail{File: change.File{Path: "empty", Status: change.Added, Folder: true}}, unnumbered())
	var patch bytes.Buffer
	leftOut, err := Patch(&patch, d, "")
	must(t, err)
	if diff := cmp.Diff([]string{".env: ignored", "key: mode 644 → 600", "empty: a folder, added", "log.txt: its line numbers are not known"}, leftOut); diff != "" || patch.Len() > 0 {
		t.Errorf("%s\n%s", diff, &patch)
	}
}
