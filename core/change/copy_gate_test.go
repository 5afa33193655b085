package change

import (
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

func TestAGatedCallLandsWholeOrLeavesNothing(t *testing.T) {
	base := t.TempDir()
	store := NewStore(filepath.Join(base, "home"))
	seeded(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(base, "")
		check(t, err)
		defer os.RemoveAll(dir)
		mutate(t, dir, func(string) {})
		private, err := store.NewCopy(t.Context(), dir, "", CopyOptions{})
		check(t, err)
		defer func() { check(t, private.Remove()) }()
		workspace, inside := store.Track(dir, TrackOptions{}), private.Scratch().Track(private.Dir, TrackOptions{HeldFor: dir})
		defer workspace.Close()
		defer inside.Close()

		for range rapid.IntRange(1, 3).Draw(t, "calls") {
			want := contents(t, dir)
			if rapid.Bool().Draw(t, "by a shell") {
				check(t, inside.Cover(t.Context()))
				mutate(t, private.Dir, func(string) {})
			} else {
				mutate(t, private.Dir, func(abs string) { check(t, inside.Touch(t.Context(), abs)) })
			}
			proposal, err := private.Propose(t.Context(), inside)
			check(t, err)
			if rapid.Bool().Draw(t, "accepted") {
				want = contents(t, private.Dir)
				check(t, proposal.Land(t.Context(), workspace))
			} else {
				check(t, proposal.RollBack(t.Context()))
			}
			equal(t, contents(t, dir), want)
			equal(t, contents(t, private.Dir), want)
		}
	})
}
