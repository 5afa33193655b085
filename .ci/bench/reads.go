package main

import "strconv"

// readsJob reads a different file in each of count steps.
func (b *bench) readsJob(a agent, count int, flags ...string) job {
	j := job{agent: a, flags: flags, workspace: b.notes(count)}
	for i := range count {
		j.steps, j.shown = append(j.steps, step(a.read(notePath(i)))), append(j.shown, noteEnd(i))
	}
	return j
}

func manyReads(b *bench) ([]row, error) {
	samples, err := b.compare(b.readsJob(dshkit, 200), b.readsJob(pi, 200), b.readsJob(codex, 200), b.readsJob(dsh, 200))
	if err != nil {
		return nil, err
	}
	return usageRows("200 reads", samples, 10, 4), nil
}

// growth shows what ten times the steps cost. The bytes sent grow a hundredfold,
// because each request repeats the history.
func growth(b *bench) ([]row, error) {
	const steps = 2000
	a := dshkit
	a.serve = serveUnchecked
	samples, err := b.compare(b.readsJob(a, steps, "--max-steps", strconv.Itoa(steps+1)), b.readsJob(a, steps/10))
	if err != nil {
		return nil, err
	}
	samples[1].name = "200 reads"
	sent := measure{"bytes sent", func(s sample) float64 { return float64(s.bytes) }, formatSize}
	return append(usageRows("2,000 reads", samples, 0, 0), row{work: "2,000 reads", measure: sent, ours: samples[0], others: samples[1:]}), nil
}

// outputs shows what each way of reporting adds to a plain run.
func outputs(b *bench) ([]row, error) {
	ways := [][]string{{"--json"}, {"--events"}, {"--record", b.path("outputs.jsonl")}}
	jobs := []job{b.readsJob(dshkit, 200)}
	for _, flags := range ways {
		jobs = append(jobs, b.readsJob(dshkit, 200, flags...))
	}
	samples, err := b.compare(jobs...)
	if err != nil {
		return nil, err
	}
	samples[0].name = "plain"
	var rows []row
	for i, flags := range ways {
		rows = append(rows, row{work: "200 reads, `" + flags[0] + "`", measure: cpuTime, ours: samples[i+1], others: samples[:1]})
	}
	return rows, nil
}
