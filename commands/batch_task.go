package commands

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/tree"
	"dshkit/headless/batch"
)

// dirKey stands for -C.
const dirKey = "dir"

// batchShare is what a run has in common with the other tasks of its batch.
type batchShare struct {
	budget    *billing.Budget
	outputs   []string // files that others may write while it runs: no part of its change
	baselines []string // see agent.Task
}

// taskKeys are run's flags, but for those that say how a result is printed.
func taskKeys() map[string]batch.Kind {
	run := runCommand()
	keys := map[string]batch.Kind{dirKey: batch.Single}
	for _, flag := range run.flags {
		kind := batch.Single
		if list, ok := flag.(cli.DocGenerationSliceFlag); ok && list.IsSliceFlag() {
			kind = batch.List
		} else if !takesValue(flag) {
			kind = batch.Switch
		}
		keys[flag.Names()[0]] = kind
	}
	for _, setting := range core.SettingTable() {
		if setting.List && !setting.NoFlag {
			keys[setting.Name] = batch.List
		} else if !setting.NoFlag {
			keys[setting.Name] = batch.Single
		}
	}
	delete(keys, run.linesFlag)
	return keys
}

// invocationOf makes a task the `dshkit run` that it stands for.
func (p *batchPlan) invocationOf(ctx context.Context, task *batch.Task) (*invocation, commandLine) {
	line := commandLine{command: runCommand()}
	line.command.path = "dshkit run"
	add := func(name, value string) {
		line.options = append(line.options, option{written: dashed(name), name: name, value: value, hasValue: true})
	}
	add("C", p.in.dir)
	if p.in.flags.IsSet("config") {
		add("config", p.in.path(p.in.flags.String("config")))
	}
	for _, name := range p.in.command.settings {
		if values := p.in.flags.StringSlice(name); len(values) > 0 && !hasKey(task, name) {
			add(name, values[len(values)-1])
		}
	}
	for _, given := range task.Options {
		if given.Key == dirKey {
			line.options[0].value = p.in.path(given.Value)
		} else {
			add(given.Key, given.Value)
		}
	}
	if task.Text != "" {
		line.rest = []string{task.Text}
	}
	env := p.in.env
	env.Stdin = strings.NewReader(task.Text) // which a task of just "-" reads
	in := &invocation{
		ctx: ctx, env: env, command: line.command, rest: line.rest, quiet: p.in.quiet,
		stdout: newStream(io.Discard, "never", nil), stderr: p.stderrOf(task.ID),
	}
	return in, line
}

func hasKey(task *batch.Task, key string) bool {
	return slices.ContainsFunc(task.Options, func(given batch.Option) bool { return given.Key == key })
}

func (p *batchPlan) attempt(ctx context.Context, task *batch.Task) (jsontext.Value, error) {
	in, line := p.invocationOf(ctx, task)
	in.share = batchShare{budget: p.budgets[task.ID], outputs: p.outputsBeside(task), baselines: []string{p.state.Baseline(task)}}
	found, err := dispatch(in, line, newPrinter(in, line))
	if found == nil && err != nil {
		found = line.command.failed(core.AsError(err))
	}
	result, unprintable := resultObject(found, core.AsError(err))
	if err == nil {
		err = unprintable
	}
	return result, err
}

// outputsBeside leaves in sight what the task's needs have written.
func (p *batchPlan) outputsBeside(task *batch.Task) (paths []string) {
	for path, owner := range p.outputs {
		if owner == nil || owner.ID != task.ID && !task.Follows(owner) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// dryRun takes a task as far as run goes before it starts anything.
func (p *batchPlan) dryRun(ctx context.Context, task *batch.Task, withInput bool) (*invocation, *runPlan, error) {
	in, line := p.invocationOf(ctx, task)
	in.quiet = true
	var err error
	if in.flags, err = line.parseFlags(); err != nil {
		return nil, nil, err
	}
	if err := in.prepare(); err != nil {
		return nil, nil, err
	}
	turn := turnOf(in)
	plan, err := planRun(in, turn)
	if err == nil && withInput {
		err = plan.readInput(ctx, in, turn)
	}
	return in, plan, err
}

// inputs leaves out the limits: to raise one is no reason to do finished work again.
func (p *batchPlan) inputs(ctx context.Context, task *batch.Task) (string, error) {
	_, plan, err := p.dryRun(ctx, task, true)
	if err != nil {
		return "", err
	}
	spec := plan.task.Spec
	spec.Limits = agent.Limits{}
	text, err := json.Marshal([]any{spec, plan.task.Grant.Permission}, core.LenientJSON(), json.Deterministic(true),
		json.WithMarshalers(json.MarshalFunc(func(d time.Duration) ([]byte, error) { return json.Marshal(int64(d)) })))
	return string(text), err
}

// check finds what run would refuse, and what the task may write.
func (p *batchPlan) check(task *batch.Task) error {
	switch {
	case task.Text == "" && !hasKey(task, "template") && !hasKey(task, "replay") && !hasKey(task, "resume"):
		return core.Errorf(core.Usage, "there is no task").WithHint("give it one, as in: task: fix the failing test")
	case slices.ContainsFunc(task.Options, func(given batch.Option) bool { return given.Key == "attach" && given.Value == "-" }):
		return core.Errorf(core.Usage, "--attach cannot read stdin in a batch").WithHint("name a file")
	}
	in, plan, err := p.dryRun(p.in.ctx, task, len(task.Needs) == 0) // a need may be what writes an attachment
	if err != nil {
		return err
	}
	if allowed, asked := p.settings.Permission, plan.settings.Permission; p.in.flags.IsSet("permission-mode") && allowed.Narrower(asked) != asked {
		return core.Errorf(core.Usage, "--permission-mode %s is more than the batch's %s", asked, allowed).WithHint("change one of them")
	}
	// No sandbox holds a server, and a session may not be read-only any more when it is resumed.
	if grant := plan.task.Grant; grant.Permission != core.ReadOnly || len(grant.Servers) > 0 || hasKey(task, "resume") {
		task.Folders = slices.Clone(grant.AddDirs)
		if !in.flags.Bool("hold") && (!in.flags.Bool("worktree") || grant.Permission == core.FullAccess) {
			task.Folders = append(task.Folders, in.dir)
		}
	}
	task.Lock = in.flags.String("lock")
	p.budgets[task.ID] = p.newBudget(plan.settings.MaxCost, p.budget)
	return p.claimOutputs(in, task)
}

func (p *batchPlan) claimOutputs(in *invocation, task *batch.Task) error {
	for _, flag := range []string{"output", "record"} {
		given := in.flags.String(flag)
		if given == "" || strings.HasPrefix(given, "/dev/") {
			continue
		}
		path := tree.Resolve(in.path(given))
		if _, taken := p.outputs[path]; taken || path == tree.Resolve(p.in.path(p.file)) {
			return core.Errorf(core.Usage, "--%s names %s, which the batch or another task uses", flag, given).WithHint("give each task its own file")
		}
		p.outputs[path] = task
	}
	return nil
}

// locate puts an error at the line of the key that it speaks of, or else at the task's.
func locate(task *batch.Task, err error) error {
	line, message := task.Line, err.Error()
	for _, mentioned := range []func(batch.Option) bool{
		func(given batch.Option) bool { return strings.Contains(message+" ", "--"+given.Key+" ") },
		func(given batch.Option) bool { return strings.Contains(message, given.Value) },
	} {
		if at := slices.IndexFunc(task.Options, mentioned); at >= 0 {
			line = task.Options[at].Line
			break
		}
	}
	return fmt.Errorf("%s:%d: %s: %w", task.File, line, task.ID, err)
}
