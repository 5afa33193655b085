package commands

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/core/redact"
)

// progress tells on stderr what a run is doing: a line for each call, and on a
// terminal also a last line that counts the seconds.
type progress struct {
	in      *invocation
	secrets func() *redact.Redactor // stderr is often a CI log
	step    int

	mu     sync.Mutex
	doing  string // empty when there is no counting line
	since  time.Time
	ticker *time.Timer
}

func newProgress(in *invocation, task agent.Task) *progress {
	return &progress{in: in, secrets: sync.OnceValue(task.Redactor)}
}

func (p *progress) listen(event agent.Event) {
	if p.in.quiet {
		return
	}
	p.stop()
	switch event := event.(type) {
	case agent.StepStarted:
		p.step = event.Step
	case agent.Requested:
		p.count("waiting for " + event.Request.Model)
	case agent.Retried:
		retry := event.Retry
		p.in.warn("%s; retry %d of %d in %s", p.secrets().Text(retry.Err.Error()), retry.Number, retry.Max, retry.Delay.Round(100*time.Millisecond))
		p.count("retrying")
	case agent.Compacted:
		p.tellCompaction(event.Compaction)
	case agent.CallStarted:
		p.in.stderr.printf("%3d %s\n", paint(p.step, color.Faint), p.fit(agent.Describe(event.Call)))
		p.count("running")
	case agent.CallFinished:
		if remark := remarkOn(event.Output.Text, event.Output.IsError); remark != "" {
			p.in.stderr.printf("    %s\n", paint(p.fit(remark), color.Faint))
		}
	case agent.VerifyStarted:
		p.in.stderr.printf("    %s\n", p.fit("verify: "+core.OneLine(event.Command)))
		p.count("running")
	case agent.VerifyFinished:
		p.verified(event.Finding)
	case agent.Denied:
		p.in.warn("%s was denied: %s", event.Denial.Tool, p.secrets().Text(event.Denial.Reason))
	case agent.Delegated:
		p.tellChild(event)
	case agent.Warned:
		p.in.warn("%s", event.Message)
	}
}

func (p *progress) tellCompaction(compaction agent.Compaction) {
	switch {
	case compaction.Failure != "":
		p.in.warn("the conversation was not summarised: %s", compaction.Failure)
	case compaction.Shorten:
		p.in.stderr.printf("    %s\n", paint("shortened long results to make room", color.Faint))
	default:
		p.in.stderr.printf("    %s\n", paint("summarised earlier steps to make room", color.Faint))
	}
	p.count("waiting for the model")
}

func (p *progress) fit(line string) string {
	columns := 160
	if p.in.stderr.terminal {
		columns = p.in.stderr.width() - 5
	}
	return clip(p.secrets().Text(line), columns)
}

// remarkOn picks the line of a tool's result that says it did not go well, if it did not.
func remarkOn(result string, isError bool) string {
	lines := strings.Split(strings.TrimSpace(result), "\n")
	if isError {
		return lines[0]
	}
	for _, marker := range []string{"[exit code: ", "[timed out after ", "[killed by signal: "} {
		if last := lines[len(lines)-1]; strings.HasPrefix(last, marker) {
			return last
		}
	}
	return ""
}

func (p *progress) count(doing string) {
	if !p.in.stderr.terminal {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing, p.since, p.ticker = doing, time.Now(), time.AfterFunc(200*time.Millisecond, p.tick)
}

func (p *progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doing != "" {
		p.in.stderr.printf("\r\x1b[K    %s", paint(fmt.Sprintf("%s… %s", p.doing, time.Since(p.since).Round(time.Second)), color.Faint))
		p.ticker.Reset(time.Second)
	}
}

// stop clears the counting line.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doing != "" {
		p.doing = ""
		p.ticker.Stop()
		p.in.stderr.printf("\r\x1b[K")
	}
}

func (p *progress) summarize(run *runReport) {
	p.stop()
	if p.in.quiet {
		return
	}
	tellDrift(p.in, run.Drift)
	if run.Divergence != nil && !slices.Contains(run.Drift, *run.Divergence) {
		writeDiff(p.in.stderr, "    ", strings.Split(run.Divergence.Diff, "\n"))
	}
	if run.Steps == 0 && run.SessionID == nil {
		return
	}
	if run.Change != nil {
		for _, note := range run.Change.Notes {
			p.in.warn("%s", note)
		}
	}
	facts := []string{counted(run.Steps, "step"), (time.Duration(run.DurationMs) * time.Millisecond).String()}
	if run.Replayed {
		facts = append(facts, "replayed")
	} else if run.Usage != nil && run.Cost != nil {
		facts = append(facts, counted(int(run.Usage.Total()), "token"), run.Cost.Amount.Round(4).String()+" "+string(run.Cost.Currency))
	}
	if run.Change != nil {
		facts = append(facts, describeFiles(run.Change.Files))
	}
	p.in.stderr.printf("%s %s\n", paint(string(run.Status)+":", color.Bold), strings.Join(facts, ", "))
	if run.SessionID != nil {
		p.in.stderr.printf("%s %s\n", paint("session:", color.Faint), *run.SessionID)
	}
	if w := run.Worktree; w != nil {
		p.in.stderr.printf("%s %s, on %s with %s\n", paint("worktree:", color.Faint), w.Path, w.Branch, counted(w.Commits, "commit"))
	}
	if run.Change != nil && run.Change.State == change.Held {
		p.in.hint("the change is held: see it with `dshkit review %s`, then run `dshkit review accept` or `reject`", run.Change.ID)
	}
}

func (p *progress) verified(found agent.Finding) {
	remark := "passed"
	if found.IsError {
		remark = strings.TrimSpace("failed " + remarkOn(found.Text, false))
	}
	p.in.stderr.printf("    %s\n", p.fit(remark))
}

// tellChild shows a subagent's work, indented and marked with its lane.
func (p *progress) tellChild(child agent.Delegated) {
	tell := func(line string) {
		p.in.stderr.printf("%s\n", paint(p.fit(laneMargin(child.Lane)+line), color.Faint))
	}
	switch event := child.Event.(type) {
	case agent.MessageAdded:
		if event.Message.Source == llm.FromUser {
			first, _, _ := strings.Cut(strings.TrimSpace(event.Message.Text), "\n")
			tell("task: " + first)
		}
	case agent.CallStarted:
		tell(agent.Describe(event.Call))
	case agent.CallFinished:
		if remark := remarkOn(event.Output.Text, event.Output.IsError); remark != "" {
			tell("  " + remark)
		}
	case agent.Retried, agent.Denied:
		p.listen(event)
		p.stop()
	}
	p.count("subagents at work")
}
