//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"dshkit/core/llm/llmtest"
)

func (r *rig) reviewProcess(args ...string) *process {
	p := r.command(args...)
	p.Args[1] = "review"
	return p
}

// review runs `dshkit review` with --json, and expects status.
func (r *rig) review(status int, subcommand string, args ...string) gjson.Result {
	r.t.Helper()
	return r.reviewProcess(append([]string{subcommand, "--json"}, args...)...).start().exits(status).result()
}

func (r *rig) capture(script string) (id string) {
	r.t.Helper()
	return r.review(0, "capture", "--", "sh", "-ec", script).Get("change.id").Str
}

// refusesUndo expects an undo to fail with a code and a message, and to touch nothing.
func (r *rig) refusesUndo(code, message string, args ...string) {
	r.t.Helper()
	before := treeOf(r.dir)
	failure := r.review(3, "undo", args...).Get("error")
	r.equal("the code", failure.Get("code").Str, code)
	r.contains(failure.Get("message").Str, message)
	r.equal("the tree", treeOf(r.dir), before)
}

func (r *rig) states() string { return r.review(0, "list").Get("changes.#.state").Raw }

// treeOf describes all that is in a folder, .git included.
func treeOf(dir string) map[string]string {
	found := map[string]string{}
	_ = filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.Readlink(name)
			if info.Mode().IsRegular() {
				data, _ := os.ReadFile(name)
				content = string(data)
			}
			found[name[len(dir):]] = info.Mode().String() + " " + content
		}
		return nil
	})
	return found
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain")
		}
	}
}

func (r *rig) has(name string) bool {
	_, err := os.Lstat(r.path(name))
	return err == nil
}

const inGit = `git init -q; git config user.name n; git config user.email n@example.com; git add -A; git commit -qm first --allow-empty; `

// Each case is a way in which some tool has missed a change, or lost work to an undo.
func TestUndoAndRedoAreExact(t *testing.T) {
	needPrograms(t, "git")
	for name, c := range map[string]struct{ setup, work, files string }{
		"shell edits without git":   {`echo 1 >a; echo 2 >b`, `echo x >>a; rm b; echo 3 >c`, `["a","b","c"]`},
		"untracked output stays":    {inGit + `mkdir out; echo big >out/x`, `echo 1 >new`, `["new"]`},
		"staged work stays":         {`echo 1 >a; ` + inGit + `echo 2 >a; git add a; echo 3 >a`, `echo 4 >a`, `["a"]`},
		"line ends under autocrlf":  {`echo 1 >a; ` + inGit + `git config core.autocrlf true`, `printf '1\r\n' >a`, `["a"]`},
		"mixed line ends":           {`printf '1\r\n2\n' >a; echo '* text eol=crlf' >.gitattributes; ` + inGit, `echo 3 >>a`, `["a"]`},
		"assume-unchanged":          {`echo 1 >a; ` + inGit + `git update-index --assume-unchanged a`, `echo 2 >a`, `["a"]`},
		"skip-worktree":             {`echo 1 >a; ` + inGit + `git update-index --skip-worktree a`, `echo 2 >a`, `["a"]`},
		"an ignored file":           {`echo .env >.gitignore; echo 1 >.env; ` + inGit, `echo 2 >.env`, `[".env"]`},
		"a nested repository":       {inGit + `mkdir in; cd in; echo 1 >a; ` + inGit, `echo 2 >in/a`, `["in/a"]`},
		"a private mode":            {`echo 1 >a; chmod 644 a; ` + inGit, `chmod 600 a`, `["a"]`},
		"an empty folder":           {`mkdir -m 750 empty; ` + inGit, `rmdir empty`, `["empty"]`},
		"the same size and time":    {`echo 1 >a; touch -r a ../time; ` + inGit, `echo 2 >a; touch -r ../time a`, `["a"]`},
		"a split index":             {`echo 1 >a; ` + inGit + `git update-index --split-index`, `echo 2 >a`, `["a"]`},
		"names that are not ASCII":  {`echo 1 >'文 件'; ` + inGit, `echo 2 >'文 件'; echo 3 >é`, `["é","文 件"]`},
		"a rename":                  {`mkdir d; echo 1 >d/a`, `mv d e`, `["e/a"]`},
		"a file becomes a folder":   {`echo 1 >a`, `rm a; mkdir -p a/b; echo 2 >a/b/c`, `["a","a/b/c"]`},
		"read-only folders":         {`mkdir -p d/e; echo 1 >d/e/a; chmod 555 d/e d`, `chmod -R u+w d; rm -r d/e; chmod 500 d`, `["d","d/e/a"]`},
		"the workspace's own mode":  {`chmod 755 .`, `chmod 700 .`, `["."]`},
		"filters and hooks lie low": {`echo 1 >a; ` + inGit + `echo '* filter=f' >.gitattributes; git config filter.f.clean 'touch ran'; git config core.fsmonitor 'touch ran'; printf '#!/bin/sh\ntouch ran' >.git/hooks/post-index-change; chmod +x .git/hooks/*`, `echo 2 >a`, `["a"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, step(bash(c.work)), done)
			t.Cleanup(func() { _ = os.Chmod(r.path("d"), 0o700) })
			r.shell(c.setup)
			r.env = append(r.env, "GIT_DIR="+r.path(".git")) // which must not draw anything into the repository
			first := treeOf(r.dir)
			r.equal("the files", changedPaths(r.run(0, "work")), c.files)
			second := treeOf(r.dir)
			r.review(0, "undo")
			r.equal("after undo", treeOf(r.dir), first)
			r.review(0, "undo")
			r.equal("after redo", treeOf(r.dir), second)
			r.equal("the states", r.states(), `["applied","undone","applied"]`)
			r.equal("a filter or hook ran", r.has("ran"), false)
		})
	}
}

func TestAnEditChangesOnlyWhatWasAsked(t *testing.T) {
	for name, c := range map[string]struct{ setup, replacement, want string }{
		"CRLF":             {`printf 'a\r\nold\r\n' >f`, "x\ny", "-rw-r--r-- a\r\nx\r\ny\r\n"},
		"a BOM":            {`printf '\357\273\277old\n' >f`, "new", "-rw-r--r-- \ufeffnew\n"},
		"Windows-1252":     {`printf 'caf\351\nold\n' >f`, "new", "-rw-r--r-- caf\xe9\nnew\n"},
		"an executable":    {`echo old >f; chmod 750 f`, "new", "-rwxr-x--- new\n"},
		"a link":           {`echo old >target; ln -s target f`, "new", "-rw-r--r-- new\n"},
		"a literal dollar": {`echo old >f`, "$& $1", "-rw-r--r-- $& $1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, step(read("f")), step(edit("f", "old", c.replacement)), done)
			r.shell("umask 022; " + c.setup)
			first := treeOf(r.dir)
			files := r.run(0, "work").Get("change.files.#.path").Array()
			if len(files) != 1 {
				t.Fatalf("the change has %v; the tools said %q", files, r.toolResults())
			}
			r.equal("the file", treeOf(r.dir)["/"+files[0].Str], c.want)
			r.review(0, "undo")
			r.equal("after undo", treeOf(r.dir), first)
		})
	}
}

func TestAWriteSparesWhatWasSavedAfterTheRead(t *testing.T) {
	r := newRig(t)
	r.write("a", "old\n")
	script := llmtest.Sequence(step(read("a")), step(write("a", "the model's\n")), done)
	r.serve(func(request llmtest.Received) llmtest.Turn {
		if request.Messages[len(request.Messages)-1].CallID != "" {
			_ = os.WriteFile(r.path("a"), []byte("the user's\n"), 0o644)
		}
		return script(request)
	})
	r.run(0, "work")
	r.equal("the file", r.read("a"), "the user's\n")
}

// scatter makes some writes and deletions in dir.
func scatter(t *rapid.T, dir string) {
	names := []string{"a", "b", "中 文", "-x\n"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\\")
	}
	for range rapid.IntRange(1, 8).Draw(t, "writes") {
		name := dir
		for _, part := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "path") {
			if info, err := os.Lstat(name); err != nil || !info.IsDir() {
				_, _ = os.Remove(name), os.Mkdir(name, rapid.SampledFrom([]fs.FileMode{0o755, 0o700}).Draw(t, "folder"))
			}
			name = filepath.Join(name, part)
		}
		err := os.RemoveAll(name)
		switch rapid.SampledFrom([]string{"file", "file", "link", "folder", "nothing"}).Draw(t, "kind") {
		case "file":
			data := rapid.SliceOfN(rapid.SampledFrom([]byte("a\n\r\x00\xff")), 0, 4).Draw(t, "data")
			err = os.WriteFile(name, data, rapid.SampledFrom([]fs.FileMode{0o644, 0o400, 0o755}).Draw(t, "mode"))
		case "link":
			err = os.Symlink(rapid.SampledFrom(names).Draw(t, "target"), name)
		case "folder":
			err = os.Mkdir(name, 0o750)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnyChangeCanBeUndoneAndRedone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		r.must(seed.Set("1"))
	}
	next := filepath.Join(r.temp, "next")
	rapid.Check(t, func(t *rapid.T) {
		r.shell(`rm -rf "$PWD"/* ../tmp/next ../state`)
		scatter(t, r.dir)
		r.shell(`cp -Rp . ../tmp/next`)
		scatter(t, next)
		trees := []map[string]string{treeOf(r.dir), treeOf(next)}
		if r.capture(`rm -rf ./*; cp -Rp ../tmp/next/. .`) == "" {
			trees = trees[:0]
		}
		for _, want := range trees {
			undo := r.reviewProcess("undo")
			if err := undo.Run(); err != nil {
				t.Fatalf("%v: %s", err, &undo.stderr)
			}
			if diff := cmp.Diff(want, treeOf(r.dir)); diff != "" {
				t.Fatalf("-want +got:\n%s", diff)
			}
		}
	})
}

func TestAnUndoThatIsKilledHasNotHappened(t *testing.T) {
	r := newRig(t)
	r.shell(`mkdir -m 750 old empty; for i in $(seq 1000 1400); do echo $i >old/$i; done`)
	first := treeOf(r.dir)
	id := r.capture(`rm -r old empty; mkdir -m 700 new; echo 1 >new/a`)
	second := treeOf(r.dir)

	undo := r.reviewProcess("undo").start()
	eventually(t, func() bool { return r.has("old/1000") })
	_, _ = undo.Process.Kill(), undo.Wait()
	states := r.states()
	if states == `["applied","undone"]` { // it got through first
		r.equal("the tree", treeOf(r.dir), first)
		return
	}
	r.equal("the states", states, `["applied"]`)
	r.equal("the tree", treeOf(r.dir), second)
	r.review(0, "undo", id)
	r.equal("after another undo", treeOf(r.dir), first)
}

// waiting is a script that writes a file, then waits until that is gone or there is a ../go.
func waiting(name string) string {
	return fmt.Sprintf(`touch %s; while [ -e %[1]s ] && [ ! -e ../go ]; do sleep 0.02; done`, name)
}

func TestNoUndoUnderARun(t *testing.T) {
	r := newRig(t)
	r.write("sub/deep/keep", "")
	id := r.review(0, "capture", "-C", "sub", "--", "touch", "a").Get("change.id").Str
	for _, dir := range []string{".", "sub", "sub/deep"} {
		asked, answer := make(chan bool), make(chan bool)
		r.serve(func(llmtest.Received) llmtest.Turn {
			asked <- true
			<-answer
			return done
		})
		run := r.command("think", "-C", dir).start()
		<-asked
		r.refusesUndo("locked", "a run is working", id)
		close(answer)
		run.exits(0)
	}
	capture := r.reviewProcess("capture", "--", "sh", "-c", waiting("b")).start()
	eventually(t, func() bool { return r.has("b") })
	r.refusesUndo("locked", "a run is working", id)
	r.write("../go", "")
	capture.exits(0)
	r.review(0, "undo", id)
}

func TestOverlappingCommandsKeepEachOthersWork(t *testing.T) {
	r := newRig(t, step(bash("echo 2 >theirs")), done)
	slow := r.reviewProcess("capture", "--json", "--", "sh", "-c", waiting("mine")).start()
	eventually(t, func() bool { return r.has("mine") })
	quick := r.run(0, "work").Get("change.id").Str
	r.write("../go", "")
	made := slow.exits(0).result().Get("change")
	id := made.Get("id").Str
	r.equal("the shared files", made.Get("files.#(shared==true)#.path").Raw, `["theirs"]`)
	r.equal("the same, shown", r.review(0, "show", id).Get("files.#(shared==true)#.path").Raw, `["theirs"]`)

	r.refusesUndo("stale", "may be its work: theirs", id)
	r.contains(r.review(0, "undo", quick, "--force").Get("notes").Raw, "at the same time")
	r.equal("the other's file is there", r.has("mine"), true)
	r.equal("what is left to undo", r.review(0, "undo", id).Get("files.#.path").Raw, `["mine"]`)
}

func TestACaptureIsStoredHoweverItEnds(t *testing.T) {
	for signal, status := range map[os.Signal]string{os.Interrupt: "interrupted", os.Kill: "killed"} {
		r := newRig(t)
		r.shell(`git init -q in; echo 0 >in/a`)
		first := treeOf(r.dir)
		capture := r.reviewProcess("capture", "--", "sh", "-c", "echo 1 >in/a; "+waiting("b"))
		capture.Stdout, capture.Stderr = nil, nil // or Wait would wait for the orphan
		capture.start()
		eventually(t, func() bool { return r.has("b") })
		_, _ = capture.Process.Signal(signal), capture.Wait()
		listed := r.review(0, "list").Get("changes.0")
		r.equal("the change", []string{listed.Get("runStatus").Str, listed.Get("files.#.path").Raw}, []string{status, `["b","in/a"]`})
		r.review(0, "undo")
		r.equal("after undo", treeOf(r.dir), first)
	}
}

func TestTheStoreIsBounded(t *testing.T) {
	r := newRig(t, step(write("held", "1\n")), done)
	held := r.run(0, "work", "--hold").Get("change.id").Str
	old, recent := r.capture(`echo 1 >a`), r.capture(`echo 2 >a`)
	for _, id := range []string{held, old} {
		r.must(os.Chtimes(filepath.Join(r.home, "changes", "v1", "records", id), time.Time{}, time.Now().AddDate(0, 0, -40)))
	}
	kept := func(settings ...string) []string {
		r.env = append(r.env, settings...)
		return strings.Fields(r.reviewProcess("list", "--jq", ".changes[].id").start().exits(0).stdout.String())
	}
	r.write(".dshkit.yaml", "changes-max-age: 1s\nchanges-max-size: 1KB\n")
	r.must(os.WriteFile(filepath.Join(r.home, "config.yaml"), []byte("changes-max-age: 60d\n"), 0o600))
	r.equal("for 60 days", kept(), []string{recent, old, held})
	r.must(os.Remove(filepath.Join(r.home, "config.yaml")))
	r.equal("by default", kept(), []string{recent, held})

	kept("DSHKIT_CHANGES_MAX_SIZE=250KB")
	var big []string
	for i := range 4 {
		big = slices.Insert(big, 0, r.capture(fmt.Sprintf(`head -c 100000 /dev/urandom >big%d`, i)))
	}
	r.equal("under a cap", kept(), []string{big[0], big[1], held})
}

func TestAcceptInPartsAndUndo(t *testing.T) {
	r := newRig(t, step(bash(`seq 40 | sed 's/^5$/five\nmore/; s/^30$/thirty/' >n; mkdir -m 700 d; echo 3 >d/a; rm -r old`)), done)
	r.shell(`seq 40 >n; mkdir old; echo 1 >old/a; echo 2 >old/b`)
	first := treeOf(r.dir)
	run := r.run(0, "work", "--hold")
	id := run.Get("change.id").Str
	hunks := func() []gjson.Result { return r.review(0, "show", id).Get(`files.#(path=="n").hunks.#.id`).Array() }
	both := hunks()
	r.refusesUndo("stale", "is held", id)

	r.review(0, "accept", id, "--hunk", both[0].Str, "--file", "old/a")
	r.equal("the states", r.states(), `["applied","held"]`)
	r.equal("the hunks still held", fmt.Sprint(hunks()), fmt.Sprint(both[1:]))
	r.equal("the tree", r.shell(`grep '[a-z]' n; ls . old`), "five\nmore\n.:\nn\nold\n\nold:\nb\n")

	r.review(0, "accept", id)
	r.equal("the states", r.states(), `["applied","applied"]`)
	r.equal("the tree", r.shell(`grep '[a-z]' n; ls; ls -ld d | cut -c1-10`), "five\nmore\nthirty\nd\nn\ndrwx------\n")
	r.review(0, "undo", run.Get("sessionId").Str)
	r.equal("after undo", treeOf(r.dir), first)
}

func TestWhatWasNotSeenIsSaid(t *testing.T) {
	r := newRig(t)
	r.shell(`mkdir -p in/.git; echo 1 >in/a; mkdir node_modules`)
	made := r.review(0, "capture", "--", "rm", "-r", "in").Get("change")
	r.equal("not covered", made.Get("notCovered").Raw, `[{"path":"node_modules","reason":"ignored"}]`)
	r.contains(made.Get("notes").Raw, "in/.git")
	r.contains(r.review(0, "undo").Get("notes").Raw, "in/.git")
	r.equal("the file", r.read("in/a"), "1\n")
}

func TestARepeatedCaptureStoresNothingAgain(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "DSHKIT_HOME="+r.path("state")) // which must not snapshot itself
	r.write("a", strings.Repeat("text\n", 100_000))
	stored := func() (size int) {
		r.equal("the change", r.capture("true"), "")
		for name, content := range treeOf(r.path("state")) {
			if strings.HasSuffix(name, ".pack") {
				size += len(content) - len("-rw------- ")
			}
		}
		return size
	}
	r.equal("bytes stored", []int{stored(), stored(), stored()}, []int{500_000, 500_000, 500_000})
}
