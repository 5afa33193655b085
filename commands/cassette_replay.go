package commands

import (
	"cmp"
	"slices"

	"dshkit/cassette"
	"dshkit/core"
)

func cassetteReplayCommand() *command {
	return &command{
		name:     "replay",
		operands: "PATH... | FILE -- CMD...",
		summary:  "Test the cassettes in files, folders and globs",
		description: `A cassette passes if its task, instruction files and options still give the recorded requests.
			With --live tools, today's code must also give the recorded results and file changes, in a private copy of the
			workspace. With --live model, a real model must make only recorded calls.

			With CMD, that program runs and is answered from FILE. A miss fails it; otherwise the exit status is its own.

			Exit status 1 means that a cassette diverged; 2 that one could not be read.`,
		examples: []string{
			`dshkit cassette replay fix.jsonl -v`,
			`dshkit cassette replay cassettes --live tools`,
			`dshkit cassette replay 'tests/**/*.jsonl' --shard 1/4 --junit report.xml`,
			`dshkit cassette replay cassettes --update --max-cost 5CNY`,
			`dshkit cassette replay fix.jsonl --live model -m deepseek-v4-pro`,
			`dshkit cassette replay nightly.jsonl --fault 2:429 -- sh nightly.sh`,
		},
		flags:    slices.Concat(playbackFlags(), suiteFlags(), permitFlags(), programFlags()),
		settings: allSettings(),
		run:      replayCassettes,
	}
}

func replayCassettes(in *invocation) (report, error) {
	if in.rest != nil {
		return replayProgram(in)
	}
	if in.flags.IsSet("fault") {
		return nil, in.command.usageError("--fault does nothing without a program: FILE -- CMD")
	}
	started := in.env.Now()
	if len(in.operands) == 0 {
		return nil, in.command.usageError("name the cassettes, or folders of them")
	}
	github := underGitHubActions(in)
	suite, err := newSuite(in)
	if err != nil {
		return nil, err
	}
	paths, err := namedCassettes(in)
	if err != nil {
		return nil, err
	}
	if err := claimJUnit(in, suite, paths); err != nil {
		return nil, err
	}
	outcomes, err := suite.Test(in.ctx, paths)
	if outcomes == nil {
		return nil, err
	}
	err = cmp.Or(err, suite.Task.Budget.LedgerErr())
	found := newSuiteReport(in, outcomes, in.env.Now().Sub(started))
	found.Cost = suite.Task.Budget.Spent()
	if in.flags.IsSet("junit") {
		err = cmp.Or(core.WriteOutput(in.path(in.flags.String("junit")), found.writeJUnit), err)
	}
	if github != nil {
		github.report(found, err)
	}
	return found, err
}

// namedCassettes lists the cassettes in the files, folders and globs of the command line.
func namedCassettes(in *invocation) ([]string, error) {
	var named []string
	for _, operand := range in.operands {
		named = append(named, in.path(operand))
	}
	return cassette.Find(in.ctx, named, in.env.Vars)
}

// refuseIdleFlags refuses the flags of a side that is not live.
func refuseIdleFlags(in *invocation, live cassette.Live) error {
	forModel := []string{"model", "effort", "base-url", "protocol", "context-window", "idle-timeout", "max-cost", "prices"}
	forTools := []string{"permission-mode", "add-dir", "tools", "deny", "no-network", "mcp-config"}
	if i := slices.IndexFunc(forModel, in.flags.IsSet); i >= 0 && !live.Model {
		return in.command.usageError("--%s does nothing without --live model", forModel[i])
	}
	if i := slices.IndexFunc(forTools, in.flags.IsSet); i >= 0 && len(live.Tools) == 0 {
		return in.command.usageError("--%s does nothing without --live tools", forTools[i])
	}
	return nil
}
