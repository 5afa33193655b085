package change

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"dshkit/core"
)

// settle waits until stamps can be trusted, so that a test goes through the stat cache.
func settle() { time.Sleep(60 * time.Millisecond) }

func TestShellChangesAreSeenAndCanBeUndone(t *testing.T) {
	cases := []struct {
		name, before, during string
		want                 []string
	}{
		{"outside git", "echo 1 >a; echo 2 >b", "echo 3 >>a; rm b; mkdir -p d/e; echo 4 >d/e/c",
			[]string{"modified a +1 -0", "deleted b +0 -1", "added d/e/c +1 -0"}},
		{"line ends under autocrlf", "echo x >a" + commitAll + "git config core.autocrlf true", `printf 'x\r\n' >a`,
			[]string{"modified a +1 -1"}},
		{"mixed line ends under a filter", `printf 'a\r\nb\n' >a; echo '* text eol=crlf' >.gitattributes` + commitAll, "rm a",
			[]string{"deleted a +0 -2"}},
		{"assume-unchanged", "echo 1 >a" + commitAll + "git update-index --assume-unchanged a", "echo 2 >a", []string{"modified a +1 -1"}},
		{"skip-worktree", "echo 1 >a" + commitAll + "git update-index --skip-worktree a", "echo 2 >a", []string{"modified a +1 -1"}},
		{"ignored file", "echo .env >.gitignore; echo K=1 >.env" + commitAll, "echo K=2 >.env", []string{"modified .env +0 -0 ignored"}},
		{"nested repository", "echo 1 >a" + commitAll + "mkdir n; echo 1 >n/b; git -C n init -q; rm -r n/.git/*", "echo 2 >n/b",
			[]string{"modified n/b +1 -1"}},
		{"mode", "echo 1 >a" + commitAll, "chmod 600 a", []string{"modified a +0 -0"}},
		{"special mode bits", "echo 1 >a; chmod 4755 a; mkdir d", "rm a; chmod 1777 d", []string{"deleted a +0 -1", "modified d +0 -0 folder"}},
		{"empty folders", "mkdir gone", "rmdir gone; mkdir -p new/inner", []string{"deleted gone +0 -0 folder", "added new/inner +0 -0 folder"}},
		{"same size with the time put back", "echo 1 >a; touch -r a ../time" + commitAll, "echo 2 >a; touch -r ../time a",
			[]string{"modified a +1 -1"}},
		{"rename", "echo 1 >a; : >empty", "mv a b; mv empty void",
			[]string{"renamed b +0 -0 from a", "deleted empty +0 -0", "added void +0 -0"}},
		{"binary", `printf 'a\0b' >a`, `printf 'a\0c' >a`, []string{"modified a +0 -0 binary"}},
		{"links", "echo 1 >a; ln -s a l; mkdir ../out; ln -s ../out o", "rm l; ln -s nowhere l; echo 1 >o/x", []string{"modified l +1 -1"}},
		{"file and folder trade places", "echo 1 >a; mkdir b; echo 2 >b/c", "rm -r a b; mkdir a; echo 3 >a/d; echo 4 >b",
			[]string{"deleted a +0 -1", "added a/d +1 -0", "added b +1 -0", "deleted b/c +0 -1"}},
		{"folder turned into a link", "mkdir d ../out; echo 1 >d/a; echo 1 >../out/a", "rm -r d; ln -s ../out d",
			[]string{"added d +1 -0", "deleted d/a +0 -1"}},
		{"odd names", "echo 1 >'中 文'; echo 2 >'a\nb'", "rm '中 文' a*b", []string{"deleted a\nb +0 -1", "deleted 中 文 +0 -1"}},
		{"a folder that becomes ignored", "mkdir src; echo 1 >src/a", "echo src >.gitignore; rm src/a",
			[]string{"added .gitignore +1 -0", "deleted src/a +0 -1"}},
		{"a folder that stops being ignored", "mkdir data; echo 1 >data/a; echo data >.gitignore", "rm .gitignore",
			[]string{"deleted .gitignore +0 -1"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, c.before)
			first := contents(t, s.dir)
			settle()
			check(t, s.covered().Close())
			tracker := s.covered()
			s.sh(c.during)
			change := finish(t, tracker)
			equal(t, outline(change), c.want)
			equal(t, rewind(t, s.store, change.ID, contents(t, s.dir)), first)
		})
	}
}

func TestNothingChanged(t *testing.T) {
	s := newSpace(t, "echo 1 >a")
	idle := s.track()
	equal(t, step(t, idle), nil)
	equal(t, finish(t, idle), nil)
	equal(t, exists(s.store.home), false)

	tracker := s.covered()
	s.sh("echo 2 >a; mkfifo pipe; mkdir __pycache__; echo 1 >__pycache__/a.pyc")
	equal(t, step(t, tracker), []Edit{{Path: "a", Before: file("1\n"), After: file("2\n")}})
	s.sh("echo 1 >a")
	equal(t, finish(t, tracker), nil)
	equal(t, s.store.list(openDir), nil)
	equal(t, s.store.list(recordsDir), nil)
}

func TestCaptureLeavesGitAlone(t *testing.T) {
	s := newSpace(t, "echo 1 >a; echo 1 >x.log; echo '*.log' >.gitignore; echo '* filter=f' >.gitattributes"+commitAll+`
		git update-index --split-index
		printf '#!/bin/sh\ntouch ../ran\n' >.git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
		git config core.fsmonitor .git/hooks/post-index-change; git config filter.f.clean .git/hooks/post-index-change`)
	gitDir := contents(t, s.path(".git"))
	tracker := s.store.Track(s.dir, TrackOptions{Vars: []string{"GIT_DIR=" + s.path("../elsewhere")}})
	check(t, tracker.Cover(t.Context()))
	s.sh("echo 2 >a")
	equal(t, outline(finish(t, tracker)), []string{"modified a +1 -1"})
	equal(t, contents(t, s.path(".git")), gitDir)
	equal(t, exists(s.path("../ran")) || exists(s.path("../elsewhere")), false)
}

func TestRecordHoldsHeadAtBothEnds(t *testing.T) {
	s := newSpace(t, "echo 1 >a"+commitAll+"git pack-refs --all")
	tracker := s.covered()
	commits := strings.Fields(s.sh("git rev-parse HEAD; echo 2 >a; git commit -qam second; git rev-parse HEAD"))
	r := loadRecord(t, s.store, finish(t, tracker).ID)
	equal(t, []string{r.HeadBefore.Commit, r.HeadAfter.Commit}, commits)
	equal(t, r.Origin, Origin{SessionID: "session-1", Turn: 1, RunStatus: "completed"})
}

func TestFileToolsNeverWalk(t *testing.T) {
	s := newSpace(t, "echo 1 >a; echo 1 >other; echo 1 >target; ln -s target l; mkdir node_modules; echo 1 >node_modules/m; echo 1 >../out")
	tracker, outside := s.track(), filepath.Join(filepath.Dir(s.dir), "out")
	for _, name := range []string{"a", "l", "new/deep/b", "node_modules/m", "../out"} {
		check(t, announce(t.Context(), tracker, s.path(name)))
	}
	s.sh("mkdir -p new/deep; for f in a other l new/deep/b node_modules/m ../out; do echo 2 >$f; done")
	bare := &Version{Mode: 0o644}
	equal(t, step(t, tracker), []Edit{
		{Path: outside, Before: bare, After: bare, Omitted: Outside},
		{Path: "a", Before: file("1\n"), After: file("2\n")},
		{Path: "new/deep/b", After: file("2\n")},
		{Path: "node_modules/m", Before: bare, After: bare, Omitted: Ignored},
		{Path: "target", Before: file("1\n"), After: file("2\n")},
	})
	equal(t, step(t, tracker), nil)
	equal(t, outline(finish(t, tracker)), []string{
		"modified " + outside + " +0 -0 outside lost", "modified a +1 -1", "added new/deep/b +1 -0",
		"modified node_modules/m +0 -0 ignored", "modified target +1 -1",
	})
	equal(t, s.store.list(snapshotsDir), nil)
}

func TestTouchAndCoverCombine(t *testing.T) {
	s := newSpace(t, "mkdir d node_modules; echo 1 >d/a; echo 1 >node_modules/m; mkdir .git; echo 1 >.git/x; echo node_modules >.gitignore")
	tracker := s.track()
	check(t, announce(t.Context(), tracker, s.path("d/a")))
	s.sh("echo 2 >d/a")
	check(t, tracker.Cover(t.Context()))
	check(t, announce(t.Context(), tracker, s.path("node_modules/m")))
	check(t, announce(t.Context(), tracker, s.path(".git/x")))
	s.sh("echo 3 >d/b; echo 2 >node_modules/m; echo 2 >.git/x")
	change := finish(t, tracker)
	equal(t, outline(change), []string{"modified .git/x +0 -0 ignored", "modified d/a +1 -1", "added d/b +1 -0", "modified node_modules/m +0 -0 ignored"})
	equal(t, change.NotCovered, []Gap{{"node_modules", Ignored}})
}

func TestIgnoredContentStaysHiddenWhenRulesChange(t *testing.T) {
	s := newSpace(t, "echo .env >.gitignore; echo K=1 >.env")
	tracker := s.covered()
	s.sh("rm .gitignore")
	step(t, tracker)
	s.sh("echo K=2 >.env")
	equal(t, step(t, tracker), []Edit{{Path: ".env", Before: &Version{Mode: 0o644}, After: &Version{Mode: 0o644}, Omitted: Ignored}})
}

func TestOwnFilesAreNoPartOfAChange(t *testing.T) {
	s := newSpace(t, `echo '{"kind":"cassette"}' >old.jsonl`)
	s.store = NewStore(s.path(".dshkit"))
	tracker := s.covered(s.path("out/answer.md"), s.path("tmp"), filepath.Dir(s.dir))
	check(t, announce(t.Context(), tracker, s.path("tmp/x")))
	s.sh(`mkdir out tmp tapes; echo 1 >out/answer.md; echo 1 >tmp/x; echo 1 >.dshkit-1.tmp; echo 1 >.dshkit/x; rm old.jsonl
		printf '\357\273\277{"kind":"cassette"}' >tapes/new.jsonl; echo '{}' >data.jsonl`)
	equal(t, outline(finish(t, tracker)), []string{"added data.jsonl +1 -0"})
}

func TestLimitsAreReported(t *testing.T) {
	s := newSpace(t, "printf %020d 0 >big; printf %09d 0 >over; printf %08d 0 >within; echo 1 >small; mkdir node_modules; echo 1 >node_modules/m")
	s.store.limits.file, s.store.limits.walk = 10, 12
	tracker := s.covered()
	check(t, announce(t.Context(), tracker, s.path("over")))
	s.sh("echo 1 >>big; echo 1 >over; echo 2 >small; rm -r node_modules")
	change := finish(t, tracker)
	equal(t, outline(change), []string{
		"modified big +0 -0 too-large lost", "deleted node_modules +0 -0 folder ignored lost", "modified over +1 -1", "modified small +1 -1",
	})
	equal(t, change.NotCovered, []Gap{{"big", TooLarge}, {"node_modules", Ignored}})
}

func TestTooManyFiles(t *testing.T) {
	s := newSpace(t, "mkdir few many; touch few/a; cd many; touch 1 2 3 4 5 6 7 8 9")
	s.store.limits.entries = 8
	tracker := s.covered()
	s.sh("rm many/[1-8]")
	change := finish(t, tracker)
	equal(t, outline(change), nil)
	equal(t, change.NotCovered[len(change.NotCovered)-1], Gap{"many", TooMany})
}

func TestManyGapsAreCounted(t *testing.T) {
	s := newSpace(t, "mkdir -p $(seq -f %g/node_modules 60)")
	tracker := s.covered()
	s.sh("touch a")
	change := finish(t, tracker)
	equal(t, []int{len(change.NotCovered), change.NotCoveredMore}, []int{50, 10})
}

func TestUnreadableIsListed(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	s := newSpace(t, "echo 1 >secret; mkdir shut open; echo 1 >shut/a; echo 1 >open/a; chmod 0 secret shut")
	tracker := s.covered()
	s.sh("rm -f secret; chmod 0 open")
	change := finish(t, tracker)
	equal(t, outline(change), []string{"modified open +0 -0 folder", "deleted secret +0 -0 unreadable lost"})
	equal(t, change.NotCovered, []Gap{{"open", Unreadable}, {"secret", Unreadable}, {"shut", Unreadable}})
}

func TestWorkspaceRemovedAltogether(t *testing.T) {
	s := newSpace(t, "echo 1 >a")
	tracker := s.covered()
	check(t, os.RemoveAll(s.dir))
	equal(t, outline(finish(t, tracker)), []string{"deleted a +0 -1"})
}

func TestCoverCanBeCancelled(t *testing.T) {
	s := newSpace(t, "echo 1 >a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, errors.Is(s.track().Cover(ctx), context.Canceled), true)
}

func TestResultShape(t *testing.T) {
	s := newSpace(t, "echo 1 >a")
	tracker := s.covered()
	s.sh("echo 2 >a")
	change := finish(t, tracker)
	data, err := json.Marshal(change)
	check(t, err)
	equal(t, string(data), `{"id":"`+change.ID+`","state":"applied","files":[`+
		`{"path":"a","status":"modified","added":1,"removed":1,"binary":false,"restorable":true}],"notCovered":[]}`)
}

func TestALaterRunReadsOnlyWhatChanged(t *testing.T) {
	s := newSpace(t, "echo 1 >same; echo 1 >changed; sleep 0.1") // long enough for the stamps to be trusted
	tracker := s.covered()
	s.sh("echo 2 >changed")
	_, cached, content, err := s.store.openSnapshot(shortHash(s.dir))
	check(t, err)
	defer content.close()
	scan := tracker.scanner(cached)
	check(t, scan.walk(t.Context()))
	equal(t, scan.unread, []string{"changed"})
}

func TestRulesPastTheLimitStopACommandButLoseNoChange(t *testing.T) {
	s := newSpace(t, "echo .env >.gitignore; echo 1 >a")
	tracker := s.covered()
	check(t, os.Truncate(s.path(".gitignore"), 9<<20))
	s.sh("echo secret >.env; echo 2 >a")
	made := finish(t, tracker)
	equal(t, [2]string{made.Files[0].Path, string(made.Files[0].Omitted)}, [2]string{".env", string(Ignored)})
	equal(t, strings.HasSuffix(strings.Join(made.Notes, ""), "counts as ignored"), true)
	wantCode(t, s.track().Cover(t.Context()), core.TooLarge, ".gitignore is larger than 8 MiB")
	check(t, s.undo(made, Selection{Files: []string{"a", ".env"}}))
	equal(t, s.sh("cat a"), "1\n")
}
