package commands

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"dshkit/core"
)

// A command is a node of the command tree. The frame parses its flags, calls run
// and prints the outcome, so that every command follows the same rules.
type command struct {
	name        string
	operands    string // as help shows them, such as "[TASK | -]"; empty if it takes none
	summary     string
	description string
	examples    []string

	flags    []cli.Flag // a `WORD` in a flag's usage names its value
	settings []string   // the settings that it takes as flags, by name

	subcommands []*command

	// run returns what it found even when it fails. The report may be nil.
	run func(*invocation) (report, error)
	// failed, if set, stands in when there is an error and no report, as after a bad flag.
	// It is only printed as JSON.
	failed func(*core.Error) report
	// ended, if set, hears of every outcome, even a bad flag, and returns the report to print.
	ended func(*invocation, commandLine, report, error) report

	// linesFlag, if set, names the flag with which run prints JSON lines by itself.
	// The frame then ends them with lastLine, given what --json would have printed.
	linesFlag string
	lastLine  func(found report, object jsontext.Value) any

	// protocol, if set, names what run speaks on stdout, where the frame then prints only help.
	protocol string

	path string // such as "dshkit cassette replay"; set when the command is reached
}

// A report is what a command found. It marshals as a JSON object, to which the frame adds "error".
type report interface {
	writeText(out *stream)
}

func (c *command) subcommand(name string) *command {
	for _, sub := range c.subcommands {
		if sub.name == name {
			sub.path = c.path + " " + name
			return sub
		}
	}
	return nil
}

func (c *command) subcommandNames() []string {
	var names []string
	for _, sub := range c.subcommands {
		names = append(names, sub.name)
	}
	return names
}

// usageError points to the command's help.
func (c *command) usageError(format string, args ...any) *core.Error {
	return core.Errorf(core.Usage, format, args...).WithHint("see `%s --help`", c.path)
}

func (c *command) needsSubcommand() error {
	return c.usageError("%s needs a command: %s", c.path, strings.Join(c.subcommandNames(), ", "))
}

func (c *command) unknownFlag(written string, candidates []string) error {
	err := c.usageError("%s has no flag %s", c.path, written)
	if meant := core.Suggest(strings.TrimLeft(written, "-"), candidates); meant != "" {
		return err.WithHint("did you mean %s?", dashed(meant))
	}
	return err
}

func (c *command) unknownCommand(word string) error {
	err := c.usageError("%s has no command %s", c.path, word)
	var meant []string
	for _, sub := range c.subcommands {
		if sub.subcommand(word) != nil {
			meant = append(meant, sub.name+" "+word)
		}
	}
	switch near := core.Suggest(word, c.subcommandNames()); {
	case meant != nil:
	case findFlag(c.flags, "--"+word) != nil:
		meant = []string{"--" + word}
	case c.subcommand("run") != nil && strings.Contains(word, " "):
		meant = []string{"run TASK"}
	case near != "":
		meant = []string{near}
	default:
		return err
	}
	return err.WithHint("did you mean `%s %s`?", c.path, strings.Join(meant, "` or `"+c.path+" "))
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
