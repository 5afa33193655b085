package cassette

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
)

// Transcript is a recorded run, as a person would read it.
type Transcript struct {
	Note     string            `json:"note"`
	Task     string            `json:"task"`
	Model    string            `json:"model"`
	Effort   llm.Effort        `json:"effort"`
	ReadOnly bool              `json:"readOnly"`
	ByOrder  bool              `json:"byOrder"`
	Options  []string          `json:"options"` // the other flags that shaped the run, as they would be typed
	History  []pastMessage     `json:"history"`
	Checks   []TranscriptCheck `json:"checks"` // made before the first step
	Steps    []TranscriptStep  `json:"steps"`
	Error    *core.Error       `json:"error"`
	Effects  string            `json:"effects"` // each-call, at-end or unknown
	Files    []TranscriptFile  `json:"files"`
}

// TranscriptStep is one reply and what came of it.
type TranscriptStep struct {
	Lane         string            `json:"lane,omitempty"` // of a subagent
	Step         int               `json:"step"`
	Instructions []addition        `json:"instructions"`
	Reasoning    string            `json:"reasoning"`
	Text         string            `json:"text"`
	Calls        []TranscriptCall  `json:"calls"`
	Checks       []TranscriptCheck `json:"checks"` // made after it
	Usage        *llm.Usage        `json:"usage"`

	Compactions []agent.Compaction `json:"compactions,omitempty"` // made before it
}

// TranscriptCall is one tool call.
type TranscriptCall struct {
	Call      string         `json:"call"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Result    string         `json:"result"`
	IsError   bool           `json:"isError"`
	NotRun    bool           `json:"notRun,omitzero"`  // the run ended first
	Denied    []string       `json:"denied,omitempty"` // what a gate, a rule or the sandbox refused, and why
	Image     string         `json:"image,omitempty"`  // the type, size and digest of one that the result showed
}

// TranscriptCheck is the outcome of --verify or --protect.
type TranscriptCheck struct {
	Check    string `json:"check"` // such as "verify: make test"
	Name     string `json:"name"`
	Result   string `json:"result"`
	IsError  bool   `json:"isError"`
	ExitCode *int   `json:"exitCode"`
}

// Outcome gives "passed", "failed" or "failed with exit status 2".
func (c TranscriptCheck) Outcome() string {
	switch {
	case !c.IsError:
		return "passed"
	case c.ExitCode == nil:
		return "failed"
	}
	return fmt.Sprint("failed with exit status ", *c.ExitCode)
}

// TranscriptFile is what a run did to one file.
type TranscriptFile struct {
	change.File
	Diff []string `json:"diff"`

	// The file at both ends, as text that is equal for equal versions.
	Start string `json:"-"`
	End   string `json:"-"`
}

// EffectsUnknown reports whether the run may have changed files that it does not list.
func (t *Transcript) EffectsUnknown() bool { return t.Effects == string(effectsUnknown) }

// Transcripts gives every run from start to end.
func (c *Cassette) Transcripts() []*Transcript {
	var shown []*Transcript
	for _, run := range c.Runs {
		shown = append(shown, c.transcript(run, nil))
	}
	return shown
}

// transcript gives a whole run, or with stopped only as much as that player came to.
func (c *Cassette) transcript(run *Run, stopped *player) *Transcript {
	start := run.start
	shown := &Transcript{
		Task: start.spec().Message(), Model: start.Model, Effort: start.Effort, ReadOnly: start.ReadOnly, Options: start.options(),
		ByOrder: start.ByOrder, History: start.History, Effects: cmp.Or(string(start.Effects), "each-call"),
	}
	if run == c.Runs[0] {
		shown.Note = c.Header.Note
	}
	checks := map[int][]TranscriptCheck{} // by the step that they followed
	for i, check := range run.checks {
		if stopped == nil || i < stopped.checked {
			checks[check.Step] = append(checks[check.Step], check.transcript(start.Proof))
		}
	}
	shown.Checks = checks[0]
	for _, step := range run.stepsInOrder() {
		if stopped == nil || step.Step <= stopped.lanes[step.Lane].asked {
			next := step.transcript()
			if step.Lane == mainLane {
				next.Checks = checks[step.Step]
			}
			shown.Steps = append(shown.Steps, next)
		}
	}
	if stopped == nil {
		shown.Error, shown.Files = run.end.Error, run.changedFiles()
	}
	return shown
}

func (e runEntry) options() (options []string) {
	valued := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				options = append(options, flag+" "+value)
			}
		}
	}
	set := func(flag string, on bool) {
		if on {
			options = append(options, flag)
		}
	}
	valued("--verify", e.Proof.Verify)
	set("--if-failing", e.Proof.IfFailing)
	valued("--protect", e.Proof.Protect...)
	valued("--schema", e.Proof.Schema)
	set("--gate", e.Gated)
	set("--worktree", e.Worktree)
	set("--plan", e.Plan)
	valued("--skill", e.Skills...)
	valued("--vision-model", e.VisionModel)
	valued("--tools", e.Only...)
	valued("--deny", e.Deny...)
	set("--no-network", e.NoNetwork)
	return options
}

func (c recordedCheck) transcript(proof agent.Proof) TranscriptCheck {
	check := TranscriptCheck{Check: c.Name, Name: c.Name, Result: c.Result, IsError: c.IsError, ExitCode: c.exitCode}
	if c.Name == string(agent.Verify) {
		check.Check = agent.Describe(checkAsCall(agent.Verify, proof))
	}
	return check
}

func (s step) transcript() TranscriptStep {
	shown := TranscriptStep{
		Lane: childLane(s.Lane), Step: s.Step, Instructions: s.Add, Reasoning: s.Reasoning, Text: s.Text, Usage: s.Usage, Compactions: s.Compactions,
	}
	for i, stored := range s.Calls {
		call := TranscriptCall{
			Call: agent.Describe(llm.ToolCall{Name: stored.Name, Arguments: string(stored.Arguments)}),
			Name: stored.Name, Arguments: stored.Arguments, NotRun: i >= len(s.results),
		}
		if !call.NotRun {
			result := s.results[i]
			if call.Result, call.IsError, call.Denied = result.Result, result.IsError, result.Denied; result.Image != nil {
				call.Image = result.Image.String() + ", SHA-256 " + result.Image.Digest()
			}
		}
		shown.Calls = append(shown.Calls, call)
	}
	return shown
}

// changedFiles lists the files that a run changed, and then those of which the cassette has only the name.
func (r *Run) changedFiles() (files []TranscriptFile) {
	for _, edit := range r.net.changed() {
		for _, file := range change.Summarize([]change.Edit{edit}) {
			files = append(files, TranscriptFile{
				File: file, Diff: linesChanged(edit), Start: describeVersion(edit.Before), End: describeVersion(edit.After),
			})
		}
	}
	last := map[string]change.Status{}
	for _, effect := range slices.Concat(r.effects, r.end.Effect) {
		last[effect.Path] = effect.Status
	}
	for _, edit := range r.net.touched() {
		after := &change.Version{}
		if last[edit.Path] == change.Deleted {
			after = nil
		}
		if r.redacted[edit.Path] && edit.After != nil && sameContent(edit.Before, edit.After) { // at most its secrets changed
			edit.Omitted = heldSecret
		}
		if edit.Omitted != "" && (edit.Before != nil || after != nil) {
			status := statusOf(change.Edit{Before: edit.Before, After: after})
			files = append(files, TranscriptFile{File: change.File{Path: edit.Path, Status: status, Omitted: edit.Omitted}})
		}
	}
	return files
}

func linesChanged(edit change.Edit) []string {
	var sides [2][]byte
	for i, version := range []*change.Version{edit.Before, edit.After} {
		if isText(version) {
			sides[i] = version.Data
		} else if version != nil {
			return nil
		}
	}
	return change.Unified(change.Diff(sides[0], sides[1]))
}
