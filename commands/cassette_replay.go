package commands

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/headless"
)

func cassetteReplayCommand() *command {
	return &command{
		name:     "replay",
		operands: "PATH...",
		summary:  "Test the cassettes in files and folders; change nothing",
		description: `A cassette passes if its task, instruction files and options still give the recorded requests.
			With --live tools, today's code must also give the recorded results and file changes, in a private copy of the
			workspace. With --live model, a real model must make only recorded calls.

			Exit status 1 means that a cassette diverged; 2 that one could not be read.`,
		examples: []string{
			`dshkit cassette replay fix.jsonl -v`,
			`dshkit cassette replay cassettes --live tools`,
			`dshkit cassette replay fix.jsonl --live model -m deepseek-v4-pro`,
		},
		flags: []cli.Flag{
			liveFlag(),
			&cli.BoolFlag{Name: "verbose", Aliases: []string{"v"}, Usage: "show each run's steps and changes"},
		},
		settings: allSettings(),
		run:      replayCassettes,
	}
}

func replayCassettes(in *invocation) (report, error) {
	started := in.env.Now()
	if len(in.operands) == 0 || in.rest != nil {
		return nil, in.command.usageError("name the cassettes, or folders of them")
	}
	suite, err := newSuite(in)
	if err != nil {
		return nil, err
	}
	var named []string
	for _, operand := range in.operands {
		named = append(named, in.path(operand))
	}
	paths, err := cassette.Find(in.ctx, named, in.env.Vars)
	if err != nil {
		return nil, err
	}
	outcomes := suite.Test(in.ctx, paths)
	found := newSuiteReport(in, outcomes, in.env.Now().Sub(started))
	found.Cost = suite.Task.Budget.Spent()
	return found, cassette.Failure(outcomes)
}

func newSuite(in *invocation) (*cassette.Suite, error) {
	live, err := parseLive(in)
	if err != nil {
		return nil, err
	}
	if err := refuseIdleFlags(in, live); err != nil {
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
	if err := world.connect(in, settings, live); err != nil {
		return nil, err
	}
	suite := &cassette.Suite{
		Run: headless.Run, Task: world.task, Playback: cassette.Playback{Live: live},
		Jobs: runtime.GOMAXPROCS(0), Verbose: in.flags.Bool("verbose"),
	}
	if in.flags.IsSet("C") {
		suite.Root = in.dir
	}
	return suite, nil
}

// refuseIdleFlags refuses the flags of a side that is not live.
func refuseIdleFlags(in *invocation, live cassette.Live) error {
	forModel := []string{"model", "effort", "base-url", "protocol", "context-window", "idle-timeout", "max-cost", "prices"}
	forTools := []string{"permission-mode", "add-dir"}
	if i := slices.IndexFunc(forModel, in.flags.IsSet); i >= 0 && !live.Model {
		return in.command.usageError("--%s does nothing without --live model", forModel[i])
	}
	if i := slices.IndexFunc(forTools, in.flags.IsSet); i >= 0 && len(live.Tools) == 0 {
		return in.command.usageError("--%s does nothing without --live tools", forTools[i])
	}
	return nil
}

type suiteReport struct {
	Passed     int                `json:"passed"`
	Failed     int                `json:"failed"`
	DurationMs int64              `json:"durationMs"`
	Cost       *core.Money        `json:"cost"`
	Cassettes  []cassette.Outcome `json:"cassettes"`
}

func newSuiteReport(in *invocation, outcomes []cassette.Outcome, took time.Duration) *suiteReport {
	found := &suiteReport{Cassettes: outcomes, DurationMs: took.Milliseconds()}
	for i, outcome := range outcomes {
		if path, err := filepath.Rel(in.dir, outcome.Path); err == nil && filepath.IsLocal(path) {
			outcomes[i].Path = filepath.ToSlash(path)
		}
		if outcome.Status == cassette.Passed {
			found.Passed++
		} else {
			found.Failed++
		}
	}
	return found
}

func (r *suiteReport) writeText(out *stream) {
	saved := 0
	for _, outcome := range r.Cassettes {
		if outcome.Transcript != nil {
			writeTranscript(out, outcome.Transcript)
		}
		writeOutcome(out, outcome)
		if outcome.TokensSaved != nil {
			saved += int(*outcome.TokensSaved)
		}
	}
	out.printf("\n%d passed, %d failed in %s", r.Passed, r.Failed, time.Duration(r.DurationMs)*time.Millisecond)
	if saved > 0 {
		out.printf("; %s saved", counted(saved, "token"))
	}
	out.printf("\n")
}

func writeOutcome(out *stream, outcome cassette.Outcome) {
	facts := counted(outcome.Steps, "step")
	if outcome.LiveCalls > 0 {
		facts += ", " + counted(outcome.LiveCalls, "live call")
	}
	if outcome.Status == cassette.Passed {
		out.printf("%s %s %s\n", paint("PASS", color.FgGreen, color.Bold), outcome.Path, paint("("+facts+")", color.Faint))
	} else {
		out.printf("%s %s\n     %s\n", paint("FAIL", color.FgRed, color.Bold), outcome.Path, outcome.Error.Message)
	}
	if outcome.Divergence != nil {
		writeDiff(out, "     ", strings.Split(outcome.Divergence.Diff, "\n"))
	}
	if len(outcome.DriftedFiles) > 0 {
		out.printf("     changed since the recording, and set back for the test: %s\n", strings.Join(outcome.DriftedFiles, ", "))
	}
	for _, note := range outcome.Notes {
		out.printf("%s\n", paint(indented(note, "     "), color.Faint))
	}
}
