package main

import (
	"fmt"
	"os"

	"github.com/tidwall/gjson"
)

func cassetteOfReads(b *bench) ([]row, error) {
	const steps = 200
	file := b.path("reads.jsonl")
	recording := b.readsJob(dshkit, steps, "--record", file)
	recorded, err := b.try(recording)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	test := job{agent: dshkit, workspace: recording.workspace, offline: true,
		command: []string{"cassette", "replay", file, "--json"}, check: checkSteps("cassettes.0.steps", steps+1)}
	standIn := job{agent: dshkit, workspace: recording.workspace, offline: true,
		flags: []string{"--replay", file, "--json"}, check: checkSteps("steps", steps+1)}
	samples, err := b.compare(test, standIn, b.readsJob(pi, steps))
	if err != nil {
		return nil, err
	}

	size := measure{"size", func(s sample) float64 { return float64(s.bytes) }, formatSize}
	stored := sample{outcome: outcome{traffic: traffic{bytes: int(info.Size())}}}
	rows := []row{{work: "Cassette of 200 reads", measure: size, ours: stored, others: []sample{{"whole requests", recorded}}, limit: 1e6}}
	for i, work := range []string{"`cassette replay` of it", "`run --replay` of it"} {
		for _, m := range []measure{cpuTime, wallTime} {
			rows = append(rows, row{work: work, measure: m, ours: samples[i], others: samples[2:], divisor: 50})
		}
	}
	return rows, nil
}

// checkSteps looks for the number of steps at a path in the JSON result.
func checkSteps(path string, want int64) func(outcome) error {
	return func(got outcome) error {
		if steps := gjson.GetBytes(got.stdout, path).Int(); steps != want {
			return fmt.Errorf("replayed %d steps, not %d", steps, want)
		}
		return nil
	}
}
