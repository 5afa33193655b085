package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	shadowRepository = `export GIT_DIR=../shadow GIT_WORK_TREE=.; git init -q; git add -A; git write-tree`
	privateIndex     = `mkdir -p ../objects; cp .git/index ../index
		export GIT_INDEX_FILE=../index GIT_OBJECT_DIRECTORY=../objects GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects
		git add -A; git write-tree`
)

// snapshots times `review capture -- true` among 50,000 files. A capture looks at
// the tree twice, before and after, so git takes two snapshots as well.
func snapshots(b *bench) ([]row, error) {
	dir, workspace := b.path("snapshot", "tree"), b.notes(50_000)
	for name, text := range workspace {
		workspace[name] = text + text[:900] // 95 MB in all
	}
	workspace[".gitignore"] = "*.log\n*.py[cod]\n/build/\nnode_modules/\n**/tmp/*.o\n.env*\n"
	if err := workspace.write(dir); err != nil {
		return nil, err
	}
	first, err := b.compareSnapshots(dir, "a shadow repository", shadowRepository, func(int) error {
		if err := os.RemoveAll(filepath.Join(dir, "../shadow")); err != nil {
			return err
		}
		return os.RemoveAll(b.path("home", dshkit.name))
	})
	if err != nil {
		return nil, err
	}
	// The shadow repository has every object already.
	if out, err := exec.CommandContext(b.ctx, "sh", "-ec", `cd "$0"; mv ../shadow .git; git status -s`, dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("git: %w: %s", err, tail(out))
	}
	repeat, err := b.compareSnapshots(dir, "a private index", privateIndex, func(run int) error {
		edits := files{}
		for i := range 10 {
			edits[notePath(i*5000)] = fmt.Sprintln("edit", run, i)
		}
		return edits.write(dir)
	})
	if err != nil {
		return nil, err
	}
	return []row{
		{work: "First capture of 50,000 files, no git", measure: cpuTime, ours: first[0], others: first[1:], limit: 0.4 * first[1].cpu},
		{work: "Repeat capture, 10 files changed", measure: cpuTime, ours: repeat[0], others: repeat[1:], limit: 1.5 * repeat[1].cpu},
	}, nil
}

func (b *bench) compareSnapshots(dir, name, script string, prepare func(run int) error) ([]sample, error) {
	git := agent{name: name, launch: func(*bench, string, string) (launch, error) { return launch{args: []string{"sh", "-ec"}}, nil }}
	jobs := []job{{agent: dshkit, command: []string{"review", "capture", "--", "true"}}, {agent: git, command: []string{script + "; git add -A; git write-tree"}}}
	samples, usages := make([]sample, len(jobs)), make([][]usage, len(jobs))
	for run := range b.runs {
		if err := prepare(run); err != nil {
			return nil, err
		}
		for i, j := range jobs {
			got, err := b.execute(j, dir, noModel)
			if err != nil {
				return nil, err
			}
			usages[i] = append(usages[i], got.usage)
			samples[i] = sample{j.agent.name, outcome{usage: medians(usages[i])}}
		}
	}
	return samples, nil
}
