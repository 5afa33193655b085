package change

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
)

// write is a call of a file tool.
func (s space) write(tracker *Tracker, name, content string) {
	s.t.Helper()
	check(s.t, tracker.Write(s.t.Context(), s.path(name), func() error { return os.WriteFile(s.path(name), []byte(content), 0o644) }))
}

// begin starts a command that runs until end is called.
func (s space) begin(tracker *Tracker) (end func()) {
	s.t.Helper()
	end, err := tracker.BeginCommand(s.t.Context())
	check(s.t, err)
	return end
}

func (s space) command(tracker *Tracker, script string) {
	s.t.Helper()
	defer s.begin(tracker)()
	s.sh(script)
}

func (s space) undo(change *Change, selection Selection) error {
	stored, err := s.store.Find(change.ID)
	check(s.t, err)
	_, err = s.store.Undo(s.t.Context(), []*Stored{stored}, selection)
	return err
}

func TestParallelRunsRecordTheirOwnWork(t *testing.T) {
	for name, c := range map[string]struct {
		work         func(s space, a, b *Tracker)
		wantA, wantB []string
	}{
		"a file tool during a command": {func(s space, a, b *Tracker) {
			defer s.begin(a)()
			s.write(b, "b", "1\n")
			s.write(b, "b", "1\n2\n")
			s.sh("echo 1 >a")
		}, []string{"added a +1 -0"}, []string{"added b +2 -0"}},
		"commands in turn": {func(s space, a, b *Tracker) {
			s.command(a, "echo 1 >a")
			s.command(b, "rm old; mkdir d; echo 1 >d/b")
			s.command(a, "echo 2 >>a")
		}, []string{"added a +2 -0"}, []string{"added d/b +1 -0", "deleted old +0 -1"}},
		"one file in turn": {func(s space, a, b *Tracker) {
			s.write(a, "old", "0\n1\n")
			s.command(b, "echo 2 >>old; echo 3 >>old")
		}, []string{"modified old +1 -0"}, []string{"modified old +2 -0"}},
		"one file, there and back": {func(s space, a, b *Tracker) {
			s.write(a, "old", "0\n1\n")
			s.write(b, "old", "0\n1\n2\n")
			s.write(a, "old", "0\n1\n2\n3\n")
		}, []string{"modified old +3 -0 shared"}, []string{"modified old +1 -0"}},
		"a command inside a command": {func(s space, a, b *Tracker) {
			defer s.begin(a)()
			s.command(b, "echo 1 >b")
			s.sh("echo 1 >a")
		}, []string{"added a +1 -0", "added b +1 -0 shared"}, []string{"added b +1 -0 shared"}},
		"a command that has not ended": {func(s space, a, b *Tracker) {
			s.begin(b)
			s.command(a, "echo 1 >a")
		}, []string{"added a +1 -0 shared"}, []string{"added a +1 -0 shared"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpace(t, "echo 0 >old")
			a, b := s.track(), s.track()
			c.work(s, a, b)
			equal(t, outline(finish(t, a)), c.wantA)
			equal(t, outline(finish(t, b)), c.wantB)
		})
	}
}

func TestARunThatCameAndWentIsLeftOut(t *testing.T) {
	s := newSpace(t, "mkdir sub")
	slow, quick := s.track(), s.store.Track(s.path("sub"), TrackOptions{})
	s.command(slow, "echo 1 >a")
	s.command(quick, "echo 1 >sub/b")
	equal(t, outline(finish(t, quick)), []string{"added b +1 -0"})
	made := finish(t, slow)
	equal(t, outline(made), []string{"added a +1 -0"})
	check(t, s.undo(made, Selection{}))
	equal(t, s.sh("find . -type f"), "./sub/b\n")
}

func TestACommandStartsFromWhatAFinishedRunLeft(t *testing.T) {
	s := newSpace(t, "echo 0 >f")
	slow, quick := s.track(), s.track()
	s.command(slow, "true")
	s.command(quick, "echo 1 >>f")
	finish(t, quick)
	s.write(slow, "a", "1\n")
	s.command(slow, "echo 2 >>f")
	check(t, s.undo(finish(t, slow), Selection{}))
	equal(t, s.sh("cat *"), "0\n1\n")
}

func TestAHalfWrittenFileIsNotAnotherRunsWork(t *testing.T) {
	s := newSpace(t, "")
	a, b := s.track(), s.track()
	end, scanned := s.begin(a), make(chan bool)
	check(t, b.Write(t.Context(), s.path("b"), func() error {
		s.sh(": >b")
		go func() {
			end()
			close(scanned)
		}()
		s.sh("sleep 0.1; echo 1 >b")
		return nil
	}))
	<-scanned
	equal(t, finish(t, a), nil)
}

func TestRunsThatTookTurnsAreUndoneInTurn(t *testing.T) {
	s := newSpace(t, "echo 0 >f")
	a, b := s.track(), s.track()
	s.command(b, "true")
	s.command(a, "echo 1 >>f")
	s.command(b, "echo 2 >>f")
	first, second := finish(t, a), finish(t, b)
	wantCode(t, s.undo(first, Selection{}), core.Stale, "changed since: f")
	check(t, s.undo(second, Selection{}))
	check(t, s.undo(first, Selection{}))
	equal(t, s.sh("cat f"), "0\n")
}

func TestASharedFileIsUndoneOnlyOnPurpose(t *testing.T) {
	for _, allowed := range []Selection{{Files: []string{"d/f"}}, {Force: true}} {
		s := newSpace(t, "mkdir d")
		a, b := s.covered(), s.covered()
		s.sh("echo 1 >d/f")
		made := finish(t, a)
		finish(t, b)
		for _, refused := range []Selection{{}, {Files: []string{"d"}}, {Files: []string{"."}}} {
			wantCode(t, s.undo(made, refused), core.Stale, "may be its work: d/f")
		}
		check(t, s.undo(made, allowed))
		equal(t, s.sh("ls d"), "")
	}
}

func TestASharedFileStaysSharedWhenTheOtherChangeIsPruned(t *testing.T) {
	s := newSpace(t, "")
	a, b := s.covered(), s.covered()
	s.sh("echo 1 >f")
	check(t, s.store.removeRecord(finish(t, b).ID))
	wantCode(t, s.undo(finish(t, a), Selection{}), core.Stale, "may be its work: f")
}

func TestManyRunsInOneWorkspace(t *testing.T) {
	s := newSpace(t, "")
	var runs errgroup.Group
	made := make([]*Change, 32)
	for i := range made {
		runs.Go(func() error {
			tracker, name := s.track(), s.path(fmt.Sprint(i))
			end, err := tracker.BeginCommand(t.Context())
			if err != nil {
				return err
			}
			if err := tracker.Write(t.Context(), name, func() error { return os.WriteFile(name, []byte("1\n"), 0o644) }); err != nil {
				return err
			}
			end()
			made[i], err = tracker.Finish(t.Context(), Origin{})
			return err
		})
	}
	check(t, runs.Wait())
	for i, change := range made {
		equal(t, outline(change), []string{fmt.Sprintf("added %d +1 -0", i)})
	}
}
