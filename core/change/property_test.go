package change

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// seeded makes a property test repeatable, unless -rapid.seed is given.
func seeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		check(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

// mutate makes some writes and deletions in dir, announcing each to before.
func mutate(t *rapid.T, dir string, before func(abs string)) {
	names := []string{"a", "b", "中 文", "-x\n"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\\")
	}
	for range rapid.IntRange(0, 6).Draw(t, "writes") {
		rel := strings.Join(rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "path"), "/")
		if _, blocker, _ := lstatBelow(dir, rel); blocker != "" {
			before(filepath.Join(dir, blocker))
			check(t, os.Remove(filepath.Join(dir, blocker)))
		}
		name := filepath.Join(dir, rel)
		before(name)
		_ = filepath.WalkDir(name, func(inner string, _ fs.DirEntry, _ error) error {
			before(inner)
			return nil
		})
		check(t, os.RemoveAll(name))
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		switch rapid.SampledFrom([]string{"file", "file", "link", "folder", "nothing"}).Draw(t, "kind") {
		case "file":
			check(t, os.WriteFile(name, rapid.SliceOfN(rapid.SampledFrom([]byte("a\n\r\x00\xff")), 0, 4).Draw(t, "data"), 0o600))
			check(t, os.Chmod(name, rapid.SampledFrom([]fs.FileMode{0o644, 0o400, 0o755}).Draw(t, "mode")))
		case "link":
			check(t, os.Symlink(rapid.SampledFrom(names).Draw(t, "target"), name))
		case "folder":
			check(t, os.Mkdir(name, 0o750))
		}
	}
}

// inAnyTree checks a property in a fresh workspace with random content.
func inAnyTree(t *testing.T, property func(t *rapid.T, store *Store, dir string)) {
	base := t.TempDir()
	store := NewStore(filepath.Join(base, "home"))
	seeded(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		check(t, err)
		defer os.RemoveAll(dir)
		mutate(t, dir, unannounced)
		property(t, store, dir)
	})
}

func unannounced(string) {}

// anyCall changes the tracker's folder as a shell or as file tools would.
func anyCall(t *rapid.T, tracker *Tracker) {
	if rapid.Bool().Draw(t, "by a shell") {
		check(t, tracker.Cover(t.Context()))
		mutate(t, tracker.dir, unannounced)
	} else {
		mutate(t, tracker.dir, func(abs string) { check(t, announce(t.Context(), tracker, abs)) })
	}
}

func withoutFolders(state map[string]string) map[string]string {
	state = maps.Clone(state)
	maps.DeleteFunc(state, func(_, description string) bool { return description[0] == 'd' })
	return state
}

func TestAnyEditsCanBeTakenBack(t *testing.T) {
	inAnyTree(t, func(t *rapid.T, store *Store, dir string) {
		states, steps := []map[string]string{contents(t, dir)}, [][]Edit{}
		tracker := store.Track(dir, TrackOptions{})
		defer tracker.Close()
		for range rapid.IntRange(1, 3).Draw(t, "steps") {
			anyCall(t, tracker)
			states, steps = append(states, contents(t, dir)), append(steps, step(t, tracker))
		}
		rewound := contents(t, dir)
		if change := finish(t, tracker); change != nil {
			rewound = rewind(t, store, change.ID, rewound)
		}
		equal(t, rewound, states[0])

		for i, edits := range slices.Backward(steps) {
			for j, edit := range edits {
				edits[j].Before, edits[j].After = edit.After, edit.Before
			}
			check(t, tracker.Apply(t.Context(), edits))
			equal(t, withoutFolders(contents(t, dir)), withoutFolders(states[i]))
		}
	})
}

func anyText() *rapid.Generator[[]byte] {
	pieces := rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "b\n", "c\n", "d\n", "\n", "a\r\n", "a", "\r", "\xff\n", "@@ -1 +1 @@\n", noNewline + "\n"})
	return rapid.Map(rapid.SliceOfN(pieces, 0, 60), func(parts []string) []byte { return []byte(strings.Join(parts, "")) })
}

func TestPatchInvertsDiff(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		var before, after []byte
		for range 4 {
			common := anyText().Draw(t, "common")
			before = slices.Concat(before, common, anyText().Draw(t, "before"))
			after = slices.Concat(after, common, anyText().Draw(t, "after"))
			got, err := Patch(before, Unified(Diff(before, after)))
			check(t, err)
			equal(t, got, after)
		}
	})
}
