package main

import (
	"os"
	"slices"
)

// sessionScans reads a dsh home of 2,000 sessions and 1 GB, beside zstd unpacking the same files.
func sessionScans(b *bench) ([]row, error) {
	dir := b.path("logged")
	if err := b.writeDshHome(dir, 2000, 1e9); err != nil {
		return nil, err
	}
	unpack := job{agent: agent{name: "`zstd -dc`", launch: func(*bench, string, string) (launch, error) {
		return launch{args: []string{"sh", "-c", "zstd -dc sessions/*/*/*.zstd >/dev/null"}}, nil
	}}, command: []string{}}
	first, again := readerOf(dir, "the first", true), readerOf(dir, "again", false)
	list, usage := []string{"session", "list", "--all", "--json"}, []string{"usage", "--json"}
	samples, err := b.takeTurns(dir, []printing{
		{unpack, ""},
		{job{agent: first, command: list}, "Task 1999"}, {job{agent: again, command: list}, "Task 1999"},
		{job{agent: first, command: usage}, `"amount"`}, {job{agent: again, command: usage}, `"amount"`},
		{job{agent: first, command: []string{"session", "search", rareText}}, rareText},
		{job{agent: first, command: []string{"session", "search", "--regex", `deadline \w+ on port \d+`}}, rareText},
	})
	if err != nil {
		return nil, err
	}
	scan := func(work string, ours sample, times float64) []row {
		return []row{
			{work: work, measure: cpuTime, ours: ours, others: samples[:1], limit: times * samples[0].cpu},
			{work: work, measure: peakRSS, ours: ours, limit: 50 << 20},
		}
	}
	repeat := func(i int) []row {
		return []row{{work: "The same again", measure: cpuTime, ours: samples[i+1], others: samples[i : i+1], divisor: 20}}
	}
	return slices.Concat(
		scan("`session list` of 2,000 logs, 1 GB", samples[1], 2), repeat(1),
		scan("`usage` of them", samples[3], 2), repeat(3),
		scan("`session search` for text", samples[5], 3),
		scan("`session search --regex`", samples[6], 0),
	), nil
}

// readerOf is dshkit with dshHome as dsh's home, and a home of its own that is emptied first if it is to be fresh.
func readerOf(dshHome, name string, fresh bool) agent {
	return agent{name: name, launch: func(b *bench, _, _ string) (how launch, err error) {
		home := b.path("home", "reader")
		if fresh {
			err = os.RemoveAll(home)
		}
		return launch{args: []string{b.binary}, env: []string{"DSHKIT_HOME=" + home, "DSH_HOME=" + dshHome}}, err
	}}
}
