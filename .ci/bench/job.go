package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"dshkit/core/llm/llmtest"
)

const (
	task     = "Do the scripted work."
	answer   = "The scripted work is done."
	runLimit = 10 * time.Minute
)

// A job is one agent's side of a workload. Its model makes the calls of steps and then answers.
type job struct {
	agent     agent
	flags     []string // for dshkit run
	command   []string // a dshkit command other than run, whose output only check can judge
	offline   bool     // the model must not be asked
	runs      int      // how many times the steps are gone through, if more than once
	workspace files
	steps     []llmtest.Turn
	shown     []string // text that must have reached the model
	check     func(outcome) error
}

// outcome is what a run used and left.
type outcome struct {
	usage
	traffic
	stdout []byte
	dir    string
}

func call(name, arguments string, values ...any) llmtest.Call {
	return llmtest.Call{Name: name, Arguments: fmt.Sprintf(arguments, values...)}
}

func step(calls ...llmtest.Call) llmtest.Turn { return llmtest.Turn{Calls: calls} }

// try runs a job once in a new workspace, and fails unless the work was done.
func (b *bench) try(j job) (outcome, error) {
	if err := b.warmUp(j.agent); err != nil {
		return outcome{}, err
	}
	dir := b.path("workspace")
	if err := os.RemoveAll(dir); err != nil {
		return outcome{}, err
	}
	if err := j.workspace.write(dir); err != nil {
		return outcome{}, err
	}
	server := j.agent.serve(append(slices.Clip(j.steps), llmtest.Turn{Text: answer}))
	got, err := b.execute(j, dir, server.url)
	got.traffic = server.stop()
	if err == nil {
		err = j.verify(got)
	}
	if err != nil {
		return outcome{}, fmt.Errorf("%s: %w", j.agent.name, err)
	}
	return got, nil
}

func (j job) arguments() []string {
	switch {
	case j.agent.peer:
		return []string{task}
	case j.command != nil:
		return j.command
	default:
		return append([]string{"run", task}, j.flags...)
	}
}

// execute passes on only PATH, so that no key, proxy or setting of the caller's reaches an agent.
func (b *bench) execute(j job, dir, url string) (outcome, error) {
	home, report := b.path("home", j.agent.name), b.path("usage")
	how, err := j.agent.launch(b, filepath.Join(home, "state"), url)
	if err != nil {
		return outcome{}, err
	}
	if err := os.MkdirAll(filepath.Join(home, "tmp"), 0o700); err != nil {
		return outcome{}, err
	}
	path := os.Getenv("PATH")
	if j.agent.peer {
		path = filepath.Join(b.peers, "node24/bin") + string(os.PathListSeparator) + path
	}
	ctx, cancel := context.WithTimeout(b.ctx, runLimit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, b.path("bin", "meter"), slices.Concat([]string{report}, how.args, j.arguments())...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append([]string{"PATH=" + path, "HOME=" + home, "TMPDIR=" + filepath.Join(home, "tmp")}, how.env...)
	got := outcome{dir: dir}
	if got.stdout, err = cmd.Output(); err != nil {
		return outcome{}, fmt.Errorf("%w\n%s%s", err, tail(got.stdout), tail(stderr.Bytes()))
	}
	got.usage, err = readUsage(report)
	return got, err
}

func (j job) verify(got outcome) error {
	want := (len(j.steps) + 1) * max(j.runs, 1)
	if j.offline {
		want = 0
	}
	if got.requests != want {
		return fmt.Errorf("made %d requests, not %d", got.requests, want)
	}
	if j.command == nil && !bytes.Contains(got.stdout, []byte(answer)) {
		return fmt.Errorf("did not print the answer: %s", tail(got.stdout))
	}
	for _, text := range j.shown {
		if !bytes.Contains(got.last, []byte(text)) {
			return fmt.Errorf("never showed the model %q; its last request ends: %s", text, tail(got.last))
		}
	}
	if j.check != nil {
		return j.check(got)
	}
	return nil
}

func tail(text []byte) []byte { return text[max(0, len(text)-2000):] }
