package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const sweepHead = "\n| Command | Small: text, JSON | Large: text, JSON | Growth | Large: wall, peak RSS | Beside, on large | CPU, wall, RSS to that |\n|---|--:|--:|--:|--:|---|--:|\n"

// The small input is a tenth of the usual size and the large one ten times it.
const small, large = 1, 100

// everyCommand times each command on both inputs, in text and JSON, and prints a table of its own.
func everyCommand(b *bench) ([]row, error) {
	if err := b.checkCovered(nil); err != nil {
		return nil, err
	}
	var scenes []*scene
	for _, scale := range []int{small, large} {
		built, err := b.newScene(scale)
		if err != nil {
			return nil, err
		}
		scenes = append(scenes, built)
	}
	fmt.Print(sweepHead)
	var failures error
	for _, c := range sweepCases {
		if !b.only.MatchString(c.command) || b.ctx.Err() != nil {
			continue
		}
		onSmall, errSmall := scenes[0].time(c)
		onLarge, errLarge := scenes[1].time(c)
		if err := cmp.Or(errSmall, errLarge); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.command, err))
		} else {
			fmt.Print(c.markdown(onSmall, onLarge))
		}
	}
	return nil, failures
}

// checkCovered asks dshkit for its commands, so that a new one cannot go untimed.
func (b *bench) checkCovered(path []string) error {
	help, err := exec.CommandContext(b.ctx, b.binary, append(slices.Clip(path), "--help", "--json")...).Output()
	if err != nil {
		return err
	}
	below, name := gjson.GetBytes(help, "commands.#.name").Array(), strings.Join(path, " ")
	if len(below) == 0 && !slices.ContainsFunc(sweepCases, func(c sweepCase) bool { return strings.HasPrefix(c.command+" ", name+" ") }) {
		return fmt.Errorf("no case times `dshkit %s`", name)
	}
	for _, sub := range below {
		if err := b.checkCovered(append(slices.Clip(path), sub.Str)); err != nil {
			return err
		}
	}
	return nil
}

// timings are medians. One that was not taken is zero.
type timings struct{ text, json, beside usage }

// time takes the forms in turn, each from the state that the case's preparation leaves.
func (s *scene) time(c sweepCase) (timings, error) {
	forms := []string{"dshkit " + c.command, "dshkit --json " + c.command, c.beside}
	if c.noJSON {
		forms[1] = ""
	}
	var runs [3][]usage
	for range s.bench.runs {
		for i, line := range forms {
			if line == "" {
				continue
			}
			got, err := s.shell(c.before, "exec "+line)
			switch {
			case err != nil:
				return timings{}, err
			case i < 2 && !bytes.Contains(got.stdout, []byte(c.prints[i])):
				return timings{}, fmt.Errorf("%s did not print %q: %s", line, c.prints[i], tail(got.stdout))
			}
			runs[i] = append(runs[i], got.usage)
		}
	}
	return timings{medians(runs[0]), medians(runs[1]), medians(runs[2])}, nil
}

func (c sweepCase) markdown(small, large timings) string {
	both := func(t timings) string {
		if c.noJSON {
			return formatTime(t.text.cpu)
		}
		return formatTime(t.text.cpu) + ", " + formatTime(t.json.cpu)
	}
	ours, theirs := large.text, large.beside
	var beside, ratios string
	if c.beside != "" {
		beside = fmt.Sprintf("`%s` %s", c.beside, formatTime(theirs.cpu))
		ratios = formatRatio(ours.cpu/theirs.cpu) + ", " + formatRatio(ours.wall/theirs.wall) + ", " + formatRatio(ours.peak/theirs.peak)
	}
	cells := []string{
		"`" + c.command + "`", both(small), both(large), fmt.Sprintf("%.0f", ours.cpu/small.text.cpu),
		formatTime(ours.wall) + ", " + peakRSS.format(max(ours.peak, large.json.peak)), beside, ratios,
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
