package cassette

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/redact"
)

const privateResult = "[not recorded: it shows an ignored file, or one outside the workspace]"

func (r *recorder) entries(path string) func(*Writer) error {
	return func(w *Writer) error { return r.write(w, path) }
}

// write adds the run to the cassette at path.
func (r *recorder) write(w *Writer, path string) error {
	places := PlacesOf(r.task)
	edits := slices.Clone(r.lastEdits)
	for output := range r.outputs {
		edits = append(edits, output.Effect...)
	}
	effects := newEffectEncoder(places, w.redactor, committedIn(r.task), edits)

	errs := []error{w.Write(r.runEntry(places, path)), r.writeChecks(w, "", 0, places, effects)}
	steps, results := map[string]int{}, map[string]int{} // written of each lane, and of its current step
	for _, lane := range r.inOrder() {
		i, j := steps[lane], results[lane]
		if i == 0 || j == len(r.lanes[lane][i-1].outputs) {
			asked := r.lanes[lane][i].modelEntry(places, w.redactor)
			asked.Entry, asked.Step = Entry{KindModel, laneName(lane)}, i+1
			errs, steps[lane], results[lane] = append(errs, w.Write(asked), r.writeChecks(w, lane, i+1, places, effects)), i+1, 0
			continue
		}
		step := r.lanes[lane][i-1]
		answered := toolEntryOf(step.reply.Message.Calls[j].Name, step.outputs[j], places)
		answered.Entry, answered.Step = Entry{KindTool, laneName(lane)}, i
		answered.Effect = effects.encode(step.outputs[j].Effect)
		errs, results[lane] = append(errs, w.Write(answered)), j+1
	}
	return errors.Join(append(errs, w.Write(r.endEntry(places, effects)))...)
}

func (r *recorder) endEntry(places Places, effects *effectEncoder) endEntry {
	end := endEntry{Entry: Entry{KindEnd, mainLane}, Effect: effects.encode(r.lastEdits), Folders: r.madeFolders}
	end.Compactions = withSummaries(r.compactions[r.task.Lane], places.Hide)
	if r.ending != nil {
		end.Error = r.ending.WithHint("%s", places.Hide(r.ending.Hint))
		end.Error.Message, end.Signal = places.Hide(r.ending.Message), r.ending.Signal
	}
	for _, denial := range r.lastDenied {
		end.Denied = append(end.Denied, agent.Denial{Tool: denial.Tool, Reason: places.Hide(denial.Reason)})
	}
	return end
}

func (r *recorder) runEntry(places Places, cassette string) runEntry {
	spec := r.task.Spec
	workspace, _ := filepath.Rel(folderOf(cassette), r.task.Root) // empty across Windows drives, where -C must name it
	entry := runEntry{
		Entry:     Entry{KindRun, mainLane},
		Workspace: filepath.ToSlash(workspace),
		Job:       spec.Job,
		Task:      places.Hide(spec.Prompt),
		Skills:    spec.Skills, Plan: spec.Plan, VisionModel: spec.VisionModel,
		Model: spec.Model, Effort: spec.Effort, ContextWindow: spec.ContextWindow,
		MaxSteps: spec.Limits.MaxSteps, TimeoutMs: spec.Limits.Timeout.Milliseconds(),
		ReadOnly: r.task.Grant.Permission == core.ReadOnly, Gated: spec.Gated, Worktree: r.task.Worktree != nil, ByOrder: r.byOrder, Effects: r.effects,
		NoNetwork: r.task.Grant.NoNetwork, Only: r.task.Grant.Tools, Deny: mapTexts(r.task.Grant.Deny, places.Hide),
	}
	entry.Tools = mapSpecs(r.mcpTools, places.Hide)
	entry.Proof = places.hideProof(spec.Proof)
	for _, attached := range spec.Attachments {
		entry.Attachments = append(entry.Attachments, agent.Attachment{Name: attached.Name, Text: places.hideInFile(attached.Text), Image: attached.Image})
	}
	for _, output := range r.task.Outputs {
		// Cassettes are known by their content, whatever they are renamed to.
		if name, err := filepath.Rel(r.task.Root, output); err == nil && filepath.IsLocal(name) && output != cassette {
			entry.Outputs = append(entry.Outputs, filepath.ToSlash(name))
		}
	}
	for _, said := range dialogue(r.task.History) {
		entry.History = append(entry.History, pastMessage{Role: said.Role, Text: places.Hide(said.Text)})
	}
	return entry
}

func (s *madeStep) modelEntry(places Places, redactor *redact.Redactor) modelEntry {
	message := s.reply.Message
	entry := modelEntry{Reasoning: places.Hide(message.Reasoning), Text: places.Hide(message.Text), Cut: s.reply.Cut, Usage: s.reply.Usage}
	entry.Compactions = withSummaries(s.compactions, places.Hide)
	for _, added := range s.added {
		entry.Add = append(entry.Add, addition{File: added.File, Text: places.hideInFile(added.Text)})
	}
	for _, call := range message.Calls {
		stored := places.StoreCall(call)
		if strings.Contains(call.Arguments, "base64") { // the writer could take such an argument for a stored file
			stored.Arguments = core.MapStrings(stored.Arguments, func(_, text string) string { return redactor.Text(text) })
		}
		entry.Calls = append(entry.Calls, stored)
	}
	return entry
}

func toolEntryOf(tool string, output agent.Output, places Places) toolEntry {
	entry := toolEntry{
		Name: tool, Result: places.hide(output.Text, tool == "read" || tool == "grep"), IsError: output.IsError, Code: output.Code,
		Image: output.Image, Private: output.Private, Background: output.Background, Final: output.Final,
	}
	if output.Private {
		entry.Result, entry.Image = privateResult, nil
	}
	if filepath.IsLocal(output.Path) {
		entry.Path = output.Path
	}
	for _, reason := range output.Denied {
		entry.Denied = append(entry.Denied, places.Hide(reason))
	}
	return entry
}
