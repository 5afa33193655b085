package commands

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"
)

// commandLine is the arguments, sorted by kind. urfave/cli stops reading flags at
// the first operand and at the first mistake, yet a --json after either must count.
type commandLine struct {
	command  *command
	options  []option
	operands []string
	rest     []string // what follows "--"; nil if there is no "--"
}

type option struct {
	written  string // as the user spelt it, without the value
	name     string // the flag's first name; empty if the command has no such flag
	value    string
	hasValue bool
	leading  bool // it stands before the first operand
}

func splitArguments(root *command, args []string) commandLine {
	root.path = root.name
	line := commandLine{command: root}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch sub := line.command.subcommand(arg); {
		case arg == "--":
			line.rest, args = append([]string{}, args...), nil
		case looksLikeFlag(arg):
			var next option
			next, args = line.command.takeOption(arg, args)
			next.leading = line.operands == nil
			line.options = append(line.options, next)
		case sub != nil && line.operands == nil:
			line.command = sub
		case arg == "help" && line.command.subcommands != nil && line.operands == nil:
			line.options = append(line.options, option{written: "--help"})
		default:
			line.operands = append(line.operands, arg)
		}
	}
	flags := line.command.allFlags()
	for i, given := range line.options {
		if flag := findFlag(flags, given.written); flag != nil {
			line.options[i].name = flag.Names()[0]
		}
	}
	return line
}

// looksLikeFlag is false for "-" and for prose such as "- fix the test".
func looksLikeFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return len(name) > 1 && name[0] == '-' && !strings.ContainsFunc(name, unicode.IsSpace)
}

// takeOption reads one flag and its value. Another flag is never taken for the value:
// `--record $UNSET --json` must not write a file of that name.
func (c *command) takeOption(arg string, following []string) (option, []string) {
	var taken option
	taken.written, taken.value, taken.hasValue = strings.Cut(arg, "=")
	if taken.hasValue || len(following) == 0 {
		return taken, following
	}
	if !takesValue(c.reachableFlag(taken.written)) {
		return taken, following
	}
	if next, _, _ := strings.Cut(following[0], "="); following[0] == "--" || looksLikeFlag(next) && c.reachableFlag(next) != nil {
		return taken, following
	}
	taken.value, taken.hasValue = following[0], true
	return taken, following[1:]
}

// reachableFlag looks in subcommands too, since a flag may come before its command.
func (c *command) reachableFlag(written string) cli.Flag {
	if flag := findFlag(c.allFlags(), written); flag != nil {
		return flag
	}
	return findFlag(c.flagsBelow(), written)
}

func (c *command) flagsBelow() (flags []cli.Flag) {
	for _, sub := range c.subcommands {
		flags = slices.Concat(flags, sub.allFlags(), sub.flagsBelow())
	}
	return flags
}

func findFlag(flags []cli.Flag, written string) cli.Flag {
	name, isFlag := strings.CutPrefix(written, "-")
	for _, flag := range flags {
		if isFlag && slices.Contains(flag.Names(), strings.TrimPrefix(name, "-")) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	described, ok := flag.(cli.DocGenerationFlag)
	return ok && described.TakesValue()
}

// value returns the last value given for a flag. It works on a line that has mistakes.
func (l commandLine) value(name string) (string, bool) {
	for _, given := range slices.Backward(l.options) {
		if given.name == name && name != "" {
			return given.value, true
		}
	}
	return "", false
}

// isOn is value for a switch.
func (l commandLine) isOn(name string) bool {
	value, given := l.value(name)
	on, _ := strconv.ParseBool(cmp.Or(value, "true"))
	return given && on
}

func (l commandLine) words() []string { return slices.Concat(l.operands, l.rest) }

// checkCommand refuses a word where a subcommand should stand.
func (l commandLine) checkCommand() error {
	words := l.words()
	if len(words) == 0 || l.command.subcommands == nil || l.command.operands != "" {
		return nil
	}
	// The word may be the value of a misspelt flag before it.
	for _, given := range l.options {
		if given.leading && l.command.reachableFlag(given.written) == nil {
			return l.command.unknownFlag(given.written, flagNames(append(l.command.allFlags(), l.command.flagsBelow()...)))
		}
	}
	return l.command.unknownCommand(words[0])
}
