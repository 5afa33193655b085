package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"dshkit/core/llm/llmtest"
)

// bugFixJob suits the agents that have dsh's tools.
func bugFixJob(a agent) job {
	test := step(bashCall("sh test.sh"))
	return job{
		agent: a,
		workspace: files{
			"sum.sh":  "sum() {\n\techo $(($1 - $2))\n}\n",
			"test.sh": ". ./sum.sh\ngot=$(sum 40 2)\necho \"sum gave $got\"\n[ \"$got\" = 42 ]\n",
		},
		steps: []llmtest.Turn{
			test,
			step(call("glob", `{"pattern":"**/*.sh"}`), call("grep", `{"pattern":"sum\\(\\)"}`)),
			step(readCall("test.sh")),
			step(readCall("sum.sh")),
			step(call("edit", `{"file_path":"sum.sh","old_string":"$1 - $2","new_string":"$1 + $2"}`)),
			test,
			step(call("write", `{"file_path":"CHANGES.md","content":"sum adds.\n"}`)),
		},
		shown: []string{"sum gave 38", "sum gave 42"},
		check: checkFixed,
	}
}

func checkFixed(got outcome) error {
	test := exec.Command("sh", "test.sh")
	test.Dir = got.dir
	if err := test.Run(); err != nil {
		return fmt.Errorf("the test still fails: %w", err)
	}
	_, err := os.Stat(filepath.Join(got.dir, "CHANGES.md"))
	return err
}

func bugFix(b *bench) ([]row, error) {
	samples, err := b.compare(bugFixJob(dshkit), bugFixJob(dsh))
	if err != nil {
		return nil, err
	}
	return usageRows("8-step bug fix", samples, 0, 0), nil
}

// largeWorkspace gives each run files that it has never seen, as a CI job's fresh clone does.
func largeWorkspace(b *bench) ([]row, error) {
	ours, theirs := bugFixJob(dshkit), bugFixJob(dsh)
	ours.workspace = ours.workspace.with(b.notes(10_000))
	theirs.workspace = ours.workspace
	samples, err := b.compare(ours, theirs)
	if err != nil {
		return nil, err
	}
	return usageRows("Bug fix among 10,000 files", samples, 0, 0), nil
}
