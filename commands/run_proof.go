package commands

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/headless"
	"dshkit/headless/userfile"
)

const maxSchema = 256 << 10

func proofFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "verify", Usage: "run `CMD` when the model stops, and succeed only if it exits 0"},
		&cli.DurationFlag{Name: "verify-timeout", Value: 10 * time.Minute, Usage: "give each run of that command `DURATION`"},
		&cli.IntFlag{Name: "verify-retries", Value: 3, Usage: "send the model back at most `N` times for --verify, --protect and --schema"},
		&cli.StringSliceFlag{Name: "protect", Usage: "fail if a file that matches `GLOB` is changed, added or deleted; can be repeated"},
	}
}

// useProof lays the flags over what a cassette has said, if there is one.
func (p *runPlan) useProof(in *invocation) (err error) {
	flags, proof := in.flags, &p.task.Spec.Proof
	switch {
	case flags.IsSet("verify") && strings.TrimSpace(flags.String("verify")) == "":
		return in.command.usageError("--verify needs a command")
	case flags.Int("verify-retries") < 0:
		return in.command.usageError("--verify-retries cannot be less than 0")
	}
	proof.IfFailing = flags.Bool("if-failing") || proof.IfFailing && !flags.IsSet("verify")
	given := func(name string, byDefault bool) bool { return flags.IsSet(name) || byDefault && !p.standsIn }
	if flags.IsSet("verify") {
		proof.Verify, p.task.Grant.Verify = flags.String("verify"), flags.String("verify")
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
	return err
}

// refuseIdleProofFlags comes after useGuards, since a session may bring the check.
func (p *runPlan) refuseIdleProofFlags(in *invocation) error {
	proof := p.guards.Proof
	for _, name := range []string{"if-failing", "verify-timeout"} {
		if in.flags.IsSet(name) && proof.Verify == "" {
			return in.command.usageError("--%s does nothing without --verify", name)
		}
	}
	if in.flags.IsSet("verify-retries") && proof.Verify == "" && len(proof.Protect) == 0 && !in.flags.IsSet("schema") {
		return in.command.usageError("--verify-retries does nothing without --verify, --protect or --schema")
	}
	return nil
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
	text, err := in.readText(ctx, "the schema", name, maxSchema)
	if err != nil {
		return "", err
	}
	schema := jsontext.Value(text)
	if err := schema.Compact(jsontext.AllowDuplicateNames(false)); err != nil {
		return "", core.Errorf(core.Usage, "%w", userfile.JSONError(name, text, err)).WithHint("give --schema a JSON Schema file")
	}
	if err := headless.CheckSchema(string(schema)); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(schema), nil
}
