package commands

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/doctor"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

func doctorCommand() *command {
	return &command{
		name:     "doctor",
		operands: "[TARGET...]",
		summary:  "Tell whether a plugin will break dsh, before installing or upgrading",
		description: `A target is a folder, a tarball, an npm name or a git spec. A folder is
			judged as if installed from git. Nothing of the plugin or of dsh is run.

			"danger" means that it will not install, load or work on that dsh, and exits 1.
			"warn" means that a person should look, or that a check could not be made:
			with --dsh-version, add --fetch-host to make them all.`,
		examples: []string{
			`dshkit doctor github:OWNER/REPO`,
			`dshkit doctor . --dsh-version 0.2.2-rc.1 --fetch-host --strict --sarif out.sarif`,
			`dshkit doctor --profile web --dsh-version 0.2.2-rc.1 --fetch-host`,
			`dshkit doctor --env`,
		},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "dsh-version", Usage: "check against dsh `VERSION`, not the one installed"},
			&cli.BoolFlag{Name: "fetch-host", Usage: "download that version to read its exports and rows"},
			&cli.StringFlag{Name: "dsh-dir", Usage: "check against the dsh installed in `DIR`"},
			&cli.StringFlag{Name: "profile", Usage: "check all that is installed in dsh's profile `NAME`"},
			&cli.BoolFlag{Name: "strict", Usage: "exit 1 on warn too"},
			&cli.StringFlag{Name: "sarif", Usage: "also write the findings to `FILE` as SARIF 2.1.0"},
			&cli.BoolFlag{Name: "env", Usage: "check this machine's set-up instead"},
		},
		run: runDoctor,
	}
}

func runDoctor(in *invocation) (report, error) {
	targets, sarif := slices.Concat(in.operands, in.rest), in.path(in.flags.String("sarif"))
	if err := checkDoctorUsage(in, targets); err != nil {
		return nil, err
	}
	if in.flags.Bool("env") {
		return examineMachine(in)
	}
	if sarif != "" {
		if _, err := in.outputPath(in.flags.String("sarif")); err != nil {
			return nil, err
		}
	}
	defer collectLater()() // syntax trees are garbage as soon as they are read
	examined, err := examinePlugins(in, targets)
	if err != nil {
		return nil, err
	}
	found := doctorReport{examined}
	if sarif != "" {
		if err := core.WriteOutput(sarif, func(to io.Writer) error { return found.writeSARIF(to, in.dir) }); err != nil {
			return found, err
		}
	}
	if fix, ok := found.onlySkipped(); ok && in.flags.Bool("strict") {
		return found, core.Errorf(core.Warned, "some checks could not be made, and --strict is set").WithHint("%s", fix)
	}
	return found, verdictError(in, found.Verdict)
}

func checkDoctorUsage(in *invocation, targets []string) error {
	flags, refuse := in.flags, in.command.usageError
	for _, name := range []string{"dsh-version", "dsh-dir", "profile", "sarif"} {
		if flags.IsSet(name) && flags.String(name) == "" {
			return refuse("--%s is empty", name)
		}
	}
	env, profile := flags.Bool("env"), flags.IsSet("profile")
	switch {
	case len(targets) == 0 && !env && !profile:
		return refuse("%s needs a target, --profile or --env", in.command.path).WithHint("`%s .` checks the plugin in this folder", in.command.path)
	case env && profile, len(targets) > 0 && (env || profile):
		return refuse("give only one of targets, --profile and --env")
	case slices.Contains(targets, ""):
		return refuse("a target is empty")
	case env && (flags.IsSet("dsh-version") || flags.IsSet("sarif")):
		return refuse("--dsh-version and --sarif do nothing with --env")
	case flags.IsSet("dsh-version") && flags.IsSet("dsh-dir"):
		return refuse("give only one of --dsh-version and --dsh-dir")
	case flags.Bool("fetch-host") && !flags.IsSet("dsh-version"):
		return refuse("--fetch-host needs --dsh-version")
	}
	return nil
}

func examinePlugins(in *invocation, targets []string) (doctor.Report, error) {
	settings, err := in.settings()
	if err != nil {
		return doctor.Report{}, err
	}
	options := source.Options{Dir: in.dir, Vars: in.env.Vars}
	dsh, err := findHost(in, settings)
	if err == nil && in.flags.Bool("fetch-host") {
		dsh, err = host.Fetch(in.ctx, source.NewRegistry(options), dsh.Version)
	}
	if err != nil {
		return doctor.Report{}, err
	}
	if in.flags.IsSet("profile") {
		return doctor.CheckProfile(settings.DshHome, in.flags.String("profile"), dsh)
	}
	return doctor.Examine(in.ctx, targets, dsh, options)
}

func findHost(in *invocation, settings core.Settings) (*host.Host, error) {
	return host.Find(host.Options{
		Version: in.flags.String("dsh-version"), Dir: in.path(in.flags.String("dsh-dir")), Home: settings.DshHome, Vars: in.env.Vars,
	})
}

func verdictError(in *invocation, verdict doctor.Status) error {
	switch {
	case verdict == doctor.Danger:
		return core.Errorf(core.Danger, "something will not install, load or work").WithHint("apply the fix under each danger")
	case verdict == doctor.Warn && in.flags.Bool("strict"):
		return core.Errorf(core.Warned, "there are warnings, and --strict is set").WithHint("apply their fixes, or leave out --strict")
	}
	return nil
}
