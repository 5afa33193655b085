//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheRestOfAHeldFileOutlivesAnUndoOfItsFirstHunk(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(`seq 40 | sed 's/^5$/five/; s/^30$/thirty/' >n`)), done)
	r.shell(`seq 40 >n`)
	session := r.run(0, "work", "--hold").Get("sessionId").Str
	r.review(0, "accept", "--hunk", r.review(0, "show").Get("files.0.hunks.0.id").Str)
	r.equal("the session", r.review(0, "show", session).Get("[state,files.#.added]").Raw, `["held",[2]]`)
	r.review(0, "undo")
	r.review(0, "accept")
	r.equal("the file", r.shell(`grep '[a-z]' n`), "thirty\n")
	r.review(0, "undo", session+"@1")
	r.equal("after undo", r.read("n"), r.shell(`seq 40`))
}

func TestReviewFromASubfolder(t *testing.T) {
	t.Parallel()
	needPrograms(t, "git")
	r := newRig(t)
	r.shell(`mkdir src; echo 1 | tee a b src/a; git init -q`)
	id := r.capture(`echo 2 | tee a b src/a`)
	r.equal("the list", r.review(0, "list", "-C", "src").Get("changes.0.id").Str, id)
	for path, want := range map[string]string{"a": "src/a", "../a": "a", ".": "src/a", r.path("src/a"): "src/a"} {
		r.equal(path, r.review(0, "show", "-C", "src", "--file", path).Get("files.#.path").Raw, `["`+want+`"]`)
	}
	r.review(0, "undo", "-C", "src", "--file", "a")
	r.equal("the files", r.shell(`cat a src/a`), "2\n1\n")

	r.shell(`git init -q other`)
	r.review(2, "undo", "-C", "other")
}

func TestLargeHeldFilesAreAcceptedAndUndone(t *testing.T) {
	t.Parallel()
	const large = `head -c 33554433 /dev/zero`
	r := newRig(t, step(bash(large+` >new; echo 1 >>grows; rm goes`)), done)
	r.shell(large + ` | tee goes >grows`)
	sums := func() string { return r.shell(`wc -c * | awk '$2 != "total" { print $1, $2 }'`) }
	first := sums()
	r.run(0, "work", "--hold")
	r.checkNoCopy()

	r.shell(`touch -r grows ../time; touch grows`)
	r.contains(r.review(3, "accept").Get("error.message").Str, "changed since: grows")
	r.shell(`touch -r ../time grows`)
	r.review(0, "accept", "--file", "new")
	r.equal("restorable", r.review(0, "accept").Get("files.#.restorable").Raw, `[true,true]`)
	r.equal("accepted", sums(), "33554435 grows\n33554433 new\n")

	r.review(0, "undo", "last")
	r.equal("after undo", sums(), first)
	r.shell(`printf x | dd of=goes conv=notrunc 2>/dev/null`)
	r.contains(r.review(3, "undo").Get("error.message").Str, "changed since: goes")
}

func TestARevisionKeepsTheCheck(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(`echo good >a`)), done, step(bash(`echo 1 >b`)), done)
	r.run(0, "work", "--hold", "--verify", "grep good a")
	r.review(2, "reject", "--verify", "true")
	r.equal("the check", r.review(0, "reject", "--revise", "--reason", "add b").Get("verify.[command,passed]").Raw, `["grep good a",true]`)
}

func TestFilesAsPeopleSaveThemAreReviewedAlike(t *testing.T) {
	for name, saved := range map[string]func(string) string{
		"clean":            func(text string) string { return text },
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"a BOM":            func(text string) string { return "\ufeff" + text },
		"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"blank lines":      func(text string) string { return "\n" + text + "\n\n" },
		"Chinese text":     strings.NewReplacer("same", "不变").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := func(first, last string) string {
				return saved(fmt.Sprint(first, "\n", strings.Repeat("same\n", 9), last, "\n"))
			}
			r := newRig(t)
			r.write(".gitignore", saved("secret\n"))
			r.write("文 件", text("a", "b"))
			r.write("../next", text("A", "B"))
			r.capture(`cp ../next '文 件'; echo 1 >secret`)
			files := r.review(0, "show").Get("files")
			r.equal("the files", files.Get("#.[path,added,removed,omitted]").Raw, `[["secret",0,0,"ignored"],["文 件",2,2]]`)
			r.review(0, "undo", "--hunk", files.Get("1.hunks.1.id").Str)
			r.equal("the file", r.read("文 件"), text("A", "b"))
		})
	}
}
