//go:build unix

package e2e

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// Each line is typed as far as it goes here, and the shell must add the rest.
var completedLines = map[string]string{
	"dshkit cas":                           "cassette",
	"dshkit --json git pro":                "propose",
	"dshkit run task --max-c":              "--max-cost",
	"dshkit run --permission-mode rea":     "read-only",
	"dshkit cassette replay recor":         "recorded.jsonl",
	"dshkit run --schema recor":            "recorded.jsonl",
	"dshkit review capture -- cat recorde": "recorded.jsonl",
}

func TestShellsCompleteCommandsFlagsValuesAndPaths(t *testing.T) {
	t.Parallel()
	for shell, complete := range map[string]func(r *rig, line string) string{
		"bash": func(r *rig, line string) string {
			return r.pressTab(line, `eval "$(dshkit completion bash)"`, "bash", "--norc", "-i")
		},
		"zsh": func(r *rig, line string) string {
			return r.pressTab(line, `autoload compinit; compinit -uD; eval "$(dshkit completion zsh)"`, "zsh", "-fi")
		},
		"fish": func(r *rig, line string) string {
			return r.output("fish", "--no-config", "-c", "dshkit completion fish | source; complete -C $argv[1]", line)
		},
		"pwsh": func(r *rig, line string) string {
			const script = "dshkit completion powershell | Out-String | Invoke-Expression; $line = '%s'; (TabExpansion2 $line $line.Length).CompletionMatches.CompletionText"
			r.env = append(r.env, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
			return r.output("pwsh", "-NoProfile", "-Command", strings.Replace(script, "%s", line, 1))
		},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			r := newRig(t)
			r.env = append(r.env, "LANG=C.UTF-8")
			r.write("recorded.jsonl", "")
			for line, want := range completedLines {
				r.contains(complete(r, line), want)
			}
		})
	}
}

func (r *rig) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), name, args...)
	cmd.Dir, cmd.Env = r.dir, slices.Concat(r.env, []string{"DEEPSEEK_BASE_URL=" + r.server.URL})
	return cmd
}

func (r *rig) output(name string, args ...string) string {
	r.t.Helper()
	out, err := r.program(name, args...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return string(out)
}

// pressTab types line and a tab into an interactive shell, and returns the line that results.
func (r *rig) pressTab(line, setup, shell string, args ...string) string {
	r.t.Helper()
	cmd := r.program(shell, args...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	terminal, err := pty.Start(cmd)
	r.must(err)
	defer terminal.Close()
	const toLineStart = "\x01"
	_, err = io.WriteString(terminal, setup+"\n"+line+"\t"+toLineStart+"echo >typed \nexit\n")
	r.must(err)
	_, _ = io.Copy(io.Discard, terminal) // it ends with an error when the shell has gone
	r.must(cmd.Wait())
	return r.read("typed")
}
