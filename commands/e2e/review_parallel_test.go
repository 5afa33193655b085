//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"dshkit/core/llm/llmtest"
)

func TestParallelRunsInOneWorkspaceAreUndoneApart(t *testing.T) {
	r := newRig(t)
	r.serve(func(request llmtest.Received) llmtest.Turn {
		var name string
		for _, message := range request.Messages {
			if after, ok := strings.CutPrefix(message.Text, "make "); ok {
				name = after
			}
		}
		return llmtest.ByStep(step(bash("ls")), step(write(name, "1\n")), step(bash("cat "+name)), done)(request)
	})
	var runs []*process
	for i := range 32 {
		runs = append(runs, r.command(fmt.Sprint("make out/", i), "--json").start())
	}
	var ids []string
	for i, run := range runs {
		result := run.exits(0).result()
		r.equal("the files", changedPaths(result), fmt.Sprintf(`["out/%d"]`, i))
		ids = append(ids, result.Get("change.id").Str)
	}
	for _, id := range ids[1:] {
		r.review(0, "undo", id)
	}
	r.equal("what is left", r.shell("ls out"), "0\n")
}
