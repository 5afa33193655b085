package cassette

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
)

// Transcript is a recorded run, as a person would read it.
type Transcript struct {
	Note     string           `json:"note"`
	Task     string           `json:"task"`
	Model    string           `json:"model"`
	Effort   llm.Effort       `json:"effort"`
	ReadOnly bool             `json:"readOnly"`
	ByOrder  bool             `json:"byOrder"`
	History  []pastMessage    `json:"history"`
	Steps    []TranscriptStep `json:"steps"`
	Error    *core.Error      `json:"error"`
	Effects  string           `json:"effects"` // each-call, at-end or unknown
	Files    []TranscriptFile `json:"files"`
}

// TranscriptStep is one reply and what came of it.
type TranscriptStep struct {
	Lane         string           `json:"lane,omitempty"` // of a subagent
	Step         int              `json:"step"`
	Instructions []addition       `json:"instructions"`
	Reasoning    string           `json:"reasoning"`
	Text         string           `json:"text"`
	Calls        []TranscriptCall `json:"calls"`
	Usage        *llm.Usage       `json:"usage"`
}

// TranscriptCall is one tool call.
type TranscriptCall struct {
	Call      string         `json:"call"`
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Result    string         `json:"result"`
	IsError   bool           `json:"isError"`
	NotRun    bool           `json:"notRun,omitzero"` // the run ended first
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

// Transcripts tells every run from start to end.
func (c *Cassette) Transcripts() []*Transcript {
	var told []*Transcript
	for _, run := range c.Runs {
		told = append(told, c.transcript(run, 0, true))
	}
	return told
}

// transcript tells a run's first steps, and with whole also its ending and its changes.
func (c *Cassette) transcript(run *Run, steps int, whole bool) *Transcript {
	start := run.start
	told := &Transcript{
		Task: start.spec().Message(), Model: start.Model, Effort: start.Effort, ReadOnly: start.ReadOnly,
		ByOrder: start.ByOrder, History: start.History, Effects: cmp.Or(string(start.Effects), "each-call"),
	}
	if run == c.Runs[0] {
		told.Note = c.Header.Note
	}
	for i, step := range run.stepsInOrder() {
		if whole || i < steps {
			told.Steps = append(told.Steps, step.told())
		}
	}
	if whole {
		told.Error, told.Files = run.end.Error, run.filesTold()
	}
	return told
}

func (s step) told() TranscriptStep {
	told := TranscriptStep{Lane: childLane(s.Lane), Step: s.Step, Instructions: s.Add, Reasoning: s.Reasoning, Text: s.Text, Usage: s.Usage}
	for i, stored := range s.Calls {
		call := TranscriptCall{
			Call: agent.Describe(llm.ToolCall{Name: stored.Name, Arguments: string(stored.Arguments)}),
			Name: stored.Name, Arguments: stored.Arguments, NotRun: i >= len(s.results),
		}
		if !call.NotRun {
			call.Result, call.IsError = s.results[i].Result, s.results[i].IsError
		}
		told.Calls = append(told.Calls, call)
	}
	return told
}

// filesTold lists the files that a run changed, and then those of which the cassette has only the name.
func (r *Run) filesTold() (files []TranscriptFile) {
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
