package cassette

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
	"dshkit/core/session"
)

// whyUnfit says why a turn cannot be a run, or nothing.
func whyUnfit(turn *session.Turn) string {
	if turn.Inherited {
		return "was inherited from another session"
	}
	if turn.End == nil {
		return "is still open"
	}
	ending := turn.End.Err()
	if ending != nil {
		if isUnproven(ending) {
			return fmt.Sprintf("failed a check (%s), which only --record can keep", ending.Code)
		}
		// To dsh a timeout is the provider's, and no limit of the run.
		if !endedByItself(ending) || ending.Code == core.Timeout && !turn.ByDshkit {
			return fmt.Sprintf("ended in an accident (%s)", ending.Code)
		}
	}
	if len(promptsOf(turn)) == 0 {
		return "has no prompt"
	}
	if len(turn.Steps) == 0 {
		return "has no reply"
	}
	last := len(turn.Steps) - 1
	if ending == nil && len(turn.Steps[last].Results) > 0 {
		return "ended with no answer"
	}
	if i := slices.IndexFunc(turn.Steps[:last], func(s *session.Step) bool { return slices.Contains(s.Results, nil) }); i >= 0 {
		return fmt.Sprintf("lacks a result at step %d", i+1)
	}
	return ""
}

// promptsOf returns what was typed in a turn, or else what made dsh start it.
func promptsOf(turn *session.Turn) (prompts []string) {
	starters := []llm.Source{"goal", "tool-goal", "tool-jobs", "subagent-settled", "subagent-report", "coordinator"}
	for _, message := range turn.Messages {
		if message.Source == llm.FromUser {
			prompts = append(prompts, message.Text)
		}
	}
	if i := slices.IndexFunc(turn.Messages, func(m llm.Message) bool { return slices.Contains(starters, m.Source) }); i >= 0 && prompts == nil {
		return []string{turn.Messages[i].Text}
	}
	return prompts
}

// recordTurn makes of a turn what the recorder would have made of it.
func (im *importer) recordTurn(turn *session.Turn) *recorder {
	steps, prompts := im.stepsOf(turn), promptsOf(turn)
	if len(prompts) > 1 {
		im.warn("turn %d has %d prompts, which are joined into one task", turn.Number, len(prompts))
	}
	task := im.task
	task.Spec = agent.Spec{Prompt: strings.Join(prompts, "\n\n"), Model: turn.Model, Effort: turn.Effort}
	task.History, task.Temp, task.Grant.Permission = im.history, tempOf(turn), core.WorkspaceWrite
	if turn.ReadOnly {
		task.Grant.Permission = core.ReadOnly
	}
	t := &recorder{task: task, lanes: map[string][]*madeStep{"": steps}, ending: turn.End.Err(), byOrder: !turn.ByDshkit}
	t.lastEdits, t.effects = im.effectsOf(turn)

	switch last := steps[len(steps)-1]; {
	case t.ending == nil:
	case t.ending.Code == core.MaxSteps:
		t.task.Spec.Limits.MaxSteps = len(steps)
	case t.ending.Code == core.MaxTokens:
		last.reply.Cut = len(last.outputs) == 0
	}
	return t
}

func (im *importer) stepsOf(turn *session.Turn) []*madeStep {
	var steps []*madeStep
	var superseded *llm.Usage
	visited, near := map[string]bool{}, im.foldersDownTo(".")
	for i, logged := range turn.Steps {
		step := &madeStep{reply: logged.Reply}
		// One of dsh's hooks can send the model back to work. A run ends at its first answer.
		if len(logged.Results) == 0 && i < len(turn.Steps)-1 {
			im.warn("turn %d went on after the answer of step %d, which is left out", turn.Number, i+1)
			superseded = plus(superseded, logged.Reply.Usage)
			continue
		}
		step.reply.Usage, superseded = plus(step.reply.Usage, superseded), nil

		im.learn(logged.Given)
		if turn.ByDshkit {
			step.added = im.instructionsIn(near, visited)
		}
		near = nil
		for _, result := range logged.Results {
			if result == nil || i == len(turn.Steps)-1 && neverFinished(result) {
				break
			}
			output := im.outputOf(result)
			step.outputs, near = append(step.outputs, output), append(near, im.foldersDownTo(path.Dir(output.Path))...)
		}
		steps = append(steps, step)
	}
	return steps
}

func plus(a, b *llm.Usage) *llm.Usage {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(a.Plus(*b))
}

// neverFinished knows the results that the loop makes up for the calls of a run that was stopped.
func neverFinished(result *session.Result) bool {
	return result.IsError && strings.HasPrefix(result.Text, "Error: this call was ")
}

// learn keeps the project's shared instructions, and no others.
func (im *importer) learn(messages []llm.Message) {
	for _, message := range messages {
		if file, text, ok := agent.InstructionsIn(message); ok && slices.Contains(sharedInstructions(), path.Base(file)) {
			im.instructions[file] = text
		}
	}
}

func sharedInstructions() []string { return []string{"AGENTS.md", "CLAUDE.md"} }

// instructionsIn returns what a recorded run is given on reaching folders. A log holds each
// file once for the whole session, and a cassette once for each run.
func (im *importer) instructionsIn(folders []string, visited map[string]bool) (added []addition) {
	for _, folder := range folders {
		for _, name := range sharedInstructions() {
			if file := path.Join(folder, name); im.instructions[file] != "" && !visited[folder] {
				added = append(added, addition{File: file, Text: im.instructions[file]})
			}
		}
		visited[folder] = true
	}
	return added
}

// foldersDownTo lists the folders above the workspace, broadest first, and on to dir within it.
func (im *importer) foldersDownTo(dir string) (folders []string) {
	for ; dir != "." && dir != "/"; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	for up := range strings.Count(im.task.Dir, "/") + strings.Count(im.task.Dir, `\`) + 1 {
		folders = append(folders, path.Clean(strings.Repeat("../", up)))
	}
	slices.Reverse(folders)
	return folders
}

// tempOf finds the temporary folder of one of dshkit's runs, if the run named it.
func tempOf(turn *session.Turn) string {
	for _, message := range turn.Messages {
		if strings.Contains(message.Text, "/dshkit-") {
			if found := runTemp().FindString(message.Text); found != "" {
				return found
			}
		}
	}
	return ""
}

var runTemp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:/[\w.-]+)+/dshkit-[A-Z2-7]{12}\b`) })
