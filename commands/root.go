package commands

import (
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

func rootCommand() *command {
	return &command{
		name:    "dshkit",
		summary: "Run DeepSeek coding agents unattended, and record and replay their work",
		examples: []string{
			`dshkit run "fix the failing test" --record fix.jsonl`,
			`dshkit cassette replay fix.jsonl`,
			`dshkit config`,
		},
		flags: []cli.Flag{&cli.BoolFlag{Name: "version", Usage: "print the version"}},
		subcommands: []*command{
			runCommand(),
			batchCommand(),
			cassetteCommand(),
			reviewCommand(),
			gitCommand(),
			doctorCommand(),
			exportCommand(),
			sessionCommand(),
			balanceCommand(),
			usageCommand(),
			configCommand(),
			completionCommand(),
		},
		run: func(in *invocation) (report, error) {
			if !in.flags.Bool("version") {
				return nil, in.command.needsSubcommand()
			}
			return currentVersion(), nil
		},
	}
}

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// currentVersion is what the Go toolchain stamped from the tag or commit.
func currentVersion() versionReport {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	return versionReport{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionReport) writeText(out *stream) {
	out.printf("dshkit %s (%s, %s)\n", v.Version, v.Go, v.Platform)
}
