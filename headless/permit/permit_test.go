package permit

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"dshkit/core/llm"
)

func refusalOf(command string) string {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return Rules{Deny: []string{"bash(git push*)", "bash(/usr/bin/curl *)"}}.Refusal(llm.ToolCall{Name: "bash", Arguments: string(arguments)})
}

func TestCommands(t *testing.T) {
	for want, commands := range map[string][]string{
		"is denied": {
			"git push", "git  push origin main", "ls | git push", "a && b || git push; c", "echo $(git push)", "echo \"`git push`\"",
			"cat <(git push)", "(git push) &", "X=1 /usr/bin/git push", "env -u A X=$Y git push", `\git "pu"'sh'`, "git -C dir push",
			"sh -c 'git push'", `bash -euo pipefail -c "cd x; git push"`, "bash -c -o errexit 'git push'", "eval git push", "timeout 5s git push",
			"sudo -u me git push", "xargs -n1 git push", `find . -exec git push \;`, "f() { git push; }", "if true; then curl x; fi",
			"env -S 'git push'", "trap 'git push' EXIT", "cat <<E\n$(git push)\nE", "export A=$(git push)", "git \\\n push", "time git push",
		},
		"cannot be checked": {
			"echo 'open", "$GIT push", "$(which git) push", "gi? push", "{git,push}", `sh -c "$X"`, "echo x | sh", "git $VERB", "env $X",
			`eval "$X"`, `$'\x67it' push`, strings.Repeat("eval ", 50) + "ls", "",
		},
		"": {
			"git status", "echo git push", "git commit -m 'git push'", `git commit -m "$(cat m)"`, `git -C "$D" status`, "[ -f a ] && ls *.go",
			"sh test.sh", "command -v curl git", "cat <<E\ngit push\nE", "xargs -I {} grep curl {}", "X=$Y make", "ls # git push", "bash --version",
		},
	} {
		for _, command := range commands {
			if got := refusalOf(command); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%q: got %q, want %q", command, got, want)
			}
		}
	}
}

func TestWrappingChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inner := rapid.SampledFrom([]string{"git push", "git pull"}).Draw(t, "command")
		command := inner
		for _, frame := range rapid.SliceOfN(rapid.SampledFrom([]string{"ls && @", "@ | cat", "echo $( @ )", "( @ )", "sh"}), 0, 5).Draw(t, "frames") {
			if frame == "sh" {
				command = "env A=b sh -c '" + strings.ReplaceAll(command, "'", `'\''`) + "'"
			} else {
				command = strings.Replace(frame, "@", command, 1)
			}
		}
		if got := refusalOf(command); (got != "") != (inner == "git push") {
			t.Fatalf("%s: %q", command, got)
		}
	})
}
