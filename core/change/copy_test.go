package change

import (
	"os"
	"path/filepath"
	"testing"

	"dshkit/core"
)

func (s space) copyOf(rel string) space {
	s.t.Helper()
	dir, err := Copy(s.t.Context(), s.path(rel), s.path("../copy"), CopyOptions{})
	check(s.t, err)
	s.dir = dir
	return s
}

func TestCopyHoldsTheWholeProject(t *testing.T) {
	s := newSpace(t, `mkdir -p pkg/a node_modules empty locked; echo 1 >pkg/a/x; echo node_modules >.gitignore; chmod 750 pkg/a/x
		ln -s ../pkg/a node_modules/a; seq 20000 >locked/f; chmod 555 locked; touch -t 200102030405 pkg/a/x pkg`+commitAll+"echo 2 >staged; git add staged")
	copied := s.copyOf("pkg/a")
	equal(t, copied.dir, s.path("../copy/pkg/a"))
	equal(t, contents(t, s.path("../copy")), contents(t, s.dir))
	for _, name := range []string{"pkg/a/x", "pkg"} {
		info, err := os.Stat(s.path("../copy/" + name))
		check(t, err)
		equal(t, info.ModTime().Year(), 2001)
	}
	equal(t, copied.sh("git status --porcelain; git log --format=%s; ls ../../.git/objects"), "A  staged\nfirst\ninfo\n")
	check(t, RemoveCopy(s.path("../copy")))
	equal(t, exists(s.path("../copy")), false)
}

func TestLinksInACopy(t *testing.T) {
	s := newSpace(t, `echo real >a; echo out >../out; ln -s "$PWD" ../alias; mkdir d
		ln -s "$PWD/a" absolute; ln -s "../../${PWD##*/}/a" d/around; ln -s "${PWD%/*}/alias/a" aliased; ln -s ../out away; ln -s "$PWD/later" dangling`)
	dest := filepath.Join(t.TempDir(), "copy")
	_, err := Copy(t.Context(), s.dir, dest, CopyOptions{})
	check(t, err)
	equal(t, shell(t, dest, "echo own | tee a >later; cat absolute d/around aliased dangling away"), "own\nown\nown\nown\nout\n")
}

func TestCopyLeavesOut(t *testing.T) {
	s := newSpace(t, "mkdir state skipped; touch a state/x skipped/x; mkfifo pipe")
	opts := CopyOptions{Home: s.path("state"), Skip: func(abs string) bool { return abs == s.path("skipped") }}
	check(t, os.Mkdir(s.path("copy"), 0o700))
	_, err := Copy(t.Context(), s.dir, s.path("copy"), opts)
	check(t, err)
	equal(t, s.sh("ls -A copy"), "a\n")
	_, err = Copy(t.Context(), s.dir, s.path("copy"), opts)
	wantCode(t, err, core.Usage, "not empty")
}

func TestCopyRefusesTooMuch(t *testing.T) {
	s := newSpace(t, ": >huge")
	check(t, os.Truncate(s.path("huge"), maxCopyBytes+1))
	_, err := Copy(t.Context(), s.dir, s.path("../copy"), CopyOptions{})
	wantCode(t, err, core.TooLarge, "20 GiB")
	equal(t, exists(s.path("../copy")), false)
}

func TestCopyForgivesOnlyIgnoredThingsThatCannotBeRead(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	s := newSpace(t, "echo db >.gitignore; mkdir -m 0 db")
	check(t, RemoveCopy(s.copyOf(".").dir))
	s.sh("touch source; chmod 0 source")
	_, err := Copy(t.Context(), s.dir, s.path("../copy"), CopyOptions{})
	wantCode(t, err, core.IO, "source")
	equal(t, exists(s.path("../copy")), false)
}

func TestCopyHasItsOwnGitDirectory(t *testing.T) {
	const origin = "mkdir origin; cd origin; echo 1 >a" + commitAll + "cd ..\n"
	for name, c := range map[string]struct{ script, project, checkout string }{
		"plain":           {"", "origin", "."},
		"linked worktree": {"git -C origin worktree add -q ../w", "w", "."},
		"of a bare clone": {"git clone -q --bare origin b.git; git -C b.git worktree add -q ../w", "w", "."},
		"sparse":          {"git -C origin worktree add -q ../w; git -C w sparse-checkout set d", "w", "."},
		"core.worktree":   {`git -C origin config core.worktree "$PWD/origin"`, "origin", "."},
		"submodule":       {"git init -q top; cd top; git -c protocol.file.allow=always submodule -q add ../origin sub; git commit -qm add", "top", "sub"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, origin+c.script)
			const state = "; git status --porcelain --branch; git log --format=%s"
			want := s.sh("cd " + c.project + state)
			original := s.sh("find . -type f | sort | xargs cksum")
			copied := s.copyOf(c.project)
			equal(t, copied.sh(":"+state), want)
			equal(t, copied.sh("cd "+c.checkout+"; echo 2 >a; git commit -qam second; git branch extra; git log --format=%s; git fsck"), "second\nfirst\n")
			equal(t, s.sh("find . -type f | sort | xargs cksum"), original)
		})
	}
}

func TestACopiedSubmoduleHasOneWorktree(t *testing.T) {
	s := newSpace(t, "mkdir ../lib; cd ../lib; echo 1 >a"+commitAll+"cd -; git init -q; git -c protocol.file.allow=always submodule add -q ../lib")
	dir, err := Copy(t.Context(), s.dir, t.TempDir(), CopyOptions{})
	check(t, err)
	equal(t, shell(t, dir, "git -C lib config --get-all core.worktree"), "..\n")
}
