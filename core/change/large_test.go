package change

import (
	"errors"
	"testing"
)

// holdLarge holds what a script does in a copy, in a store for which five bytes are too many.
func (s space) holdLarge(start *Stored, script string) *Stored {
	s.store.limits.file = 4
	private, err := s.store.NewCopy(s.t.Context(), s.dir, "", CopyOptions{})
	check(s.t, err)
	tracker := s.store.Track(private.Dir, TrackOptions{HeldFor: s.dir})
	if start != nil {
		check(s.t, tracker.Restore(s.t.Context(), start))
	}
	check(s.t, tracker.Cover(s.t.Context()))
	shell(s.t, private.Dir, script)
	held, err := s.store.Find(finish(s.t, tracker).ID)
	check(s.t, errors.Join(err, private.Remove()))
	return held
}

const largeFiles = "echo large >goes; echo large >shrinks; echo large >changes; echo 1 >grows"

func TestLargeFilesOutliveARevisionAnAcceptAndAnUndo(t *testing.T) {
	s := newSpace(t, largeFiles)
	first := contents(t, s.dir)
	held := s.holdLarge(s.holdLarge(nil, "rm goes; echo 1 >shrinks; echo other >changes"), "echo large >grows; cp changes new")
	made, err := s.store.Accept(t.Context(), held, Selection{})
	check(t, err)
	equal(t, s.sh("grep . *"), "changes:other\ngrows:large\nnew:other\nshrinks:1\n")
	check(t, s.undo(made, Selection{}))
	equal(t, contents(t, s.dir), first)
}

func TestLargeFilesComeBackThoughIgnoredSinceTheyWereHeld(t *testing.T) {
	s := newSpace(t, largeFiles)
	held := s.holdLarge(nil, "rm goes; echo other >changes")
	s.sh("echo '*s' >.gitignore")
	first := contents(t, s.dir)
	made, err := s.store.Accept(t.Context(), held, Selection{})
	check(t, err)
	check(t, s.undo(made, Selection{}))
	equal(t, contents(t, s.dir), first)
}

func TestLargeFilesComeBackIfAnAcceptFails(t *testing.T) {
	s := newSpace(t, largeFiles)
	first := contents(t, s.dir)
	held := s.holdLarge(nil, "rm goes; echo other >changes; echo large >grows")
	detail, err := held.Detail()
	check(t, err)
	p, tracker, failure := newPlan(rawPath(s.dir), false), s.track(), errors.New("the disk is full")
	_, err = p.take(held, detail.Files, Selection{}, nil)
	check(t, err)
	checked, edits, err := tracker.prepareApply(t.Context(), p)
	check(t, err)
	equal(t, errors.Is(tracker.apply(t.Context(), checked, edits, func() error { return failure }), failure), true)
	check(t, tracker.Close())
	equal(t, contents(t, s.dir), first)

	_, err = s.store.Accept(t.Context(), held, Selection{})
	check(t, err)
}
