package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"dshkit/core/agent"
)

const (
	maxJobs        = 10 // running at once
	defaultJobWait = 30 * time.Second
)

// job is a command that outlives the call that started it.
type job struct {
	*command
	id, label string
	killed    bool
}

type jobArgs struct {
	ID      string `json:"job_id"`
	Wait    toggle `json:"wait"`
	Timeout count  `json:"timeout_ms"`
}

func (b *Box) startJob(ctx context.Context, args bashArgs) (agent.Output, error) {
	running := 0
	for _, j := range b.jobs {
		if !j.ended() {
			running++
		}
	}
	if running >= maxJobs {
		return agent.Output{}, fail(uncoded, "%d background jobs are running, which is the limit; wait for one or stop one with job_kill", maxJobs)
	}
	c, err := b.start(ctx, args)
	if err != nil {
		return agent.Output{}, err
	}
	label, _, _ := strings.Cut(strings.TrimSpace(args.Command), "\n")
	j := &job{command: c, id: fmt.Sprintf("bash-%d", len(b.jobs)+1), label: label}
	b.jobs = append(b.jobs, j)
	return agent.Output{Text: "started background job " + j.id}, nil
}

func (b *Box) job(id string) (*job, error) {
	for _, j := range b.jobs {
		if j.id == id {
			return j, nil
		}
	}
	return nil, fail(uncoded, "unknown job %q; job_list shows the jobs of this run", id)
}

func (b *Box) jobOutput(ctx context.Context, args jobArgs) (agent.Output, error) {
	j, err := b.job(args.ID)
	if err != nil {
		return agent.Output{}, err
	}
	if args.Wait {
		j.wait(ctx, args.Timeout.millis(defaultJobWait))
	}
	if ctx.Err() != nil {
		return agent.Output{}, ctx.Err()
	}
	status := j.status() // before the output, so that "completed" means that there is no more
	stdout, stderr := b.newCaptures()
	out := b.audit(j.command, cmp.Or(b.show(j.stdout.swap(stdout), j.stderr.swap(stderr)), "(no new output)"))
	out.Text = withLine(out.Text, "[status: "+status+"]")
	return out, nil
}

func (j *job) status() string {
	switch {
	case !j.ended():
		return "running"
	case j.killed:
		return "killed"
	default:
		return "completed, " + j.ending()
	}
}

func (b *Box) jobList(context.Context, struct{}) (agent.Output, error) {
	if len(b.jobs) == 0 {
		return agent.Output{Text: "(no background jobs)"}, nil
	}
	mask, unmask := b.pathMasks()
	var lines []string
	for _, j := range b.jobs {
		lines = append(lines, fmt.Sprintf("%s [status: %s] %s", j.id, j.status(), unmask.Replace(firstBytes(mask.Replace(j.label), 100))))
	}
	return agent.Output{Text: strings.Join(lines, "\n")}, nil
}

func (b *Box) jobKill(_ context.Context, args jobArgs) (agent.Output, error) {
	j, err := b.job(args.ID)
	if err != nil {
		return agent.Output{}, err
	}
	text := "requested cancellation of job " + j.id
	if j.ended() {
		text = fmt.Sprintf("job %s had already ended [status: %s]", j.id, j.status())
	} else {
		j.killed = true
	}
	j.process.Stop() // also when the shell has ended, for what it left running
	return b.audit(j.command, text), nil
}
