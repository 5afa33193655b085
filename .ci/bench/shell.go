package main

import (
	"dshkit/core/llm/llmtest"
)

func bashCall(command string) llmtest.Call {
	return call("bash", `{"command":%q,"description":"Run a scripted command"}`, command)
}

// manyCommands leaves out pi, which has no sandbox to pay for.
func manyCommands(b *bench) ([]row, error) {
	ours := job{agent: dshkit, workspace: b.notes(200)}
	for i := range 200 {
		ours.steps = append(ours.steps, step(bashCall("cat "+notePath(i))))
		ours.shown = append(ours.shown, noteEnd(i))
	}
	theirs := ours
	theirs.agent = dsh
	samples, err := b.compare(ours, theirs)
	if err != nil {
		return nil, err
	}
	return usageRows("200 shell commands", samples, 0, 0), nil
}
