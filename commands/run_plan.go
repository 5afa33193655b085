package commands

import (
	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/session"
	"dshkit/headless"
)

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
	resume    string    // the session to go on with
	guards    guards    // for the session to keep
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
	for _, step := range []func() error{
		func() error { return plan.usePrompt(in) },
		func() error { return plan.useServers(in, turn) },
		func() error { return plan.grantTools(in, plan.live) },
		func() error { return plan.useProof(in) },
		func() error { return plan.useGuards(in, turn) },
		func() error { return plan.refuseIdleProofFlags(in) },
		func() error { return plan.useCron(in) },
		func() error { return plan.isolate(in, turn) },
		func() error { return plan.useWorktree(in, turn) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	plan.task.Baselines = in.share.baselines
	if !in.flags.Bool("no-session") {
		options := session.Options{Homes: homesOf(plan.settings), Resume: plan.resume, Now: in.env.Now}
		if !plan.live.Model {
			options.Provider = cassette.Provider
		}
		plan.runner = session.Logged(options, plan.carryingOutPlan(plan.keepingGuards(in, plan.runner)))
	}
	return plan, nil
}

func homesOf(settings core.Settings) session.Homes {
	return session.Homes{Own: settings.Home, Dsh: settings.DshHome}
}

// connectRun is connect, but that --if-failing needs no key until its check has failed.
func (p *runPlan) connectRun(in *invocation) error {
	err := p.connect(in, p.settings, p.live)
	if p.task.Spec.Proof.IfFailing && core.HasCode(err, core.NoAPIKey) {
		p.task.Grant.NoKey = err
		return p.connect(in, p.settings, cassette.Live{Tools: p.live.Tools})
	}
	return err
}
