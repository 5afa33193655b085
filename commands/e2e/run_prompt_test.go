//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

func skillFile(name, body string) string {
	return "---\nname: " + name + "\ndescription: About " + name + "\n---\n" + body
}

// told is all the text of the last request.
func (r *rig) told() string {
	r.t.Helper()
	var text strings.Builder
	for _, message := range r.lastMessages() {
		text.WriteString(message.Text + "\n")
	}
	return text.String()
}

// refuses expects a usage error that holds want.
func (r *rig) refuses(want string, args ...string) {
	r.t.Helper()
	r.contains(r.run(2, args...).Get("error.message").Str, want)
}

func TestSkillsAreFoundByRank(t *testing.T) {
	r := newRig(t, step(call("skill", "name", "notes"), call("skill", "name", "own"), call("skill", "name", "manual")), done)
	r.write(".dsh/skills/notes/SKILL.md", "\ufeff"+strings.ReplaceAll(skillFile("notes", "写笔记\nfirst"), "\n", "\r\n"))
	r.write(".agents/skills/notes.md", skillFile("notes", "outranked"))
	r.write(".agents/skills/manual.md", "---\nname: manual\ndescription: d\ndisable-model-invocation: true\n---\nby hand")
	r.write(".agents/skills/broken.md", "---\nname: broken\n---\n")
	r.write(".agents/skills/LICENSE", "")
	r.write("../.agents/skills/own.md", skillFile("own", "at home"))

	p := r.command("go", "--skill", "manual").start().exits(0)
	r.contains(p.stderr.String(), ".agents/skills/broken.md was skipped: it has no description")
	r.equal("warnings", strings.Count(p.stderr.String(), "skipped"), 1)
	r.contains(r.told(), "follow it.\n- notes: About notes\n- own: About own\n")
	r.contains(r.told(), "by hand")
	for i, want := range []string{"写笔记\nfirst", "at home", `no skill "manual"`} {
		r.contains(r.toolResults()[i], want)
	}
	r.refuses(`no skill "own"`, "go", "--skill", "own", "--record", "c.jsonl")
	r.checkAtRest()
}

func TestEditingAUsedSkillFailsTheReplay(t *testing.T) {
	r := newRig(t, step(call("skill", "name", "called")), done)
	for _, name := range []string{"called", "named", "idle"} {
		r.write(".dsh/skills/"+name+".md", skillFile(name, "old"))
	}
	r.run(0, "go", "--skill", "named", "--record", "c.jsonl")
	r.write(".dsh/skills/idle.md", skillFile("idle", "new"))
	r.run(0, "--replay", "c.jsonl")
	r.suitePasses("c.jsonl")
	for _, name := range []string{"called", "named"} {
		r.write(".dsh/skills/"+name+".md", skillFile(name, "new"))
		r.contains(r.run(1, "--replay", "c.jsonl").Get("error.message").Str, name)
		r.write(".dsh/skills/"+name+".md", skillFile(name, "old"))
	}
}

func (r *rig) suitePasses(args ...string) {
	r.t.Helper()
	p := r.command()
	p.Args = append([]string{"dshkit", "cassette", "replay", "--json"}, args...)
	r.equal("passed", p.start().exits(0).result().Get("passed").Int(), int64(1))
}

func TestTemplateValuesStayText(t *testing.T) {
	r := newRig(t, done)
	r.write(".dsh/prompts/fix.md", "\ufeffFix {{what}} in {{ 地方 }}.\r\nKeep \\{{this}}.")
	r.write("../state/prompts/fix.md", "outranked")
	r.write("../state/prompts/own.md", "{{b}}")
	r.refuses("needs a value for b", "--template", "own")
	r.refuses("does not use c", "--template", "own", "--var", "b=1", "--var", "c=2")
	r.refuses("no template", "--template", "absent")
	r.refuses("does nothing", "go", "--var", "b=1")
	r.run(0, "--template", "fix", "--var", "what={{地方}}, $1=x", "--var", "地方=a.go", "Be brief.")
	r.contains(r.told(), "\nFix {{地方}}, $1=x in a.go.\nKeep {{this}}.\n\nBe brief.\n")
	r.equal("the skill tool is offered", slices.Contains(r.server.Requests()[0].Tools, "skill"), false)
}

func TestAttachDiffHoldsWhatIsUncommitted(t *testing.T) {
	r := newRig(t, done, done)
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Dir, cmd.Env = r.dir, r.env
		out, err := cmd.Output()
		r.must(err)
		return string(out)
	}
	git("init")
	r.write(".gitignore", "*.log\n")
	r.write("a.txt", "one\n")
	r.write("gone.txt", "gone\n")
	r.run(0, "review", "--attach-diff")
	r.contains(r.told(), "+one")
	git("add", ".")
	git("commit", "-m", "first")
	r.refuses("no uncommitted changes", "review", "--attach-diff")

	r.write("a.txt", "two\n")
	r.write("新 file.txt", "fresh\n")
	r.write("x.log", "ignored text\n")
	r.must(os.Remove(r.path("gone.txt")))
	before := git("status", "--porcelain")
	r.run(0, "review", "--attach-diff", "--record", "../c.jsonl")
	for _, want := range []string{"-one\n+two\n", "b/新 file.txt", "+fresh\n", "-gone\n"} {
		r.contains(r.told(), want)
	}
	r.equal("an ignored file is sent", strings.Contains(r.told(), "ignored text"), false)
	r.equal("status", git("status", "--porcelain"), before)
	r.must(os.Rename(r.path("../c.jsonl"), r.path("c.jsonl")))
	r.run(0, "review", "--attach-diff", "--replay", "c.jsonl")
	r.write("big.txt", strings.Repeat("line\n", 1<<19))
	r.refuses("larger than 2 MiB", "review", "--attach-diff")
	r.checkAtRest()
}

func TestPlanIsRevisedAndCarriedOut(t *testing.T) {
	writes := step(write("a.txt", "made\n"))
	r := newRig(t, writes, llmtest.Turn{Text: "1. Write a.txt"}, llmtest.Turn{Text: "1. Write it well"}, writes, done)
	r.equal("denied", r.run(0, "make a.txt", "--plan", "--record", "plan.jsonl").Get("denied.#").Int(), int64(1))
	r.run(0, "more care", "--plan", "--resume", "last")
	r.run(0, "--resume", "last")
	r.contains(r.told(), "Planning is over")
	r.equal("a.txt", r.read("a.txt"), "made\n")
	r.refuses("does not end in a plan", "--resume", "last")
	r.refuses("--plan is read-only", "go", "--plan", "--permission-mode", "workspace-write")
	r.refuses("--plan changes nothing", "go", "--plan", "--verify", "true")
	r.suitePasses("plan.jsonl")
	r.contains(r.run(1, "make a.txt", "--replay", "plan.jsonl").Get("error.message").Str, "--plan")
	r.checkAtRest()
}
