package main

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// gitCommit times proposing and executing the commit of one staged file among 50,000.
func gitCommit(b *bench) ([]row, error) {
	dir := b.path("git-commit")
	if err := b.notes(50_000).write(dir); err != nil {
		return nil, err
	}
	const prepare = "sleep 1; git init -q; git config user.name bench; git config user.email bench@example.com; git config gc.auto 0; git add -A; git commit -qm all"
	if err := b.prepareGit(dir, "", prepare); err != nil {
		return nil, err
	}
	var ours, statuses, commits []usage
	for i := range b.runs {
		// The first job that fails ends the round.
		var err error
		run := func(j job) (got outcome) {
			if err == nil {
				got, err = b.execute(j, dir, noModel)
			}
			return got
		}
		stage := func(text string) {
			if err == nil {
				err = b.prepareGit(dir, fmt.Sprintln(text, i), "cat > note; git add note")
			}
		}
		stage("ours")
		statuses = append(statuses, run(plainGit("status")).usage)
		proposed := run(job{agent: dshkit, command: []string{"git", "propose", "--json", "--step", "git commit -m note"}})
		executed := run(job{agent: dshkit, command: []string{"git", "execute", gjson.GetBytes(proposed.stdout, "id").Str}})
		ours = append(ours, usage{cpu: proposed.cpu + executed.cpu, wall: proposed.wall + executed.wall})
		stage("git's")
		if commits = append(commits, run(plainGit("commit", "-m", "note")).usage); err != nil {
			return nil, err
		}
	}
	const work = "`git propose` and `execute` of a commit among 50,000 files"
	both, status := sample{"dshkit", outcome{usage: medians(ours)}}, medians(statuses)
	others := []sample{{"`git status`", outcome{usage: status}}, {"`git commit`", outcome{usage: medians(commits)}}}
	return []row{
		{work: work, measure: cpuTime, ours: both, others: others, limit: 4 * status.cpu},
		{work: work, measure: wallTime, ours: both, others: others, limit: 4 * status.wall},
	}, nil
}
