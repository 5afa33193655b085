package commands

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/tree"
	"dshkit/headless/batch"
)

func batchCommand() *command {
	return &command{
		name:     "batch",
		operands: "FILE",
		summary:  "Run a YAML list of tasks that may need each other",
		description: `A task has an id, a task, and if you like needs, retries, dir and any flag of run as a key. It can quote
			what it needs as {{ID.answer}} or {{ID.output.FIELD}}. Tasks that can write to the same folder take turns.

			--max-cost and --timeout hold for all tasks together. The exit status is the highest of any task.`,
		examples: []string{
			`dshkit batch nightly.yaml --max-cost 10CNY --timeout 2h`,
			`dshkit batch nightly.yaml --continue`,
			`dshkit batch reviews.yaml --jobs 16 --shard 1/4 --junit report.xml`,
		},
		flags: []cli.Flag{
			&cli.IntFlag{Name: "jobs", Value: 4, Usage: "run `N` tasks at once"},
			&cli.BoolFlag{Name: "continue", Usage: "run only the tasks that did not complete last time, or have changed"},
			&cli.StringFlag{Name: "shard", Usage: "run only part `I/N`, from 1/N; tasks that need each other stay together"},
			&cli.StringFlag{Name: "junit", Usage: "also write a JUnit report to `FILE`"},
		},
		settings: []string{
			"model", "effort", "base-url", "protocol", "context-window",
			"timeout", "idle-timeout", "max-steps", "max-cost", "budget", "currency", "permission-mode",
		},
		run:    runBatch,
		failed: func(*core.Error) report { return &batchReport{} },
	}
}

func runBatch(in *invocation) (report, error) {
	started := in.env.Now()
	jobs, shard, err := divisionOf(in)
	if err != nil {
		return nil, err
	}
	if !in.flags.IsSet("jobs") {
		jobs = in.flags.Int("jobs")
	}
	plan, err := planBatch(in)
	if err != nil {
		return nil, err
	}
	plan.state, err = batch.OpenState(plan.settings.Home, tree.Resolve(in.path(plan.file)), in.dir, in.flags.String("shard"))
	if err != nil {
		return nil, err
	}
	defer plan.state.Close()
	ctx, cancel := plan.withTimeout()
	defer cancel()
	runner := batch.Batch{
		Jobs: jobs, State: plan.state, Continue: in.flags.Bool("continue"), Pause: time.Second,
		Attempt: plan.attempt, Inputs: plan.inputs, Retrying: plan.tellRetry, Ended: plan.tellEnd,
	}
	found := &batchReport{file: plan.file}
	found.Tasks, err = runner.Run(ctx, shardOf(plan.tasks, shard))
	found.Cost, found.DurationMs = plan.budget.Spent(), in.env.Now().Sub(started).Milliseconds()
	if in.flags.IsSet("junit") {
		if unwritten := core.WriteOutput(in.path(in.flags.String("junit")), found.junit().write); err == nil {
			err = unwritten
		} else if unwritten != nil {
			in.warn("%s", unwritten)
		}
	}
	return found, err
}

// A batchPlan is a batch whose tasks have all been checked.
type batchPlan struct {
	in       *invocation
	file     string
	settings core.Settings
	prices   *billing.Prices
	budget   *billing.Budget // of all tasks together
	tasks    []*batch.Task
	state    *batch.State
	budgets  map[string]*billing.Budget // by id: of all attempts of a task together
	outputs  map[string]*batch.Task     // by path: whose it is; nil for the batch's own
}

func planBatch(in *invocation) (p *batchPlan, err error) {
	words := slices.Concat(in.operands, in.rest)
	if len(words) != 1 {
		return nil, in.command.usageError("%s takes one FILE", in.command.path)
	}
	p = &batchPlan{in: in, file: words[0], budgets: map[string]*billing.Budget{}, outputs: map[string]*batch.Task{}}
	if p.settings, err = in.settings(); err != nil {
		return nil, err
	}
	if p.prices, err = billing.LoadPrices(p.settings.Prices); err != nil {
		return nil, err
	}
	p.budget = p.newBudget(p.settings.MaxCost, nil)
	if p.tasks, err = readBatch(in, p.file); err != nil {
		return nil, err
	}
	if err := p.claimJUnit(); err != nil {
		return nil, err
	}
	for _, task := range p.tasks {
		if err := p.check(task); err != nil {
			return nil, locate(task, err)
		}
	}
	return p, nil
}

func readBatch(in *invocation, file string) ([]*batch.Task, error) {
	text, err := in.readText(in.ctx, "the batch", file, batch.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return batch.Parse(file, text, taskKeys())
}

func (p *batchPlan) claimJUnit() error {
	given := p.in.path(p.in.flags.String("junit"))
	if given == "" {
		return nil
	}
	path := tree.Resolve(given)
	if path == tree.Resolve(p.in.path(p.file)) || slices.Contains(redirectedOutputs(p.in.env), path) {
		return p.in.command.usageError("--junit names the batch file, or the file that stdout or stderr goes to")
	}
	p.outputs[path] = nil
	_, err := p.in.outputPath(p.in.flags.String("junit"))
	return err
}

// newBudget keeps no ledger: the budget of each run does.
func (p *batchPlan) newBudget(limit *core.Money, within *billing.Budget) *billing.Budget {
	return billing.NewBudget(billing.BudgetConfig{Prices: p.prices, Currency: p.settings.Currency, MaxCost: limit, Within: within, Now: p.in.env.Now})
}

// withTimeout leaves the default timeout to each task: it is too short for many.
func (p *batchPlan) withTimeout() (context.Context, context.CancelFunc) {
	if !p.in.flags.IsSet("timeout") {
		return context.WithCancel(p.in.ctx)
	}
	cause := core.Errorf(core.Timeout, "the batch was not finished after %s", p.settings.Timeout).WithHint("raise --timeout, or go on with --continue")
	return context.WithTimeoutCause(p.in.ctx, p.settings.Timeout, cause)
}

func shardOf(tasks []*batch.Task, shard cassette.Shard) []*batch.Task {
	groups := batch.Groups(tasks)
	sizes := make([]int, len(groups))
	for i, group := range groups {
		sizes[i] = len(group)
	}
	own := map[*batch.Task]bool{}
	for i, taken := range shard.Takes(sizes) {
		for _, task := range groups[i] {
			own[task] = taken
		}
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(task *batch.Task) bool { return !own[task] })
}

func (p *batchPlan) tellRetry(task *batch.Task, failure *core.Error, retry int) {
	if !p.in.quiet {
		p.stderrOf(task.ID).printf("%s %s; the task starts again, retry %d of %d\n", paint("warning:", color.FgYellow), failure.Message, retry, task.Retries)
	}
}

func (p *batchPlan) tellEnd(outcome *batch.Outcome) {
	switch {
	case p.in.quiet:
	case outcome.Reused:
		p.stderrOf(outcome.ID).printf("completed earlier\n")
	case outcome.Reason != "":
		p.stderrOf(outcome.ID).printf("%s %s\n", paint(string(outcome.Status)+":", color.FgRed), outcome.Reason)
		if outcome.Err != nil && outcome.Err.Hint != "" {
			p.stderrOf(outcome.ID).printf("%s %s\n", paint("hint:", color.FgCyan), outcome.Err.Hint)
		}
	}
}

// stderrOf is no terminal, so that no task draws a counting line over the others.
func (p *batchPlan) stderrOf(id string) *stream {
	return &stream{to: &labelled{to: p.in.stderr, label: "[" + id + "] "}, colored: p.in.stderr.colored, escapes: true, onFailure: func(error) {}}
}

// labelled passes on whole lines, each after a label.
type labelled struct {
	to             *stream
	label, pending string
}

func (l *labelled) Write(text []byte) (int, error) {
	var whole strings.Builder
	for line := range strings.Lines(string(text)) {
		if l.pending += line; strings.HasSuffix(line, "\n") {
			whole.WriteString(l.label + l.pending)
			l.pending = ""
		}
	}
	return len(text), l.to.send(whole.String())
}
