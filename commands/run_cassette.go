package commands

import (
	"dshkit/cassette"
	"dshkit/cassette/proxy"
	"dshkit/core/agent"
)

// useCassette wraps the runner for the cassette that the flags name, or else for the one that this process runs inside.
func (p *runPlan) useCassette(in *invocation) error {
	switch {
	case in.flags.IsSet("record"):
		path, header, err := cassetteToWrite(in, in.flags.String("record"))
		p.runner = cassette.Record(path, header, p.runner)
		return err
	case in.flags.IsSet("replay"):
		return p.replay(in)
	}
	joint, err := proxy.Join(in.env.Vars)
	switch {
	case joint == nil || err != nil:
	case joint.Replaying:
		p.standsIn, p.live, p.task.Spec = true, cassette.Live{}, flaggedSpec(in, p.task.Spec)
		p.runner, err = joint.Replay(p.runner)
	default:
		p.runner, p.ownVars = joint.Record(p.runner), joint.Outside(p.ownVars)
	}
	return err
}

func (p *runPlan) replay(in *invocation) error {
	playback, err := playbackOf(in)
	if err != nil {
		return err
	}
	tape, err := cassette.Load(in.path(in.flags.String("replay")))
	if err != nil {
		return err
	}
	p.replaying, p.standsIn = true, true
	p.live, p.task.Spec = playback.Live, flaggedSpec(in, p.task.Spec)
	if len(tape.Runs) == 1 { // the model is known already, and with it whether a key is needed
		p.task.Spec = tape.Runs[0].Complete(p.task.Spec, p.task)
	}
	p.runner = cassette.StandIn{Cassette: tape, Playback: playback, Report: func(findings cassette.Findings) error {
		p.drift = findings.Drift
		return nil
	}}.Runner(p.runner)
	return nil
}

// flaggedSpec keeps what this command line says of the model, and leaves the
// rest to a cassette: the settings of the machine that replays are not its concern.
func flaggedSpec(in *invocation, spec agent.Spec) agent.Spec {
	flagged := agent.Spec{Limits: spec.Limits}
	if in.flags.IsSet("model") {
		flagged.Model = spec.Model
	}
	if in.flags.IsSet("effort") {
		flagged.Effort = spec.Effort
	}
	if in.flags.IsSet("context-window") {
		flagged.ContextWindow = spec.ContextWindow
	}
	return flagged
}
