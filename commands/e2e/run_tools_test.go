//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

func TestToolsTakeFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"clean":            func(text string) string { return text },
		"CRLF":             func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":              func(text string) string { return "\uFEFF" + text },
		"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, step(call("grep", "pattern", "^(first|最后)$"), read("a b.txt"), edit("a b.txt", "first\n\n最后", "1\n\n末")), done)
			r.write(".gitignore", save("*.log\n\n# 注释\n忽略.txt\n"))
			for _, file := range []string{"a b.txt", "a.log", "忽略.txt"} {
				r.write(file, save("first\n\n最后\n"))
			}
			r.run(0, "work")
			results := r.toolResults()
			r.equal("grep", results[0], "Found 2 matches\n\na b.txt\nLine 1: first\nLine 3: 最后")
			r.contains(results[1], "1: first\n2: \n3: 最后\n\n(End of file - total 3 lines)")
			r.equal("the edited file", r.read("a b.txt"), save("1\n\n末\n"))
		})
	}
}

func TestToolsCannotReadTheKeysFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(read("~/.dsh/.credentials.yaml"), bash("cat ~/.dsh/.credentials.yaml"), call("grep", "pattern", "OTHER", "path", "~")), done)
	r.write("../.dsh/.credentials.yaml", "OTHER: value\n")
	r.command("work").start().exits(0)
	for i, want := range []string{"closed to tools", "Permission denied", "No matches found"} {
		r.contains(r.toolResults()[i], want)
	}
}

func TestToolsCanReadOnlyTheProjectsOwnConfigFile(t *testing.T) {
	t.Parallel()
	for file, readable := range map[string]bool{"../etc/nightly.yaml": false, "ci/nightly.yaml": true} {
		r := newRig(t, step(read(file), bash("cat "+file)), done)
		r.write(file, "max-steps: 7\n")
		r.run(0, "work", "--config", file)
		for _, result := range r.toolResults() {
			r.equal(result, strings.Contains(result, "max-steps"), readable)
		}
	}
}

func TestCommandsInheritNoFileThatTheCallerLeftOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("echo written >&9")), done)
	outside, err := os.Create(r.path("../outside"))
	r.must(err)
	defer outside.Close()
	p := r.command("work")
	p.ExtraFiles = []*os.File{9 - 3: outside}
	p.start().exits(0)
	r.contains(r.toolResults()[0], "Bad file descriptor")
	r.equal("the file outside", r.read("../outside"), "")
}

func TestTheNotesOfAChangeAreTold(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("rm -r vendor/.hg")), done)
	r.write("vendor/.hg/store", "history\n")
	r.contains(r.command("work").start().exits(0).stderr.String(), "warning: deleted or moved, which review cannot follow or take back: vendor/.hg")
}

func TestALaterRunRemovesTheTemporaryFolderOfAKilledOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash(`touch "$TMPDIR/left"; `+spawn+"sleep 600")))
	line := r.lifeline()
	killed := r.command("work").start()
	line.awaitStart()
	r.must(killed.Process.Kill())
	killed.exits(-1)
	line.awaitEnd()
	r.serve(llmtest.Sequence(step(bash("true")), done))
	r.run(0, "work")
	left, err := os.ReadDir(r.temp)
	r.must(err)
	r.equal("temporary folders", len(left), 0)
}
