package commands

import (
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core/session"
)

func sessionRepairCommand() *command {
	return &command{
		name:     "repair",
		operands: "SESSION",
		summary:  "Mend a log that dsh or the model's server refuses",
		description: `Mends tool calls without a result, torn tails, damaged frames and logs that two programs
			wrote at once, and says what was lost. The log keeps its format, its id and all unknown events.

			The mended log is a copy in dshkit's home, unless -o or --in-place is given. A healthy log is left alone.`,
		examples: []string{
			`dshkit session repair last`,
			`dshkit session repair 4c41 --in-place`,
		},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the copy to the new file `FILE`"},
			&cli.BoolFlag{Name: "in-place", Usage: "replace the log, and keep a backup beside it"},
		},
		run: repairSession,
	}
}

type repairReport struct{ session.Repaired }

func repairSession(in *invocation) (report, error) {
	target := session.RepairTarget{InPlace: in.flags.Bool("in-place")}
	switch output := in.flags.String("output"); {
	case !in.flags.IsSet("output"):
	case target.InPlace:
		return nil, in.command.usageError("give --output or --in-place, not both")
	case output == "-" || strings.HasSuffix(output, "/"):
		return nil, in.command.usageError("--output needs the name of a file")
	default:
		target.Output = in.path(output)
	}
	homes, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	repaired, err := homes.Repair(path, target)
	if err != nil {
		return nil, err
	}
	if !repaired.Healthy && target == (session.RepairTarget{}) { // only that copy has a folder to itself
		if err := copyGuards(homes.Own, path, repaired.Path); err != nil {
			return nil, err
		}
	}
	if !repaired.Healthy && !target.InPlace {
		in.hint("continue the copy with `dshkit run --resume %q`; for dsh to open it, repair with --in-place", repaired.Path)
	}
	return repairReport{*repaired}, nil
}

// namedLog resolves a command's only operand, SESSION.
func namedLog(in *invocation) (session.Homes, string, error) {
	operands := slices.Concat(in.operands, in.rest)
	if len(operands) != 1 {
		return session.Homes{}, "", in.command.usageError("name one session: `last`, or an id from `dshkit session list`")
	}
	settings, err := in.settings()
	if err != nil {
		return session.Homes{}, "", err
	}
	homes := homesOf(settings)
	path, err := homes.Find(operands[0], in.dir)
	return homes, path, err
}

func (r repairReport) writeText(out *stream) {
	if r.Healthy {
		out.printf("%s %s needs no repair; nothing was written\n", paint("healthy:", color.Bold), r.Source)
		return
	}
	for _, mend := range r.Mended {
		out.printf("%s %s (%d)\n", paint("mended:", color.FgGreen), mend.What, mend.Count)
	}
	for _, lost := range r.Lost {
		out.printf("%s %s\n", paint("lost:", color.FgRed), lost)
	}
	if r.Backup != nil {
		out.printf("%s %s\n", paint("backup:", color.Bold), *r.Backup)
	}
	label := "written:"
	if !r.Written {
		label = "already written:"
	}
	out.printf("%s %s\n", paint(label, color.Bold), r.Path)
}
