//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"dshkit/core/change"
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

func TestAHeldFileThatIsTooLargeIsKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(`head -c 33554433 /dev/zero >big; echo 1 >small`)), done)
	id := r.run(0, "work", "--hold").Get("change.id").Str
	r.checkNoCopy()
	r.review(3, "accept")
	r.review(0, "accept", "--file", "small")
	_, kept, _ := strings.Cut(r.review(0, "show", id).Get("notes.0").Str, "copy it from ")
	info, err := os.Stat(kept)
	r.must(err)
	r.equal("the size", info.Size(), int64(change.MaxFileSize+1))
}
