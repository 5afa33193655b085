package commands

import (
	"context"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/headless"
)

const maxSchema = 256 << 10

func proofFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "verify", Usage: "run `CMD` when the model stops, and succeed only if it exits 0"},
		&cli.DurationFlag{Name: "verify-timeout", Value: 10 * time.Minute, Usage: "give each run of that command `DURATION`"},
		&cli.IntFlag{Name: "verify-retries", Value: 3, Usage: "send the model back at most `N` times for --verify, --protect and --schema"},
		&cli.BoolFlag{Name: "if-failing", Usage: "ask the model nothing if the --verify command passes already"},
		&cli.StringSliceFlag{Name: "protect", KeepSpace: true, Usage: "fail if a file that matches `GLOB` is changed, added or deleted; can be repeated"},
		&cli.StringFlag{Name: "schema", Usage: "require an answer that fits the JSON Schema in `FILE`"},
	}
}

func checkProofFlags(in *invocation) error {
	flags := in.flags
	for _, name := range []string{"if-failing", "verify-timeout"} {
		if flags.IsSet(name) && !flags.IsSet("verify") {
			return in.command.usageError("--%s does nothing without --verify", name)
		}
	}
	switch {
	case flags.IsSet("verify-retries") && !flags.IsSet("verify") && !flags.IsSet("protect") && !flags.IsSet("schema"):
		return in.command.usageError("--verify-retries does nothing without --verify, --protect or --schema")
	case flags.IsSet("verify") && strings.TrimSpace(flags.String("verify")) == "":
		return in.command.usageError("--verify needs a command")
	case flags.IsSet("verify-timeout") && flags.Duration("verify-timeout") < time.Millisecond:
		return in.command.usageError("--verify-timeout must be at least 1ms")
	case flags.Int("verify-retries") < 0:
		return in.command.usageError("--verify-retries cannot be less than 0")
	}
	return nil
}

// readProof lays the flags over what a cassette has said, if there is one.
func (p *runPlan) readProof(ctx context.Context, in *invocation) (err error) {
	if err := checkProofFlags(in); err != nil {
		return err
	}
	flags, proof := in.flags, &p.task.Spec.Proof
	given := func(name string, byDefault bool) bool { return flags.IsSet(name) || byDefault && !p.standsIn }
	if flags.IsSet("verify") {
		proof.Verify, p.task.Grant.Verify, proof.IfFailing = flags.String("verify"), flags.String("verify"), flags.Bool("if-failing")
	}
	if given("verify-timeout", flags.IsSet("verify")) {
		proof.TimeoutMs = flags.Duration("verify-timeout").Milliseconds()
	}
	if given("verify-retries", flags.IsSet("verify") || flags.IsSet("protect") || flags.IsSet("schema")) {
		proof.Attempts = flags.Int("verify-retries") + 1
	}
	if flags.IsSet("protect") {
		proof.Protect, err = protectedGlobs(in)
	}
	if err == nil && flags.IsSet("schema") {
		proof.Schema, err = readSchema(ctx, in)
	}
	return err
}

func protectedGlobs(in *invocation) (globs []string, err error) {
	for _, given := range in.flags.StringSlice("protect") {
		glob := path.Clean(filepath.ToSlash(given))
		if within, err := filepath.Rel(in.dir, given); err == nil {
			glob = "./" + filepath.ToSlash(within)
		} else if strings.HasPrefix(given, "./") {
			glob = "./" + glob
		}
		if given == "" || !filepath.IsLocal(glob) || !doublestar.ValidatePattern(glob) {
			return nil, in.command.usageError("--protect %q is not a glob of files in the workspace", given)
		}
		if path.Clean(glob) == "." {
			glob = "**"
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// readSchema returns it compact, so that the way it was saved makes no difference.
func readSchema(ctx context.Context, in *invocation) (string, error) {
	name := in.flags.String("schema")
	data, err := in.readFile(ctx, name, maxSchema)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", core.Errorf(core.NotFound, "cannot read the schema: %w", err).WithHint("give --schema a JSON Schema file")
	case len(data) > maxSchema:
		return "", core.Errorf(core.TooLarge, "%s is larger than %d KiB", name, maxSchema>>10).WithHint("keep only the definitions that the answer needs")
	}
	schema := jsontext.Value(core.DecodeText(data))
	if err := schema.Compact(); err != nil {
		return "", core.Errorf(core.Usage, "%s is not JSON: %w", name, err).WithHint("give --schema a JSON Schema file")
	}
	_, err = headless.ParseSchema(string(schema))
	return string(schema), err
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

// answerText is what a run that succeeded prints and saves.
func answerText(result agent.Result) string {
	switch {
	case result.Output != nil:
		return string(result.Output) + "\n"
	case result.Verify != nil && result.Steps == 0:
		return ""
	}
	return withFinalNewline(*result.Answer)
}

func (p *progress) verified(found agent.Finding) {
	remark := "passed"
	if found.IsError {
		remark = strings.TrimSpace("failed " + remarkOn(found.Text, false))
	}
	p.in.stderr.printf("    %s\n", p.fit(remark))
}
