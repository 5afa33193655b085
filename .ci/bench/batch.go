package main

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// batchOfAnswers has read-only tasks, since those that can write to one folder take turns.
func batchOfAnswers(b *bench) ([]row, error) {
	const tasks = 100
	var file strings.Builder
	for i := range tasks {
		fmt.Fprintf(&file, "- {id: task-%d, task: %s, permission-mode: read-only}\n", i, task)
	}
	samples, err := b.compare(job{
		agent: dshkit, workspace: files{"tasks.yaml": file.String()}, runs: tasks,
		command: []string{"batch", "tasks.yaml", "--jobs", "32", "--json"},
		check: func(got outcome) error {
			if answered := gjson.GetBytes(got.stdout, fmt.Sprintf(`tasks.#(result.answer==%q)#|#`, answer)).Int(); answered != tasks {
				return fmt.Errorf("%d tasks were answered, not %d", answered, tasks)
			}
			return nil
		},
	}, job{agent: dsh})
	if err != nil {
		return nil, err
	}
	const work = "Batch of 100 one-answer tasks, `--jobs 32`"
	ours, start := samples[0], samples[1]
	if start.name != "" {
		start.name = "one start of dsh"
	}
	return []row{
		{work: work, measure: cpuTime, ours: ours, others: []sample{start}, limit: start.cpu},
		{work: work, measure: peakRSS, ours: ours, others: []sample{start}, limit: 100 << 20},
	}, nil
}
