package commands

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/llm"
	"dshkit/git/proposal"
	"dshkit/headless"
)

// suiteFlags do nothing in the replay of a program.
func suiteFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "show each run's steps and changes"},
		&cli.IntFlag{Name: "jobs", DefaultText: "one per core", Usage: "test `N` cassettes at once"},
		&cli.StringFlag{Name: "shard", Usage: "test only part `I/N` of the suite, from 1/N; parts are even by size"},
		&cli.StringFlag{Name: "junit", Usage: "also write a JUnit report to `FILE`"},
		&cli.BoolFlag{Name: "update", Usage: "record again the cassettes that diverge, and keep --ignore in all"},
		&cli.BoolFlag{Name: "offline", Usage: "with --update: accept new instruction text and keep the replies"},
		mcpFlag(),
	}
}

func newSuite(in *invocation) (*cassette.Suite, error) {
	suite := &cassette.Suite{Run: proposal.Equipped(headless.Run), Verbose: in.flags.Bool("verbose"), Now: in.env.Now}
	var err error
	if suite.Playback, err = playbackOf(in); err != nil {
		return nil, err
	}
	if err := refuseIdleSuiteFlags(in, suite.Playback); err != nil {
		return nil, err
	}
	if suite.Jobs, suite.Shard, err = divisionOf(in); err != nil {
		return nil, err
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	world, err := newWorld(in, settings)
	if err != nil {
		return nil, err
	}
	world.task.Spec = flaggedSpec(in, world.task.Spec)
	if err := world.connect(in, settings, suite.Playback.Live); err != nil {
		return nil, err
	}
	needed := suite.Playback.Live
	if in.flags.Bool("update") && !in.flags.Bool("offline") {
		needed.Tools = slices.Concat(needed.Tools, cassette.Everything().Tools)
	}
	if err := world.grantServers(in, needed); err != nil {
		return nil, err
	}
	if err := world.grantTools(in, needed); err != nil {
		return nil, err
	}
	if len(needed.Tools) > 0 { // they work in copies, of which a killed suite may have left some
		change.NewStore(settings.Home).With(in.env.Vars).SweepCopies(in.ctx)
	}
	suite.Task = world.task
	if in.flags.IsSet("C") {
		suite.Root = in.dir
	}
	if in.flags.Bool("update") {
		suite.Update = &cassette.Update{Offline: in.flags.Bool("offline"), Connect: connector(in, settings, *world)}
	}
	return suite, nil
}

func divisionOf(in *invocation) (jobs int, shard cassette.Shard, err error) {
	if jobs = runtime.GOMAXPROCS(0); in.flags.IsSet("jobs") {
		jobs = in.flags.Int("jobs")
	}
	if jobs < 1 {
		return 0, shard, in.command.usageError("--jobs must be at least 1, not %d", jobs)
	}
	if in.flags.IsSet("shard") {
		shard, err = cassette.ParseShard(in.flags.String("shard"))
	}
	return jobs, shard, err
}

// connector connects once for each model, so that a warning is not repeated for every cassette.
func connector(in *invocation, settings core.Settings, base world) func(model string) (llm.Endpoint, error) {
	var connections sync.Map
	return func(model string) (llm.Endpoint, error) {
		connect, _ := connections.LoadOrStore(model, sync.OnceValues(func() (llm.Endpoint, error) {
			w := base
			w.task.Spec.Model = model
			err := w.connect(in, settings, cassette.Everything())
			return w.task.Grant.Endpoint, err
		}))
		return connect.(func() (llm.Endpoint, error))()
	}
}

func refuseIdleSuiteFlags(in *invocation, playback cassette.Playback) error {
	update, offline := in.flags.Bool("update"), in.flags.Bool("offline")
	switch {
	case offline && !update:
		return in.command.usageError("--offline does nothing without --update")
	case offline && playback.Live.Model:
		return in.command.usageError("--offline cannot go with --live model")
	case update && !offline && playback.ByOrder && !playback.Strict:
		return in.command.usageError("--update does not record drift again without --strict")
	case update && !offline:
		return nil // a recording has both sides live
	}
	return refuseIdleFlags(in, playback.Live)
}

// claimJUnit checks the report's file before any test is run, and sets it apart from the workspace.
func claimJUnit(in *invocation, suite *cassette.Suite, cassettes []string) error {
	given := in.flags.String("junit")
	if !in.flags.IsSet("junit") {
		return nil
	}
	path, err := in.outputPath(given)
	if err != nil {
		return err
	}
	if strings.HasSuffix(path, ".jsonl") || slices.Contains(cassettes, path) {
		return in.command.usageError("--junit takes the file to write, and %s is named like a cassette", given)
	}
	if slices.Contains(suite.Task.Outputs, path) {
		return in.command.usageError("--junit names the file that stdout or stderr goes to")
	}
	suite.Task.Outputs = append(suite.Task.Outputs, path)
	return nil
}
