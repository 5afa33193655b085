package main

import (
	"fmt"
	"os"
	"slices"
)

// usage is what a process and the children that it waited for used.
type usage struct {
	cpu, wall float64 // seconds
	peak      float64 // resident bytes of the largest single process
}

func readUsage(file string) (u usage, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		_, err = fmt.Sscan(string(data), &u.cpu, &u.wall, &u.peak)
	}
	return u, err
}

// A sample is a job's last outcome, with the medians of all its runs as the usage.
type sample struct {
	name string // empty for a peer that was left out
	outcome
}

func (b *bench) compare(jobs ...job) ([]sample, error) { return b.compareOver(b.runs, jobs) }

// compareOver takes the jobs in turn, so that a busy spell on the machine falls on all alike.
func (b *bench) compareOver(runs int, jobs []job) ([]sample, error) {
	samples, usages := make([]sample, len(jobs)), make([][]usage, len(jobs))
	for range runs {
		for i, j := range jobs {
			if j.agent.peer && b.noPeers {
				continue
			}
			got, err := b.try(j)
			if err != nil {
				return nil, err
			}
			usages[i] = append(usages[i], got.usage)
			got.usage = medians(usages[i])
			samples[i] = sample{j.agent.name, got}
		}
	}
	return samples, nil
}

func medians(runs []usage) usage {
	if len(runs) == 0 {
		return usage{}
	}
	var cpu, wall, peak []float64
	for _, run := range runs {
		cpu, wall, peak = append(cpu, run.cpu), append(wall, run.wall), append(peak, run.peak)
	}
	return usage{median(cpu), median(wall), median(peak)}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
