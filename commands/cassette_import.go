package commands

import (
	"github.com/urfave/cli/v2"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
)

func cassetteImportCommand() *command {
	return &command{
		name:     "import",
		operands: "SESSION",
		summary:  "Turn a session that dsh or dshkit logged into a cassette",
		description: `SESSION is an id, the start of one, last, or the path of a log, its folder or dsh's export ZIP.
			Each turn that came to an answer or a limit becomes a run. Secrets, the user's own instructions and
			results that show ignored or outside files stay out.

			dsh's turns match by order, and what they did to files is unknown.`,
		examples: []string{
			`dshkit cassette import last -o fix.jsonl`,
			`dshkit cassette import export.zip --turn 2 -o second.jsonl`,
		},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write the cassette to `FILE`"},
			&cli.IntFlag{Name: "turn", Usage: "take only turn `N`, with the earlier dialogue as its history", DefaultText: "all"},
		},
		run: importSession,
	}
}

type importReport struct {
	Path *string `json:"path"` // nil if nothing was written
	*cassette.Imported
}

func importSession(in *invocation) (report, error) {
	output, turn := in.flags.String("output"), in.flags.Int("turn")
	switch {
	case len(in.operands) != 1 || in.rest != nil:
		return nil, in.command.usageError("name one session")
	case output == "":
		return nil, in.command.usageError("name the cassette to write, with -o FILE")
	case in.flags.IsSet("turn") && turn < 1:
		return nil, in.command.usageError("--turn counts from 1")
	}
	path, _, err := cassetteToWrite(in, output)
	if err != nil {
		return nil, err
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	log, err := homesOf(settings).Find(in.operands[0], in.dir)
	if err != nil {
		return nil, err
	}
	imported, err := cassette.Import{Log: log, Turn: turn, Task: taskOfMachine(in, settings)}.Save(path)
	switch {
	case imported == nil:
		return nil, err
	case err != nil:
		return importReport{Imported: imported}, err
	}
	return importReport{Path: &output, Imported: imported}, nil
}

// taskOfMachine runs nothing. It knows this machine's secrets and folders, for the commands that keep them out of cassettes.
func taskOfMachine(in *invocation, settings core.Settings) agent.Task {
	task := agent.Task{Root: in.dir, Dir: in.dir, Grant: agent.Grant{Home: settings.Home, Vars: in.env.Vars}}
	if key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome); err == nil {
		task.Grant.Endpoint.Key = key.Value
	}
	task.Emit = func(event agent.Event) {
		if warned, ok := event.(agent.Warned); ok {
			in.warn("%s", warned.Message)
		}
	}
	return task
}

func (r importReport) writeText(out *stream) {
	if r.Path == nil {
		return
	}
	steps, calls, withheld := 0, 0, 0
	for _, run := range r.Runs {
		steps, calls, withheld = steps+run.Steps, calls+run.Calls, withheld+run.Withheld
	}
	out.printf("%s: %s, %s, %s", *r.Path, counted(len(r.Runs), "run"), counted(steps, "step"), counted(calls, "call"))
	if withheld > 0 {
		out.printf("; %s withheld", counted(withheld, "private result"))
	}
	out.printf("\n")
}
