//go:build unix

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"dshkit/core/gitexec/gittest"
	"dshkit/core/llm"
	"dshkit/core/llm/llmtest"
)

const (
	finding       = `{"findings":[{"file":"src/a.txt","line":1,"severity":"blocker","problem":"It is wrong."}]}`
	reviewHeading = "A pull request review"
)

// A kitchen is a repository with a remote, in which the blocks of docs/recipes.md are run.
type kitchen struct {
	*rig
	repo, origin *gittest.Repo
}

func newKitchen(t *testing.T) kitchen {
	t.Parallel()
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("the recipes need jq")
	}
	r, repo := newRepoRig(t)
	repo.Commit("Add a test", "tests/run.sh", "grep fixed src/a.txt\n")
	k := kitchen{r, repo, repo.Remote()}
	repo.Git("push", "origin", "main")
	return k
}

// recipe saves the blocks of a section that follow a file's name, and returns the others, of which the tests know count.
func (k kitchen) recipe(heading string, count int) (commands []string) {
	k.t.Helper()
	fileName := regexp.MustCompile("^`([^`]+)`:$")
	for _, block := range blocksOf(k.t, "docs/recipes.md") {
		if block.heading != "## "+heading {
			continue
		}
		if name := fileName.FindStringSubmatch(block.lead); name != nil {
			k.write(name[1], block.text)
		} else {
			commands = append(commands, block.text)
		}
	}
	if len(commands) != count {
		k.t.Fatalf("%q has %d blocks of commands, and the tests run %d", heading, len(commands), count)
	}
	return commands
}

func (k kitchen) shell(status int, script string) *process {
	k.t.Helper()
	p := k.command()
	p.Path, p.Args = "/bin/sh", []string{"sh", "-c", script}
	return p.start().exits(status)
}

func (k kitchen) pushed() string {
	return k.origin.Git("for-each-ref", "--format=%(refname:short)", "refs/heads/dshkit")
}

func (k kitchen) openPullRequest() {
	k.repo.Git("switch", "-c", "feature")
	k.repo.Commit("Propose", "src/a.txt", "proposed\n")
}

func textOf(request llmtest.Received) string {
	var text strings.Builder
	for _, message := range request.Messages {
		text.WriteString(message.Text + "\n")
	}
	return text.String()
}

func TestRecipeNightlyPushesWhatWasTested(t *testing.T) {
	k := newKitchen(t)
	nightly := k.recipe("A nightly fix", 1)[0]
	k.write("src/a.txt", "my own edit\n")
	k.serve(llmtest.Sequence(step(bash("echo fixed > src/a.txt")), done, step(bash("git commit -am 'Fix a'")), done))
	k.shell(0, nightly)
	branch := k.pushed()
	k.equal("the pushed commits", k.origin.Git("log", "--format=%s", "main.."+branch), "Fix a")
	k.equal("the pushed file", k.origin.Git("show", branch+":src/a.txt"), "fixed")
	k.equal("the checkout", k.read("src/a.txt"), "my own edit\n")

	k.origin.Git("update-ref", "refs/heads/main", branch)
	k.serve(llmtest.Sequence())
	k.shell(0, nightly)
	k.equal("requests once the tests pass", len(k.server.Requests()), 0)
	k.equal("the branches", k.pushed(), branch)
	k.equal("the worktrees", k.worktrees(0).result().Get("worktrees.#").Int(), int64(1))
}

func TestRecipeNightlyPushesNoChangedTest(t *testing.T) {
	k := newKitchen(t)
	k.serve(llmtest.Sequence(step(bash("echo true > tests/run.sh && git commit -am Pass")), done, done, done, done))
	k.contains(k.shell(1, k.recipe("A nightly fix", 1)[0]).stderr.String(), `"protected"`)
	k.equal("the branches", k.pushed(), "")
}

func TestRecipeNightlyKeepsItsBudgetAcrossWorktrees(t *testing.T) {
	k := newKitchen(t)
	nightly, costly := k.recipe("A nightly fix", 1)[0], step(bash("echo tried > src/a.txt"))
	costly.Usage = &llm.Usage{OutputTokens: 1_000_000_000}
	k.serve(llmtest.Sequence(costly))
	k.shell(6, nightly)
	k.shell(6, nightly)
	k.equal("requests in both nights", len(k.server.Requests()), 1)
	k.equal("the branches", k.pushed(), "")
}

func TestRecipeReviewGivesValidFindings(t *testing.T) {
	k := newKitchen(t)
	k.openPullRequest()
	commands := k.recipe(reviewHeading, 2)
	k.serve(llmtest.Sequence(step(bash("echo mine > src/a.txt")), says(strings.Replace(finding, "blocker", "grave", 1)), says(finding)))
	k.equal("the report", k.shell(1, commands[0]).stdout.String(), "src/a.txt:1: blocker: It is wrong.\n")
	k.equal("review.json", k.read("review.json"), finding+"\n")
	k.equal("the reviewed file", k.read("src/a.txt"), "proposed\n")
	k.contains(textOf(k.server.Requests()[0]), "-old\n+proposed\n")

	k.serve(llmtest.ByStep(says(`{"findings":[]}`)))
	k.equal("a clean report", k.shell(0, commands[0]).stdout.String(), "")

	k.write("src/a.txt", "uncommitted\n")
	k.equal("the output", k.shell(0, commands[1]).stdout.String(), `{"findings":[]}`+"\n")
	k.contains(textOf(k.server.Requests()[1]), "-proposed\n+uncommitted\n")
}

func TestRecipePanelIsBlind(t *testing.T) {
	k := newKitchen(t)
	k.openPullRequest()
	k.recipe(reviewHeading, 2)
	panel := k.recipe("Blind reviewers and a judge", 1)[0]
	concern := regexp.MustCompile(`Review this change for (\w+)`)
	k.serve(func(request llmtest.Received) llmtest.Turn {
		if match := concern.FindStringSubmatch(textOf(request)); match != nil {
			return says("OPINION on " + match[1])
		}
		return says(finding)
	})
	k.equal("the verdict", k.shell(0, panel).stdout.String(), finding+"\n")
	requests := k.server.Requests()
	if len(requests) != 4 {
		t.Fatalf("the model had %d requests, want 4", len(requests))
	}
	for _, request := range requests[:3] {
		k.contains(textOf(request), "+proposed\n")
		k.equal("answers sent to a reviewer", strings.Count(string(request.Body), "OPINION"), 0)
	}
	for _, want := range []string{"+proposed\n", "OPINION on wrong", "OPINION on security", "OPINION on behaviour"} {
		k.contains(textOf(requests[3]), want)
	}

	k.equal("the kept verdict", k.shell(0, panel).stdout.String(), finding+"\n")
	k.equal("requests for the same change", len(k.server.Requests()), 4)
	k.write("src/a.txt", "revised\n")
	k.repo.Git("commit", "-am", "Revise")
	k.shell(0, panel)
	k.equal("requests after a revision", len(k.server.Requests()), 8)
}

func TestRecipeWikiFilesAndAnswers(t *testing.T) {
	k := newKitchen(t)
	commands := k.recipe("A notes wiki", 2)
	_, rules, _ := strings.Cut(k.read(".dsh/skills/wiki/SKILL.md"), "\n---\n")
	const note = "Staging is reset every Monday.\n"
	k.serve(llmtest.Sequence(step(write("notes/staging.md", note)), done, step(bash("echo '- [Staging](staging.md): resets' >> notes/index.md")), done))
	k.shell(0, commands[0])
	k.equal("the note", k.read("notes/staging.md"), note)
	k.contains(k.read("notes/index.md"), "(staging.md)")
	k.contains(textOf(k.server.Requests()[0]), strings.TrimSpace(rules))
	k.contains(textOf(k.server.Requests()[0]), "From the deploy log")
	k.contains(textOf(k.server.Requests()[2]), "staging.md is not in index.md")

	k.serve(llmtest.Sequence(step(read("notes/staging.md")), says("On Mondays.")))
	k.equal("the answer", k.shell(0, commands[1]).stdout.String(), "On Mondays.\n")
	k.contains(textOf(k.server.Requests()[0]), strings.TrimSpace(rules))
	k.contains(k.toolResults()[0], strings.TrimSpace(note))
}
