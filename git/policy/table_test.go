package policy

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dshkit/core/gitexec"
	"dshkit/core/gitexec/gittest"
)

// The table follows this version exactly. Others add and drop options, which is only logged:
// an option that the table lacks is rejected.
const tableVersion = "git version 2.39."

func gitSays(t *testing.T, repo *gitexec.Repo, args ...string) string {
	out, err := repo.Run(t.Context(), gitexec.Call{Args: args, Inert: true})
	if err != nil {
		t.Fatal(err)
	}
	return string(out.Stdout) + string(out.Stderr)
}

func TestTableAgreesWithGit(t *testing.T) {
	scratch := gittest.New(t)
	scratch.Commit("first", "a", "a\n")
	repo, differs := scratch.Open(), t.Logf
	if strings.HasPrefix(scratch.Git("version"), tableVersion) {
		differs = t.Errorf
	}
	usage := regexp.MustCompile(`(?m)^    (-\w)(?:, --(?:\[no-\])?([\w-]+))?(\[| [<(\[]|\s|$)`)
	compared := 0
	for name, spec := range specs() {
		// These hand their words to another parser, or have only some of git's options on purpose.
		if slices.Contains([]string{"config", "diff", "diff-tree", "rev-list", "rev-parse", "stash list", "reflog list", "reflog drop"}, name) {
			continue
		}
		flags, words := spec.grammar(), strings.Fields(name)
		listed := strings.Fields(gitSays(t, repo, append(words, "--git-completion-helper-all")...))
		for _, option := range listed {
			spelling, needsValue := strings.CutSuffix(option, "=")
			if !strings.HasPrefix(listed[0], "--") || len(spelling) < 3 || spelling[0] != '-' || strings.HasPrefix(spelling, "--no-no-") {
				continue
			}
			compared++
			switch found, known := flags[spelling]; {
			case !known && (spec.shared == nil || !strings.HasPrefix(spelling, "--no-")):
				differs("git %s has %s", name, option)
			case name == "remote add" && spelling == "--mirror": // listed with "=", though its value is optional
			case known && needsValue && found.arity != nextValue && found.arity != nextValueIfAny:
				differs("git %s %s needs a value", name, spelling)
			}
		}
		for _, match := range usage.FindAllStringSubmatch(gitSays(t, repo, append(words, "-h")...), -1) {
			compared++
			found, known := flags[match[1]]
			takesNext := found.arity == nextValue || found.arity == nextValueIfAny
			switch {
			case !known:
				differs("git %s has %s", name, match[1])
			case match[2] != "" && found.name != match[2], takesNext != (len(match[3]) == 2), (found.arity == attachedValue) != (match[3] == "["):
				differs("git %s has %q, the table %+v", name, match[0], found)
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d options were compared", compared)
	}
}

// The revision parser lists no options, so git is asked about each. If the table took the next
// word for a value and git did not, a refused option could pass as that value.
func TestRevisionOptionsAgreeWithGit(t *testing.T) {
	if testing.Short() {
		t.Skip("starts git for each option")
	}
	scratch := gittest.New(t)
	scratch.Commit("first", "a", "a\n")
	exact := strings.HasPrefix(scratch.Git("version"), tableVersion)
	newer := []string{"--dd", "--default-prefix", "--show-notes-by-default"}
	for spelling, found := range specs()["log"].grammar() {
		if found.refusal != "" || spelling == numberFlag || found.arity == attachedValue || slices.Contains(newer, spelling) {
			continue
		}
		cmd := exec.CommandContext(t.Context(), "git", "log", spelling, "--output=probe")
		cmd.Dir, cmd.Env = scratch.Dir, append(slices.Clone(scratch.Vars), "LC_ALL=C")
		said, _ := cmd.CombinedOutput()
		swallowed := os.Remove(scratch.Path("probe")) != nil
		switch {
		case strings.Contains(string(said), "unrecognized argument"):
			if exact {
				t.Errorf("git log has no %s", spelling)
			}
		case swallowed != (found.arity == nextValue):
			t.Errorf("git log %s: takes the next word: %t\n%s", spelling, swallowed, said)
		}
	}
}

func TestAddedWordsKeepGitToTheVerdict(t *testing.T) {
	scratch := gittest.New(t)
	scratch.Commit("first", "a", "committed\n")
	scratch.Write("a", "edited\n")
	repo := scratch.Open()
	if gitSays(t, repo, Check("git checkout a").Args...); scratch.Read("a") != "edited\n" {
		t.Error("checkout of one word discarded an edit")
	}
	if gitSays(t, repo, Check("git log --grep -q --grep --output=probe").Args...); scratch.Exists("probe") {
		t.Error("a value was read as --output")
	}
	if said := gitSays(t, repo, Check("git shortlog").Args...); !strings.Contains(said, "first") {
		t.Errorf("shortlog printed %q", said)
	}
}
