package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
)

// gitState times `git state` among 50,000 files, of which 10 are edited.
func gitState(b *bench) ([]row, error) {
	dir, edits := b.path("git-wide"), files{}
	if err := b.notes(50_000).write(dir); err != nil {
		return nil, err
	}
	// Files as new as the index are read again by every status, hence the pause.
	if err := b.prepareGit(dir, "", "sleep 1; git init -q; git add -A; git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm all"); err != nil {
		return nil, err
	}
	for i := range 10 {
		edits[notePath(i*5000)] = "edited\n"
	}
	if err := edits.write(dir); err != nil {
		return nil, err
	}
	samples, err := b.takeTurns(dir, []printing{{job{agent: dshkit, command: []string{"git", "state"}}, notePath(5000)}, {plainGit("status"), notePath(5000)}})
	if err != nil {
		return nil, err
	}
	const work = "`git state` among 50,000 files"
	return []row{
		{work: work, measure: cpuTime, ours: samples[0], others: samples[1:], limit: 1.5 * samples[1].cpu},
		{work: work, measure: wallTime, ours: samples[0], others: samples[1:], limit: 1.5 * samples[1].wall},
	}, nil
}

// gitLog times the newest 20 of 20,000 commits. The target is dshkit's start-up plus twice git's time.
func gitLog(b *bench) ([]row, error) {
	var history strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&history, "commit refs/heads/main\ncommitter bench <bench@example.com> %d +0000\ndata <<END\nStep %d\nEND\n", 1_700_000_000+i, i)
		fmt.Fprintf(&history, "M 644 inline %s\ndata <<END\n%d\nEND\n", notePath(i%2000), i)
	}
	dir := b.path("git-deep")
	if err := b.prepareGit(dir, history.String(), "git init -q -b main; git fast-import --quiet"); err != nil {
		return nil, err
	}
	samples, err := b.takeTurns(dir, []printing{
		{job{agent: dshkit, command: []string{"git", "log"}}, "Step 19980"}, {plainGit("log", "-20"), "Step 19980"},
		{job{agent: dshkit, command: []string{"--version"}}, "dshkit"},
	})
	if err != nil {
		return nil, err
	}
	const work = "`git log`, 20 of 20,000 commits"
	git, start := samples[1], samples[2]
	start.name = "start-up"
	return []row{
		{work: work, measure: cpuTime, ours: samples[0], others: []sample{git, start}, limit: start.cpu + 2*git.cpu},
		{work: work, measure: wallTime, ours: samples[0], others: []sample{git, start}, limit: start.wall + 2*git.wall},
	}, nil
}

func plainGit(args ...string) job {
	start := func(*bench, string, string) (launch, error) { return launch{args: []string{"git"}}, nil }
	return job{agent: agent{name: "`git " + args[0] + "`", launch: start}, command: args}
}

func (b *bench) prepareGit(dir, stdin, script string) error {
	cmd := exec.CommandContext(b.ctx, "sh", "-ec", `mkdir -p "$0"; cd "$0"; `+script, dir)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("git: %w: %s", err, tail(out))
	}
	return nil
}

// printing is a job that asks no model, with a text that it must print.
type printing struct {
	job
	text string
}

// takeTurns runs the jobs in turn in one folder.
func (b *bench) takeTurns(dir string, jobs []printing) ([]sample, error) {
	samples, usages := make([]sample, len(jobs)), make([][]usage, len(jobs))
	for range b.runs {
		for i, j := range jobs {
			got, err := b.execute(j.job, dir, noModel)
			if err != nil {
				return nil, err
			} else if !bytes.Contains(got.stdout, []byte(j.text)) {
				return nil, fmt.Errorf("%s did not print %q: %s", j.agent.name, j.text, tail(got.stdout))
			}
			usages[i] = append(usages[i], got.usage)
			samples[i] = sample{j.agent.name, outcome{usage: medians(usages[i])}}
		}
	}
	return samples, nil
}
