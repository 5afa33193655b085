package cassette

import (
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/llm"
)

// Transcript is a recorded run, as a person would read it.
type Transcript struct {
	Note  string           `json:"note"`
	Task  string           `json:"task"`
	Model string           `json:"model"`
	Steps []TranscriptStep `json:"steps"`
	Error *core.Error      `json:"error"`
	Files []TranscriptFile `json:"files"`
}

// TranscriptStep is one reply and what came of it.
type TranscriptStep struct {
	Step  int              `json:"step"`
	Text  string           `json:"text"`
	Calls []TranscriptCall `json:"calls"`
}

// TranscriptCall is one tool call.
type TranscriptCall struct {
	Call    string `json:"call"`
	Result  string `json:"result"`
	IsError bool   `json:"isError"`
}

// TranscriptFile is what a run did to one file.
type TranscriptFile struct {
	change.File
	Diff []string `json:"diff"`
}

// transcript tells a run's first steps, and with whole also its ending and its changes.
func (c *Cassette) transcript(run *Run, steps int, whole bool) *Transcript {
	told := &Transcript{Note: c.Header.Note, Task: run.start.Task, Model: run.start.Model}
	for _, step := range run.lanes[mainLane] {
		if !whole && step.Step > steps {
			break
		}
		var calls []TranscriptCall
		for _, result := range step.results {
			call := agent.Describe(llm.ToolCall{Name: result.Name, Arguments: string(result.call.Arguments)})
			calls = append(calls, TranscriptCall{Call: call, Result: result.Result, IsError: result.IsError})
		}
		told.Steps = append(told.Steps, TranscriptStep{Step: step.Step, Text: step.Text, Calls: calls})
	}
	if whole {
		told.Error = run.end.Error
		for _, edit := range run.net.changed() {
			for _, file := range change.Summarize([]change.Edit{edit}) {
				told.Files = append(told.Files, TranscriptFile{File: file, Diff: linesChanged(edit)})
			}
		}
	}
	return told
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
