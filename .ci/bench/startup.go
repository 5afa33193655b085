package main

import (
	"strings"
)

// startUp times commands that have almost nothing to do, beside a program with only the six required packages.
func startUp(b *bench) ([]row, error) {
	if err := b.buildModule("floor"); err != nil {
		return nil, err
	}
	floor := agent{name: "the six packages alone", launch: func(b *bench, _, _ string) (launch, error) {
		return launch{args: []string{b.path("bin", "floor")}}, nil
	}}
	jobs := []printing{{job{agent: floor, command: []string{"--version"}}, "floor"}}
	for _, c := range [][2]string{
		{"--version", "dshkit"}, {"run --help", "--max-cost"}, {"config", "max-steps"}, {"git check -- git status", "safe"},
		{"review list --json", "changes"}, {"session list --json", "sessions"},
	} {
		jobs = append(jobs, printing{job{agent: dshkit, command: strings.Fields(c[0])}, c[1]})
	}
	dir := b.path("empty")
	if err := (files{}).write(dir); err != nil {
		return nil, err
	}
	often := *b // a start is too short to judge by a few
	often.runs *= 40
	samples, err := often.takeTurns(dir, jobs)
	if err != nil {
		return nil, err
	}
	var rows []row
	for i, ours := range samples[1:] {
		work := "Start-up: `" + strings.Join(jobs[i+1].command, " ") + "`"
		for _, m := range []measure{cpuTime, wallTime} {
			rows = append(rows, row{work: work, measure: m, ours: ours, others: samples[:1], limit: 1.5 * m.of(samples[0])})
		}
	}
	return rows, nil
}
