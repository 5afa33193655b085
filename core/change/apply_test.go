package change

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"dshkit/core"
)

func TestApply(t *testing.T) {
	s := newSpace(t, "printf 1 >a; chmod 600 a; printf 1 >x; mkdir -p gone/deep d/empty; printf 1 >gone/deep/b; printf 1 >f; printf 1 >d/c; ln -s gone l")
	first, tracker := contents(t, s.dir), s.track()
	check(t, tracker.Apply(t.Context(), []Edit{
		{Path: "a", Before: file("1"), After: file("2")},
		{Path: "d", After: link("a")},
		{Path: "d/c", Before: file("1")},
		{Path: "f", Before: file("1")},
		{Path: "f/inner", After: file("3")},
		{Path: "gone/deep/b", Before: file("1")},
		{Path: "l", Before: link("gone")},
		{Path: "l/deep", After: file("4")},
		{Path: "x", Before: file("1"), After: &Version{Mode: 0o755, Data: []byte("1")}},
	}))
	got := contents(t, s.dir)
	equal(t, got["f"][0] == 'd' && got["l"][0] == 'd', true)
	delete(got, "f")
	delete(got, "l")
	equal(t, got, map[string]string{"a": "-rw------- 2", "d": "Lrwxrwxrwx a", "f/inner": "-rw-r--r-- 3", "l/deep": "-rw-r--r-- 4", "x": "-rwxr-xr-x 1"})
	equal(t, rewind(t, s.store, finish(t, tracker).ID, contents(t, s.dir)), first)
}

func TestApplyRefusesAndTouchesNothing(t *testing.T) {
	add := func(path string) []Edit { return []Edit{{Path: path, After: file("x")}} }
	cases := []struct {
		edits   []Edit
		code    core.Code
		mention string
	}{
		{add("../out/x"), core.Rejected, "../out/x"},
		{add("d/.GIT/config"), core.Rejected, ".GIT"},
		{add("state/changes/x"), core.Rejected, "state"},
		{add("STATE/x"), core.Rejected, "STATE"},
		{add("repo/hooks/pre-commit"), core.Rejected, "repo"},
		{add("out/x"), core.Rejected, "link out"},
		{append(add("new/x"), Edit{Path: "new", After: link("../out")}), core.Rejected, "link new"},
		{append(add("new/x"), add("new")...), core.Rejected, "both"},
		{append(add("new"), add("new")...), core.Rejected, "twice"},
		{[]Edit{{Path: "b", Before: file(""), Omitted: Ignored}}, core.Rejected, "ignored"},
		{[]Edit{{Path: "new", After: &Version{Mode: fs.ModeDevice}}}, core.Rejected, "new"},
		{add("pipe"), core.Rejected, "pipe"},
		{add("b"), core.Stale, "b"},
		{add("b/x"), core.Stale, "b/x"},
		{add("d"), core.Stale, "d"},
		{[]Edit{{Path: "b", Before: file("old")}, {Path: "absent", Before: file("")}}, core.Stale, "b, absent"},
		{[]Edit{{Path: "out", Before: file("../out")}}, core.Stale, "out"},
		{append(add("new/x"), add("new/"+strings.Repeat("long", 100))...), core.IO, "long"},
		{[]Edit{{Path: "d/c", Before: file("1")}, {Path: "z", After: link("")}}, core.IO, "z"},
	}
	s := newSpace(t, "printf 1 >a; printf 1 >b; mkdir -m 750 d; mkdir ../out repo; printf 1 >d/c; ln -s ../out out; mkfifo pipe; echo 'gitdir: repo' >.git")
	s.store = NewStore(s.path("state"))
	visible := func() map[string]string {
		all := contents(t, s.path(".."))
		for name := range all {
			if strings.Contains(name, "/state") {
				delete(all, name)
			}
		}
		return all
	}
	first := visible()
	for _, c := range cases {
		tracker := s.track()
		err := tracker.Apply(t.Context(), append([]Edit{{Path: "a", Before: file("1"), After: file("2")}}, c.edits...))
		wantCode(t, err, c.code, c.mention)
		equal(t, visible(), first)
		equal(t, finish(t, tracker), nil)
	}
}

func TestApplyInACopyUnderHome(t *testing.T) {
	s := newSpace(t, "")
	s.store = NewStore(s.path(".."))
	tracker := s.track()
	check(t, tracker.Apply(t.Context(), []Edit{{Path: "a", After: file("1\n")}}))
	equal(t, outline(finish(t, tracker)), []string{"added a +1 -0"})
}

func TestCheckPath(t *testing.T) {
	for _, path := range []string{
		"", ".", "..", "/etc/x", "a/../b", "a//b", "./a", "a/", "a\x00", `..\x`, ".git", "a/.Git/x", ".git./x", ".git /x",
		"GIT~1/x", ".git::$INDEX_ALLOCATION/x", ".g\u200cit/x", `a\.git\x`,
	} {
		wantCode(t, CheckPath(path), core.Rejected, "")
	}
	for _, path := range []string{"a", ".gitignore", ".github/ci.yml", "a.git/x", "..a", "中 文/-x"} {
		check(t, CheckPath(path))
	}
}

func TestRead(t *testing.T) {
	s := newSpace(t, "mkdir d; printf 1 >d/a; ln -s d l; mkfifo pipe; : >huge")
	for path, want := range map[string]*Version{"d/a": file("1"), "l": link("d"), "d": nil, "no/such": nil, "d/a/x": nil} {
		got, err := Read(s.dir, path)
		check(t, err)
		equal(t, got, want)
	}
	check(t, os.Truncate(s.path("huge"), MaxFileSize+1))
	for path, code := range map[string]core.Code{"l/a": core.Rejected, "pipe": core.Rejected, "../x": core.Rejected, "huge": core.TooLarge} {
		_, err := Read(s.dir, path)
		wantCode(t, err, code, path)
	}
}
