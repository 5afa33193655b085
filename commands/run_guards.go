package commands

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
)

// guards are the restrictions of a session, which hold for its later turns too.
type guards struct {
	Proof     agent.Proof `json:"proof,omitzero"` // less Schema and IfFailing, which are about one turn
	Tools     []string    `json:"tools,omitempty"`
	Deny      []string    `json:"deny,omitempty"`
	NoNetwork bool        `json:"noNetwork,omitzero"`
	ReadOnly  bool        `json:"readOnly,omitzero"`
	Gated     bool        `json:"gated,omitzero"`   // the command is not kept: it runs outside the sandbox
	Foreign   bool        `json:"foreign,omitzero"` // the check was not given to this user's dshkit, and is not run
}

// guardFlags are for a command that goes on with a session.
func guardFlags() []cli.Flag {
	return slices.Concat(proofFlags(), permitFlags(), []cli.Flag{
		&cli.BoolFlag{Name: "drop-guards", Usage: "resume without the session's --verify, --protect, --tools, --deny, --no-network, --gate and read-only mode"},
	})
}

// useGuards adds the guards of the resumed session to those of the command line.
func (p *runPlan) useGuards(in *invocation, turn turn) (err error) {
	p.resume, p.guards = turn.resume, p.givenGuards(in)
	drop := in.flags.Bool("drop-guards")
	if drop && turn.resume == "" {
		return in.command.usageError("--drop-guards does nothing without --resume")
	}
	if drop || turn.resume == "" {
		return nil
	}
	log, err := homesOf(p.settings).Find(turn.resume, in.dir)
	if err != nil {
		return nil //nolint:nilerr // opening the session reports it; in a batch, an earlier task may yet make it
	}
	earlier, err := loadGuards(p.settings.Home, log)
	if err != nil {
		return err
	}
	p.resume = log // `last` may be another session by the time that the run starts
	earlier = earlier.notReplacedBy(in)
	if earlier.Proof.Attempts > 0 && !in.flags.IsSet("verify-retries") && !in.flags.IsSet("verify") {
		p.guards.Proof.Attempts = 0 // the default, which --protect or --schema has brought
	}
	p.guards = p.guards.plus(earlier)
	if !p.standsIn {
		return p.inherit(in, earlier, turn)
	}
	if in.flags.IsSet("protect") { // the cassette has all else, and a flag must agree with it
		p.task.Spec.Proof.Protect = p.guards.Proof.Protect
	}
	return nil
}

func (p *runPlan) givenGuards(in *invocation) guards {
	proof, grant := p.task.Spec.Proof, p.task.Grant
	given := guards{
		Tools: grant.Tools, Deny: grant.Deny, NoNetwork: grant.NoNetwork, Gated: in.flags.IsSet("gate"),
		ReadOnly: in.flags.IsSet("permission-mode") && grant.Permission == core.ReadOnly && !p.task.Spec.Plan,
	}
	given.Proof = agent.Proof{Verify: grant.Verify, TimeoutMs: proof.TimeoutMs, Attempts: proof.Attempts} // and never a cassette's command
	if in.flags.IsSet("protect") {
		given.Proof.Protect = proof.Protect
	}
	return given
}

// notReplacedBy leaves out what the command line gives anew. --deny and --protect add up instead.
func (g guards) notReplacedBy(in *invocation) guards {
	if in.flags.IsSet("verify") {
		g.Proof.Verify, g.Proof.TimeoutMs, g.Foreign = "", 0, false
	}
	if in.flags.IsSet("tools") {
		g.Tools = nil
	}
	g.NoNetwork = g.NoNetwork && !in.flags.IsSet("no-network")
	g.ReadOnly = g.ReadOnly && !in.flags.IsSet("permission-mode")
	g.Gated = g.Gated && !in.flags.IsSet("gate")
	return g
}

func (p *runPlan) inherit(in *invocation, earlier guards, turn turn) error {
	plans := p.task.Spec.Plan
	switch {
	case plans:
	case earlier.Gated && !turn.hold:
		return core.Errorf(core.Usage, "the session ran under --gate, and a session keeps no gate command").
			WithHint("give --gate again, or --hold; --drop-guards goes on with neither")
	case earlier.Foreign:
		return core.Errorf(core.Usage, "the session comes from outside dshkit's home, so its check is not run: %.200s", core.OneLine(earlier.Proof.Verify)).
			WithHint("give the check with --verify, or go on without it with --drop-guards")
	}
	if flags := earlier.flags(); len(flags) > 0 {
		in.hint("the session keeps its %s; --drop-guards lifts that", strings.Join(flags, ", "))
	}
	all, proof, grant := p.guards, &p.task.Spec.Proof, &p.task.Grant
	grant.Tools, grant.Deny, grant.NoNetwork = all.Tools, all.Deny, all.NoNetwork
	if all.ReadOnly {
		p.makeReadOnly()
	}
	if !plans { // which changes nothing, and so has nothing to prove
		proof.Verify, grant.Verify, proof.TimeoutMs = all.Proof.Verify, all.Proof.Verify, all.Proof.TimeoutMs
		proof.Protect, proof.Attempts = all.Proof.Protect, all.Proof.Attempts
	}
	return nil
}

func (g guards) plus(other guards) guards {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return guards{
		Proof: agent.Proof{
			Verify: cmp.Or(g.Proof.Verify, other.Proof.Verify), TimeoutMs: cmp.Or(g.Proof.TimeoutMs, other.Proof.TimeoutMs),
			Protect: union(g.Proof.Protect, other.Proof.Protect), Attempts: cmp.Or(g.Proof.Attempts, other.Proof.Attempts),
		},
		Tools: union(g.Tools, other.Tools), Deny: union(g.Deny, other.Deny), NoNetwork: g.NoNetwork || other.NoNetwork,
		ReadOnly: g.ReadOnly || other.ReadOnly, Gated: g.Gated || other.Gated, Foreign: g.Foreign || other.Foreign,
	}
}

// flags names the guards without their values, which may hold secrets.
func (g guards) flags() (names []string) {
	for name, isOn := range map[string]bool{
		"--verify": g.Proof.Verify != "", "--protect": len(g.Proof.Protect) > 0, "--tools": len(g.Tools) > 0, "--deny": len(g.Deny) > 0,
		"--no-network": g.NoNetwork, "--permission-mode read-only": g.ReadOnly, "--gate": g.Gated,
	} {
		if isOn {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
