package commands

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/cassette/proxy"
	"dshkit/cassette/proxy/exchange"
	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/proc"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

func cassetteRecordCommand() *command {
	return &command{
		name:     "record",
		operands: "FILE -- CMD...",
		summary:  "Run any program and record its model requests, MCP calls and dshkit runs",
		description: `CMD runs with DEEPSEEK_BASE_URL set to a loopback recorder that relays to your endpoint.
			The exit status is CMD's. If CMD fails, a cassette that is already there is kept,
			and the unfinished recording goes beside it as NAME.partial.jsonl.`,
		examples: []string{
			`dshkit cassette record fix.jsonl -- dsh --profile headless "fix the failing test"`,
			`dshkit cassette record nightly.jsonl -- sh nightly.sh`,
		},
		flags:    []cli.Flag{ignoreFlag()},
		settings: []string{"base-url", "timeout"},
		run:      recordProgram,
	}
}

func programFlags() []cli.Flag {
	return []cli.Flag{&cli.StringSliceFlag{Name: "fault", Usage: "with CMD, fail a request once, as `STEP:KIND` says: 429, 500, cut or stall; can be repeated"}}
}

// programOf reads the "FILE -- CMD" of a command line.
func programOf(in *invocation) (cassette.Program, error) {
	if len(in.operands) != 1 || len(in.rest) == 0 {
		return cassette.Program{}, in.command.usageError("name one cassette, then -- and the program")
	}
	settings, err := in.settings()
	if err != nil {
		return cassette.Program{}, err
	}
	world, err := newWorld(in, settings)
	if err != nil {
		return cassette.Program{}, err
	}
	// Known, so that it is redacted wherever the program finds it.
	if key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome); err == nil {
		world.task.Grant.Endpoint.Key = key.Value
	}
	world.task.Grant.Vars = slices.Concat(redact.InArguments(in.rest), world.task.Grant.Vars)
	return cassette.Program{Path: tree.Resolve(in.path(in.operands[0])), Task: world.task}, nil
}

// childCommand is the program after "--", on this process's streams. Stdout stays ours when it is to hold JSON.
func childCommand(in *invocation) proc.Command {
	command := proc.Command{Args: in.rest, Dir: in.dir, Env: in.env.Vars.With("PWD=" + in.dir), Stdin: in.env.Stdin, Stdout: in.env.Stdout, Stderr: in.env.Stderr}
	if in.flags.Bool("json") || in.flags.IsSet("jq") {
		command.Stdout = in.env.Stderr
	}
	return command
}

type recordReport proxy.Recorded

func (recordReport) writeText(*stream) {} // stdout is the program's

func recordProgram(in *invocation) (report, error) {
	program, err := programOf(in)
	if err != nil {
		return nil, err
	}
	if program.Path, program.Header, err = cassetteToWrite(in, in.operands[0]); err != nil {
		return nil, err
	}
	if slices.Contains(program.Task.Outputs, program.Path) {
		return nil, in.command.usageError("the cassette is the file that stdout or stderr goes to")
	}
	program.Playback.Ignore = program.Header.Ignore
	ctx, cancel := program.Task.Spec.Limits.WithTimeout(in.ctx)
	defer cancel()

	recorded, err := proxy.Record(ctx, program, childCommand(in))
	recorded.Path = in.operands[0]
	switch {
	case err != nil:
	case !recorded.Written:
		in.warn("%s was not written, because %s ended with status %d", recorded.Path, in.rest[0], *recorded.ExitCode)
	case !in.quiet:
		in.stderr.printf("%s %s, %s\n", paint("recorded:", color.Bold), recorded.Path, counted(recorded.Exchanges, "exchange"))
	}
	if recorded.Partial != nil {
		recorded.Partial = new(pathWithin(tree.Resolve(in.dir), *recorded.Partial))
		in.warn("the unfinished recording, %s, is in %s", counted(recorded.Exchanges, "exchange"), *recorded.Partial)
	} else if recorded.PartialFailure != nil {
		in.warn("%v", recorded.PartialFailure)
	}
	if recorded.ExitCode != nil {
		in.exitStatus = *recorded.ExitCode
	}
	return recordReport(recorded), err
}

// cassetteToWrite checks, before any money is spent, that a cassette can be written where the user said.
func cassetteToWrite(in *invocation, given string) (path string, header cassette.Header, err error) {
	header.Ignore = in.flags.StringSlice("ignore")
	if path, err = in.outputPath(given); err == nil {
		err = cmp.Or(cassette.CheckIgnore(header.Ignore), cassette.CheckReplaceable(path))
	}
	return path, header, err
}

// programReport has the shape of a suite's, so that one filter reads both.
type programReport struct {
	Passed    int              `json:"passed"`
	Failed    int              `json:"failed"`
	Cassettes []programOutcome `json:"cassettes"`
}

type programOutcome struct {
	Path        string                `json:"path"`
	Status      cassette.Verdict      `json:"status"`
	Steps       int                   `json:"steps"`
	LiveCalls   int                   `json:"liveCalls"`
	TokensSaved int64                 `json:"tokensSaved"`
	Divergence  *cassette.Divergence  `json:"divergence"`
	Misses      []cassette.Divergence `json:"misses"`
	Drift       []cassette.Divergence `json:"drift"`
	ExitCode    *int                  `json:"exitCode"`
}

func (programReport) writeText(*stream) {} // stdout is the program's

func replayProgram(in *invocation) (report, error) {
	program, err := programOf(in)
	if err != nil {
		return nil, err
	}
	faults, err := checkProgramFlags(in)
	if err != nil {
		return nil, err
	}
	if program.Playback, err = playbackOf(in); err != nil {
		return nil, err
	}
	ctx, cancel := program.Task.Spec.Limits.WithTimeout(in.ctx)
	defer cancel()

	start := in.env.Now()
	replayed, err := proxy.Replay(ctx, program, faults, childCommand(in))
	noteReplay(in, program.Task.Grant.Home, start, replayed.Reported)
	outcome := programOutcome{
		Path: in.operands[0], Status: cassette.Passed, Steps: replayed.Served, TokensSaved: replayed.TokensSaved,
		Misses: replayed.Misses, Drift: replayed.Drift, ExitCode: replayed.ExitCode,
	}
	outcome.Divergence, _ = errors.AsType[*cassette.Divergence](err)
	if replayed.ExitCode != nil {
		in.exitStatus = *replayed.ExitCode
		tellReplay(in, outcome, err)
	}
	if err != nil {
		outcome.Status = cassette.Failed
		return programReport{Failed: 1, Cassettes: []programOutcome{outcome}}, err
	}
	return programReport{Passed: 1, Cassettes: []programOutcome{outcome}}, nil
}

// noteReplay writes a line for every thousand replies, so that a long replay does not end in a peak of memory.
func noteReplay(in *invocation, home string, start time.Time, reported []llm.Usage) {
	for some := range slices.Chunk(reported, 1000) {
		if err := billing.NoteReplay(home, start, in.env.Now(), some); err != nil {
			in.warn("if dsh logged this replay, `dshkit usage` will take it for spending: %s", err)
			return
		}
	}
}

func checkProgramFlags(in *invocation) (faults []exchange.Fault, err error) {
	forPrograms := []string{"fault", "ignore", "match", "strict", "timeout", "json", "jq", "quiet", "color", "C", "config"}
	for _, flag := range in.command.allFlags() {
		if name := flag.Names()[0]; in.flags.IsSet(name) && !slices.Contains(forPrograms, name) {
			return nil, in.command.usageError("--%s does nothing with a program", name)
		}
	}
	for _, given := range in.flags.StringSlice("fault") {
		fault, err := exchange.ParseFault(given)
		if err != nil {
			return nil, err
		}
		faults = append(faults, fault)
	}
	return faults, nil
}

func tellDrift(in *invocation, drifts []cassette.Divergence) {
	const mostShown = 5
	for _, drift := range drifts[:min(len(drifts), mostShown)] {
		in.stderr.printf("%s %s\n", paint("drift:", color.FgYellow), drift.Error())
		writeDiff(in.stderr, "    ", strings.Split(drift.Diff, "\n"))
	}
	if more := len(drifts) - mostShown; more > 0 {
		in.stderr.printf("%s %d more; --json lists them\n", paint("drift:", color.FgYellow), more)
	}
}

func tellReplay(in *invocation, outcome programOutcome, err error) {
	if in.quiet {
		return
	}
	tellDrift(in, outcome.Drift)
	if err == nil {
		in.stderr.printf("%s %s, %s; %s saved\n", paint("replayed:", color.Bold), outcome.Path, counted(outcome.Steps, "exchange"), counted(int(outcome.TokensSaved), "token"))
	} else if outcome.Divergence != nil {
		in.stderr.printf("%s %s\n", paint("FAIL", color.FgRed, color.Bold), outcome.Path)
		writeDiff(in.stderr, "    ", strings.Split(outcome.Divergence.Diff, "\n"))
	}
}
