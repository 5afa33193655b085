package commands

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"

	"dshkit/cassette"
	"dshkit/core/tree"
)

// GitHub drops a step's summary whole if it passes 1 MiB.
const maxSummaryBytes = 512 << 10

// githubActions reports to the runner of a workflow, which obeys commands in what a step prints.
type githubActions struct {
	in       *invocation
	commands io.Writer // stderr as it was, since stdout may have to be one JSON object
}

// underGitHubActions returns nil elsewhere. From here on, nothing else that is printed can be a command.
func underGitHubActions(in *invocation) *githubActions {
	if in.env.Vars.Get("GITHUB_ACTIONS") != "true" {
		return nil
	}
	for _, out := range []*stream{in.stdout, in.stderr} {
		out.mu.Lock()
		out.to = withoutCommands{out.to}
		out.mu.Unlock()
	}
	return &githubActions{in, in.env.Stderr}
}

// withoutCommands spells one character of each workflow command as an escape, which leaves JSON as it was meant.
type withoutCommands struct{ to io.Writer }

var commandOpening = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)((?:^|\r)[\s\v\x{85}\pZ]*:):`) })

func (w withoutCommands) Write(text []byte) (int, error) {
	harmless := commandOpening().ReplaceAllString(strings.ReplaceAll(string(text), "##[", `#\u0023[`), `$1\u003a`)
	_, err := io.WriteString(w.to, harmless)
	return len(text), err
}

func (g *githubActions) report(found *suiteReport, failure error) {
	for _, outcome := range found.Cassettes {
		if outcome.Status == cassette.Failed {
			g.annotate("error", "Cassette failed", outcome)
		} else if len(outcome.Drift) > 0 && outcome.Status == cassette.Passed {
			g.annotate("warning", "Cassette drifted", outcome)
		}
	}
	if path := g.in.env.Vars.Get("GITHUB_STEP_SUMMARY"); path != "" {
		if err := appendSummary(path, stepSummary(found, failure)); err != nil {
			g.in.warn("the step summary was not written: %s", err)
		}
	}
}

func (g *githubActions) annotate(level, title string, outcome cassette.Outcome) {
	asData := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	asProperty := strings.NewReplacer(":", "%3A", ",", "%2C")
	file := pathWithin(tree.Resolve(g.in.env.Vars.Get("GITHUB_WORKSPACE")), g.in.path(outcome.Path))
	fmt.Fprintf(g.commands, "::%s file=%s,line=%d,title=%s::%s\n",
		level, asProperty.Replace(asData.Replace(file)), max(outcome.Line, 1), title, asData.Replace(findingsText(outcome)))
}

// stepSummary keeps all that is not dshkit's own text inside fences.
func stepSummary(found *suiteReport, failure error) string {
	summary := "### Cassettes: " + found.totals() + "\n\n"
	if failure != nil && found.Failed == 0 {
		summary += fencedDiff(failure.Error())
	}
	for _, status := range []cassette.Verdict{cassette.Failed, cassette.Updated, cassette.Passed} {
		for _, outcome := range found.Cassettes {
			if outcome.Status != status || status == cassette.Passed && len(outcome.Drift) == 0 {
				continue
			}
			block := fencedDiff(fmt.Sprintf("%s: %s\n%s", status, outcome.Path, findingsText(outcome)))
			if len(summary)+len(block) > maxSummaryBytes {
				return summary + "The rest is in the log.\n"
			}
			summary += block
		}
	}
	return summary
}

func fencedDiff(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "diff\n" + strings.TrimSpace(text) + "\n" + fence + "\n\n"
}

func appendSummary(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + text)
	return errors.Join(err, file.Close())
}
