package headless

import (
	"cmp"
	_ "embed"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/llm"
)

//go:embed prompt.md
var systemPrompt string

// prepare checks, before the turn begins, what the task brings with it.
func (m *member) prepare(task agent.Task) (err error) {
	m.skills, err = loadSkills(task)
	return cmp.Or(err, checkVision(task.Spec))
}

// opening returns what a turn adds to the history before its first request.
// What changes least comes first, so that runs share the longest cached prefix.
func opening(task agent.Task, instructions []llm.Message) []llm.Message {
	var messages []llm.Message
	if !slices.ContainsFunc(task.History, func(m llm.Message) bool { return m.Role == llm.System }) {
		messages = append(messages, llm.Message{Role: llm.System, Source: llm.FromSystemPrompt, Text: cmp.Or(task.System, systemPrompt)})
	}
	messages = append(messages, instructions...)
	if facts := runtimeFacts(task); task.System == "" && facts != lastFrom(llm.FromRuntime, task.History) {
		messages = append(messages, llm.Message{Role: llm.User, Source: llm.FromRuntime, Text: facts})
	}
	messages = append(messages, planNotice(task)...)
	return append(messages, llm.Message{Role: llm.User, Source: llm.FromUser, Text: task.Spec.Message(), Images: task.Spec.Images()})
}

// runtimeFacts leaves out the date, which would end the cached prefix every day.
func runtimeFacts(task agent.Task) string {
	writable := "anywhere"
	switch task.Grant.Permission {
	case core.ReadOnly:
		writable = "only in $TMPDIR"
	case core.WorkspaceWrite:
		workspace := "the workspace (but not .git)"
		if task.Worktree != nil {
			workspace = "the workspace (git can commit there, but not change its settings or hooks)"
		}
		writable = "only in " + strings.Join(append([]string{workspace, "$TMPDIR"}, task.Grant.AddDirs...), ", ")
	}
	facts := fmt.Sprintf("Workspace: %s (%s). Relative paths start there. You can write %s. Run `date` if you need today's date.",
		task.Dir, runtime.GOOS, writable)
	if task.Copy != nil {
		facts += fmt.Sprintf(" The workspace is a private copy of %s: run commands in the copy, and write its path into no file.", task.Root)
	}
	if task.Worktree != nil {
		facts += fmt.Sprintf(" The workspace is a worktree of %s on a branch of your own: run commands in it, and stay on that branch.", task.Root)
	}
	if task.Grant.NoNetwork {
		facts += " Commands have no network, and cannot reach a server that another call started."
	}
	if task.Gate != nil {
		facts += " A reviewer accepts or rejects what each call changes. No process outlives its call, so there are no background jobs."
	}
	return facts
}

func lastFrom(source llm.Source, history []llm.Message) string {
	for _, message := range slices.Backward(history) {
		if message.Source == source {
			return message.Text
		}
	}
	return ""
}
