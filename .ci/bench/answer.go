package main

var answerJobs = []job{{agent: dshkit}, {agent: codex}, {agent: pi}, {agent: dsh}}

func oneAnswer(b *bench) ([]row, error) {
	samples, err := b.compare(answerJobs...)
	if err != nil {
		return nil, err
	}
	return usageRows("One answer", samples, 10, 5), nil
}

func firstRequest(b *bench) ([]row, error) {
	samples, err := b.compareOver(1, answerJobs)
	if err != nil {
		return nil, err
	}
	size := measure{"size", func(s sample) float64 { return float64(len(s.first)) }, formatSize}
	return []row{{work: "First request", measure: size, ours: samples[0], others: samples[1:], limit: 8000}}, nil
}
