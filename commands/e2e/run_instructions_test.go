//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// instructions returns "file: text" for each instruction file that the model last saw.
func (r *rig) instructions() (given []string) {
	r.t.Helper()
	for _, message := range r.lastMessages() {
		if file, text, ok := agent.InstructionsIn(llm.Message{Source: llm.FromInstructions, Text: message.Text}); ok {
			given = append(given, file+": "+text)
		}
	}
	return given
}

func TestInstructionsComeBroadestFirstAndOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(read("deep/er/a.txt"), read("deep/er/a.txt")), step(write("deep/b.txt", ""), write("new/c.txt", "")), done)
	for name, text := range map[string]string{
		"../state/AGENTS.md": "mine", "../AGENTS.md": "above the project", "other/AGENTS.md": "beside the workspace",
		".git/HEAD": "ref: refs/heads/main\n", "AGENTS.md": "\ufeffone\r\ntwo\r\n", "CLAUDE.md": "one\ntwo",
		"app/AGENTS.md": " \n", "app/CLAUDE.md": "中文", "app/AGENTS.local.md": "local", "app/CLAUDE.local.md": "last",
		"app/deep/AGENTS.md": "deep", "app/deep/er/CLAUDE.md": "deeper", "app/deep/er/a.txt": "a",
		"app/new/AGENTS.md": "written to", "app/unused/AGENTS.md": "unused",
	} {
		r.write(name, text)
	}
	r.run(0, "task", "-C", "app")
	r.equal("instructions", r.instructions(), []string{
		"(the user's own): mine", "../AGENTS.md: one\ntwo", "CLAUDE.md: 中文", "AGENTS.local.md: local", "CLAUDE.local.md: last",
		"deep/AGENTS.md: deep", "deep/er/CLAUDE.md: deeper", "new/AGENTS.md: written to",
	})
	r.checkAtRest()
}

func TestAResumedSessionIsToldOnlyOfInstructionsThatChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, done, done, done)
	r.write("AGENTS.md", "one\ntwo\n")
	r.write("CLAUDE.md", "old")
	r.run(0, "task")
	r.write("AGENTS.md", "\ufeffone\r\ntwo")
	r.write("CLAUDE.md", "new")
	r.run(0, "more", "--resume", "last")
	r.run(0, "more", "--resume", "last")
	r.equal("instructions", r.instructions(), []string{"AGENTS.md: one\ntwo", "CLAUDE.md: old", "CLAUDE.md: new"})
	r.checkAtRest()
}

func TestTheNearestInstructionsGetTheRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t, done)
	r.write("AGENTS.md", strings.Repeat("宽", 20_000))
	r.write("CLAUDE.md", strings.Repeat("x", 1<<20+1))
	r.write("AGENTS.local.md", strings.Repeat("n", 60_000))
	stderr := r.command("task").start().exits(0).stderr.String()
	r.contains(stderr, "AGENTS.md was cut short")
	r.contains(stderr, "CLAUDE.md was not read: it is larger than 1 MiB")
	r.equal("instructions", r.instructions(), []string{
		"AGENTS.md: " + strings.Repeat("宽", (64<<10-60_000)/3) + "\n[cut short: read the file for the rest]",
		"AGENTS.local.md: " + r.read("AGENTS.local.md"),
	})
}

func TestAHiddenFileIsNeverTakenForInstructions(t *testing.T) {
	t.Parallel()
	r := newRig(t, step(bash("ln -s ../.dsh/.env src/AGENTS.md"), read("src/a.txt")), done)
	r.env = append(r.env, "DSH_HOME="+r.path(".dsh"))
	r.write(".dsh/.env", "OTHER=value\n")
	r.write("src/a.txt", "a\n")
	r.contains(r.command("task").start().exits(0).stderr.String(), "src/AGENTS.md was not read: it is a link to a file that is closed")
	r.equal("instructions", len(r.instructions()), 0)
}

func TestLinkedInstructionsAreFollowedOnlyWithinTheProject(t *testing.T) {
	t.Parallel()
	r := newRig(t, done)
	r.write("docs/rules.md", "rules")
	r.write("../private.txt", "private")
	r.must(os.Symlink(filepath.Join("docs", "rules.md"), r.path("AGENTS.md")))
	r.must(os.Symlink("AGENTS.md", r.path("CLAUDE.md")))
	r.must(os.Symlink(r.path("../private.txt"), r.path("AGENTS.local.md")))
	r.must(os.Symlink("gone", r.path("CLAUDE.local.md")))
	r.contains(r.command("task").start().exits(0).stderr.String(), "AGENTS.local.md was not read")
	r.equal("instructions", r.instructions(), []string{"AGENTS.md: rules"})
}
