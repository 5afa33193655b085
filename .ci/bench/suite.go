package main

import (
	"fmt"
	"os"

	"github.com/tidwall/gjson"
)

// manyCassettes tests copies of the recorded bug fix. A start of dsh is its run of one answer.
func manyCassettes(b *bench) ([]row, error) {
	recording := bugFixJob(dshkit)
	recording.flags = []string{"--record", b.path("workspace", "fix.jsonl")}
	if _, err := b.try(recording); err != nil {
		return nil, err
	}
	cassette, err := os.ReadFile(recording.flags[1])
	if err != nil {
		return nil, err
	}
	suiteOf := func(size int) job {
		copies := files{}
		for i := range size {
			copies[fmt.Sprintf("fix-%05d.jsonl", i)] = string(cassette)
		}
		return job{agent: dshkit, workspace: recording.workspace.with(copies), offline: true,
			command: []string{"cassette", "replay", ".", "--json"}, check: checkPassed(size, len(recording.steps)+1)}
	}
	samples, err := b.compare(suiteOf(1000), suiteOf(10_000), job{agent: dsh})
	if err != nil {
		return nil, err
	}
	small, large, starts := samples[0], samples[1], samples[2]
	if starts.name != "" {
		starts.name, starts.cpu = "two starts of dsh", 2*starts.cpu
	}
	small.name = "1,000 cassettes"
	return []row{
		{work: "1,000 eight-step cassettes", measure: cpuTime, ours: small, others: []sample{starts}, limit: starts.cpu},
		{work: "10,000 eight-step cassettes", measure: cpuTime, ours: large, others: []sample{small}, limit: 12 * small.cpu},
		{work: "10,000 eight-step cassettes", measure: peakRSS, ours: large, others: []sample{small}, limit: 10 * small.peak},
	}, nil
}

func checkPassed(cassettes, steps int) func(outcome) error {
	return func(got outcome) error {
		query := fmt.Sprintf(`cassettes.#(status=="passed")#|#(steps==%d)#|#`, steps)
		if passed := gjson.GetBytes(got.stdout, query).Int(); passed != int64(cassettes) {
			return fmt.Errorf("%d cassettes passed with %d steps, not %d", passed, steps, cassettes)
		}
		return nil
	}
}
