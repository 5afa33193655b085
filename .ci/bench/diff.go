package main

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// longDiff shows a captured change to one Go file of 50,000 lines, beside `git diff` of the same change.
func longDiff(b *bench) ([]row, error) {
	var rows []row
	for _, every := range []int{100, 2} {
		dir := b.path(fmt.Sprint("diff-", every))
		if err := b.captureEdits(dir, every); err != nil {
			return nil, err
		}
		for _, form := range []struct{ name, ours, theirs string }{{"plain", "--color=never", "--color=never"}, {"coloured", "--color=always", "--color=always"}, {"`--patch`", "--patch", "--binary"}} {
			samples, err := b.takeTurns(dir, []printing{{job{agent: dshkit, command: []string{"review", form.ours}}, "edited"}, {plainGit("diff", form.theirs), "edited"}})
			if err != nil {
				return nil, err
			}
			work := fmt.Sprintf("Diff of 50,000 lines, 1 in %d changed, %s", every, form.name)
			rows = append(rows, row{work: work, measure: cpuTime, ours: samples[0], others: samples[1:], limit: 2 * samples[1].cpu})
		}
	}
	return rows, nil
}

func (b *bench) captureEdits(dir string, every int) error {
	var before, after strings.Builder
	notes, count := b.notes(2500), 0
	for _, path := range slices.Sorted(maps.Keys(notes)) {
		for line := range strings.Lines(notes[path]) {
			before.WriteString(line)
			if count++; count%every == 0 {
				line = strings.Replace(line, " ", " edited ", 1)
			}
			after.WriteString(line)
		}
	}
	if err := (files{"long.go": before.String(), "../edited.go": after.String()}).write(dir); err != nil {
		return err
	}
	if out, err := exec.CommandContext(b.ctx, "sh", "-c", `cd "$0" && git init -q && git add long.go`, dir).CombinedOutput(); err != nil {
		return fmt.Errorf("git: %w: %s", err, tail(out))
	}
	_, err := b.execute(job{agent: dshkit, command: []string{"review", "capture", "--", "cp", "../edited.go", "long.go"}}, dir, noModel)
	return err
}
