package commands

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
	"dshkit/core/session"
	"dshkit/headless"
)

const maxTaskBytes = 16 << 20

func runCommand() *command {
	return &command{
		name:     "run",
		operands: "[TASK | -]",
		summary:  "Work on a task in this folder, unattended, and print the answer",
		description: `The agent reads, edits and runs commands until it is done or a limit stops it. It can write
			only to this folder, unless --permission-mode says otherwise. With no TASK, or with -, the task is read from stdin.

			Exit status 0 means that the model finished and every check held; 1 that a check failed;
			6 that a limit stopped it; 124 that the time ran out.`,
		examples: []string{
			`dshkit run "fix the failing test" --record fix.jsonl`,
			`dshkit run "fix the failing test" --replay fix.jsonl`,
			`dshkit run "update the changelog" --max-cost 2CNY --timeout 15m --json`,
			`dshkit run "upgrade the logger" --hold --attach notes.md`,
			`dshkit run "port the parser and commit it" --worktree --base origin/main`,
			`dshkit run "now add a test for it" --resume last`,
		},
		flags: slices.Concat([]cli.Flag{
			attachFlag(),
			mcpFlag(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "also save the answer to `FILE`"},
			&cli.BoolFlag{Name: "events", Usage: "print JSON lines as the run goes, and last the result"},
			&cli.StringFlag{Name: "resume", Aliases: []string{"session-id"}, Usage: "continue `SESSION`: an id, its start, last, or a path"},
			&cli.BoolFlag{Name: "no-session", Usage: "keep no session log"},
			&cli.StringFlag{Name: "record", Usage: "also write the run to the cassette `FILE`"},
			&cli.StringFlag{Name: "replay", Usage: "answer from the cassette `FILE`, and make its changes"},
		}, promptFlags(), proofFlags(), permitFlags(), isolationFlags(), cronFlags(), playbackFlags()),
		settings:  runSettings(),
		ended:     announceEnd,
		run:       runTask,
		failed:    func(failure *core.Error) report { return &runReport{Status: agent.StatusOf(failure)} },
		linesFlag: "events",
		lastLine:  finalEvent,
	}
}

func liveFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "live", Usage: "keep `WHAT` real in a replay: model, tools, or a glob of tool names; can be repeated"}
}

// A turn is what a command asks of a run, besides its flags.
type turn struct {
	prompt  string // empty: the operands or stdin have it
	resume  string
	hold    bool
	revises *change.Stored // the held change to go on from; nil: the session's, if it has one
}

func turnOf(in *invocation) turn {
	return turn{resume: in.flags.String("resume"), hold: in.flags.Bool("hold")}
}

func runTask(in *invocation) (report, error) {
	return runTurn(in, turnOf(in))
}

func runTurn(in *invocation, turn turn) (report, error) {
	started := in.env.Now()
	plan, err := planRun(in, turn)
	if err != nil {
		return nil, err
	}
	release, err := plan.lock(in)
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, cancel := plan.task.Spec.Limits.WithTimeout(in.ctx)
	defer cancel()
	if err = plan.readInput(ctx, in, turn); err == nil {
		err = plan.connectRun(in)
	}
	if err == nil && in.flags.Bool("off-peak") && !plan.standsIn {
		err = plan.awaitOffPeak(in)
		ctx, cancel = plan.task.Spec.Limits.WithTimeout(in.ctx) // the wait is no part of the run
		defer cancel()
		started = in.env.Now()
	}
	if err != nil {
		return newRunReport(plan, agent.Result{Model: plan.task.Spec.Model}, err, in.env.Now().Sub(started)), err
	}

	plan.progress = newProgress(in, plan.task)
	progress := plan.progress
	defer progress.stop()
	task, began := plan.task, false
	task.Emit = func(event agent.Event) {
		if _, ok := event.(agent.TurnStarted); ok {
			began = true
		}
		progress.listen(event)
	}
	if in.flags.Bool("events") {
		task = task.Listening((&eventPrinter{out: in.stdout, cwd: task.Root}).listen)
	}
	result, err := plan.runner(ctx, task)
	err = task.AlsoFailed(err, task.Budget.LedgerErr())
	if err == nil && plan.output != "" {
		err = core.WriteOutput(plan.output, func(w io.Writer) error {
			_, err := io.WriteString(w, answerText(result))
			return err
		})
	}
	found := newRunReport(plan, result, err, in.env.Now().Sub(started))
	if began {
		found.reason = new(session.ReasonOf(core.AsError(err)))
	}
	progress.summarize(found)
	return found, err
}

// A runPlan is a run whose flags have all been checked.
type runPlan struct {
	*world
	settings  core.Settings
	runner    agent.Runner
	live      cassette.Live
	output    string
	replaying bool      // from the cassette that --replay names
	standsIn  bool      // from that or any other
	ownVars   core.Vars // the environment, less any cassette that this process runs inside
	progress  *progress
	drift     []cassette.Divergence
}

// newRunPlan is what every command that asks an agent shares: its settings, its budget and its cassette.
func newRunPlan(in *invocation, runner agent.Runner) (plan *runPlan, err error) {
	for _, pair := range [][2]string{{"record", "replay"}, {"resume", "no-session"}, {"hold", "gate"}, {"worktree", "hold"}, {"worktree", "gate"}} {
		if in.flags.IsSet(pair[0]) && in.flags.IsSet(pair[1]) {
			return nil, in.command.usageError("--%s cannot go with --%s", pair[0], pair[1])
		}
	}
	for _, flag := range playbackFlags() {
		if name := flag.Names()[0]; in.flags.IsSet(name) && !in.flags.IsSet("replay") && (name != "ignore" || !in.flags.IsSet("record")) {
			return nil, in.command.usageError("--%s does nothing without --replay", name)
		}
	}
	plan = &runPlan{runner: runner, live: cassette.Everything(), ownVars: in.env.Vars, output: in.path(in.flags.String("output"))}
	if plan.settings, err = in.settings(); err != nil {
		return nil, err
	}
	if plan.world, err = newWorld(in, plan.settings); err != nil {
		return nil, err
	}
	if err := plan.claimOutputs(in); err != nil {
		return nil, err
	}
	return plan, plan.useCassette(in)
}

func planRun(in *invocation, turn turn) (*runPlan, error) {
	plan, err := newRunPlan(in, headless.Run)
	if err != nil {
		return nil, err
	}
	if err := plan.usePrompt(in); err != nil {
		return nil, err
	}
	if err := plan.useServers(in, turn); err != nil {
		return nil, err
	}
	if err := plan.grantTools(in, plan.live); err != nil {
		return nil, err
	}
	if err := plan.useCron(in); err != nil {
		return nil, err
	}
	if err := plan.isolate(in, turn); err != nil {
		return nil, err
	}
	if err := plan.useWorktree(in, turn); err != nil {
		return nil, err
	}
	if !in.flags.Bool("no-session") {
		options := session.Options{Homes: homesOf(plan.settings), Resume: turn.resume, Now: in.env.Now}
		if !plan.live.Model {
			options.Provider = cassette.Provider
		}
		plan.runner = session.Logged(options, plan.carryingOutPlan(plan.runner))
	}
	return plan, nil
}

func homesOf(settings core.Settings) session.Homes {
	return session.Homes{Own: settings.Home, Dsh: settings.DshHome}
}

// claimOutputs checks the files that the run will write, and sets them apart from its work.
func (p *runPlan) claimOutputs(in *invocation) error {
	var claimed []string
	for _, flag := range []string{"output", "record", "replay"} {
		if !in.flags.IsSet(flag) {
			continue
		}
		path := realPath(in.path(in.flags.String(flag)))
		if slices.Contains(claimed, path) {
			return in.command.usageError("--output and --%s name the same file", flag)
		}
		// Replacing that file would lose what is printed. A device such as /dev/stderr is written in place.
		if slices.Contains(p.task.Outputs, path) && !strings.HasPrefix(in.flags.String(flag), "/dev/") {
			return in.command.usageError("--%s names the file that stdout or stderr goes to", flag)
		}
		if claimed = append(claimed, path); flag != "replay" {
			if err := core.CheckOutput(in.path(in.flags.String(flag))); err != nil {
				return err
			}
		}
	}
	p.task.Outputs = append(p.task.Outputs, claimed...)
	return nil
}

func (p *runPlan) readInput(ctx context.Context, in *invocation, turn turn) (err error) {
	if err := p.readProof(ctx, in); err != nil {
		return err
	}
	spec := &p.task.Spec
	if spec.Prompt = turn.prompt; spec.Prompt == "" {
		spec.Prompt, err = p.readPrompt(ctx, in, turn)
	}
	if err == nil {
		spec.Attachments, err = readAttachments(ctx, in)
	}
	if err == nil {
		err = p.attachDiff(ctx, in)
	}
	return err
}

// readTask never waits for a stdin that it was not asked to read.
func readTask(ctx context.Context, in *invocation, optional bool) (string, error) {
	words := slices.Concat(in.operands, in.rest)
	task := strings.Join(words, " ")
	switch attached := slices.Contains(in.flags.StringSlice("attach"), "-"); {
	case attached && slices.Contains(in.operands, "-"):
		return "", in.command.usageError("stdin cannot be both the task and an attachment")
	case attached:
	case task == "-" || (len(words) == 0 && !isTerminal(in.env.Stdin)):
		data, err := in.readStdin(ctx, maxTaskBytes)
		if err != nil {
			return "", err
		}
		task = core.DecodeText(data)
	case slices.Contains(in.operands, "-"):
		return "", in.command.usageError("- reads the task from stdin, so it cannot go with other words")
	case len(words) > 0 && isPipe(in.env.Stdin):
		in.hint("stdin was not read, because the task is an operand")
	}
	if strings.TrimSpace(task) != "" {
		return task, nil
	}
	if !optional {
		return "", core.Errorf(core.Usage, "there is no task").WithHint(`give one as in: dshkit run "fix the failing test"`)
	}
	return "", nil // the cassette has one
}

func isPipe(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0)
}
