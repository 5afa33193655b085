package commands

import (
	"cmp"
	"flag"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"dshkit/core"
)

// flagValues gives each flag's value with its type, by the flag's first name.
type flagValues struct {
	*cli.Context
	given map[string][]string
}

// IsSet tells whether a flag was given. The library's own runs a regular expression for every flag.
func (v flagValues) IsSet(name string) bool { return v.given[name] != nil }

// StringSlice returns a repeated flag's values as they were written. The library's own splits them at commas.
func (v flagValues) StringSlice(name string) []string { return slices.Clone(v.given[name]) }

// parseFlags checks the options and gives them their types.
func (l commandLine) parseFlags() (flagValues, error) {
	flags, set := l.command.allFlags(), flag.NewFlagSet(l.command.path, flag.ContinueOnError)
	for _, declared := range flags {
		if err := declared.Apply(set); err != nil {
			return flagValues{}, err
		}
	}
	values := flagValues{cli.NewContext(&cli.App{}, set, nil), map[string][]string{}}
	for _, given := range l.options {
		value, err := l.command.checkOption(flags, given)
		if err != nil {
			return flagValues{}, err
		}
		if set.Set(given.name, value) != nil {
			return flagValues{}, l.command.usageError("%s must be %s, not %q", given.written, kindOf(findFlag(flags, given.written)), value)
		}
		if limit, isTime := values.Value(given.name).(time.Duration); isTime && limit < time.Millisecond {
			return flagValues{}, l.command.usageError("%s must be at least 1ms", given.written)
		}
		values.given[given.name] = append(values.given[given.name], value)
	}
	return values, nil
}

// checkOption returns the value that an option gives its flag.
func (c *command) checkOption(flags []cli.Flag, given option) (string, error) {
	switch flag := findFlag(flags, given.written); {
	case flag == nil:
		return "", c.unknownFlag(given.written, flagNames(flags))
	case takesValue(flag) && given.value == "":
		return "", c.usageError("%s needs a value", given.written)
	case given.hasValue && given.value == "": // --confirm="$UNSET" must not confirm
		return "", c.usageError("%s= needs true or false", given.written)
	case choicesOf(flag) != nil:
		value, err := core.OneOf(given.value, choicesOf(flag))
		if err != nil {
			return "", c.usageError("%s %w", given.written, err)
		}
		return value, nil
	}
	return cmp.Or(given.value, "true"), nil
}

func flagNames(flags []cli.Flag) []string {
	var names []string
	for _, flag := range flags {
		names = append(names, flag.Names()...)
	}
	return names
}

func kindOf(flag cli.Flag) string {
	switch flag.(type) {
	case *cli.BoolFlag:
		return "true or false"
	case *cli.DurationFlag:
		return "a time with a unit, such as 90s, 15m or 2h"
	default:
		return "a whole number"
	}
}
