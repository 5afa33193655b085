package change

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAGatedCallLandsWholeOrLeavesNothing(t *testing.T) {
	inAnyTree(t, func(t *rapid.T, store *Store, dir string) {
		private, err := store.NewCopy(t.Context(), dir, "", CopyOptions{})
		check(t, err)
		defer func() { check(t, private.Remove()) }()
		workspace, inside := store.Track(dir, TrackOptions{}), private.Scratch().Track(private.Dir, TrackOptions{HeldFor: dir})
		defer workspace.Close()
		defer inside.Close()

		for range rapid.IntRange(1, 3).Draw(t, "calls") {
			want := contents(t, dir)
			anyCall(t, inside)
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
