package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const tableHead = "| Work | Measure | dshkit | Beside, best first | Ratio to the best | Target | Holds |\n|---|---|--:|---|--:|---|---|\n"

// A measure is one figure of a sample. Less is better.
type measure struct {
	name   string
	of     func(sample) float64
	format func(float64) string
}

var (
	cpuTime  = measure{"CPU", func(s sample) float64 { return s.cpu }, formatTime}
	wallTime = measure{"wall", func(s sample) float64 { return s.wall }, formatTime}
	peakRSS  = measure{"peak RSS", func(s sample) float64 { return s.peak }, func(n float64) string { return fmt.Sprintf("%.0f MiB", n/(1<<20)) }}
)

func formatTime(seconds float64) string {
	if seconds < 1 {
		return fmt.Sprintf("%.1f ms", seconds*1000)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func formatSize(bytes float64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f KB", bytes/1e3)
	}
	return fmt.Sprintf("%.1f MB", bytes/1e6)
}

// A row sets a figure of dshkit's beside others, with at most one target.
type row struct {
	work    string
	measure measure
	ours    sample
	others  []sample
	divisor float64 // ours is at most the best other's figure divided by this
	limit   float64 // ours is at most this
}

// usageRows gives the usual three rows. A divisor of 0 sets no target.
func usageRows(work string, samples []sample, cpuDivisor, memoryDivisor float64) []row {
	ours, others := samples[0], samples[1:]
	return []row{
		{work: work, measure: cpuTime, ours: ours, others: others, divisor: cpuDivisor},
		{work: work, measure: wallTime, ours: ours, others: others},
		{work: work, measure: peakRSS, ours: ours, others: others, divisor: memoryDivisor},
	}
}

func (r row) markdown() string {
	of, format := r.measure.of, r.measure.format
	others := slices.DeleteFunc(slices.Clone(r.others), func(s sample) bool { return s.name == "" })
	slices.SortFunc(others, func(a, b sample) int { return cmp.Compare(of(a), of(b)) })
	var beside []string
	for _, other := range others {
		beside = append(beside, other.name+" "+format(of(other)))
	}
	var ratio, target, holds string
	if len(others) > 0 {
		ratio = formatRatio(of(r.ours) / of(others[0]))
	}
	if r.limit > 0 {
		target, holds = "at most "+format(r.limit), verdict(of(r.ours) <= r.limit)
	} else if r.divisor > 0 && len(others) > 0 {
		target, holds = fmt.Sprintf("1/%.0f", r.divisor), verdict(of(r.ours) <= of(others[0])/r.divisor)
	}
	cells := []string{r.work, r.measure.name, format(of(r.ours)), strings.Join(beside, ", "), ratio, target, holds}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func formatRatio(ratio float64) string {
	if ratio <= 0.5 {
		return fmt.Sprintf("1/%.1f", 1/ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}

func verdict(holds bool) string {
	if holds {
		return "yes"
	}
	return "**no**"
}
