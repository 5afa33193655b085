package commands

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
)

func sharedFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "json", Usage: "print one JSON object, also on failure"},
		&cli.StringFlag{Name: "jq", Usage: "print what the jq filter `EXPR` makes of that object"},
		&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "print no progress, warnings or hints"},
		oneOf(cli.StringFlag{Name: "color", Usage: "use colour `WHEN`: auto, always or never", Value: "auto"}, "auto", "always", "never"),
		&cli.StringFlag{Name: "C", Usage: "work in `DIR`; relative paths start there"},
		&cli.StringFlag{Name: "config", Usage: "read settings from `FILE`, and trust it"},
		&cli.BoolFlag{Name: "help", Aliases: []string{"h"}, Usage: "print this help"},
	}
}

func (c *command) settingFlags() []cli.Flag {
	if c.settings == nil {
		return nil
	}
	var flags []cli.Flag
	for _, setting := range core.SettingTable() {
		if !slices.Contains(c.settings, setting.Name) {
			continue
		}
		flags = append(flags, &settingFlag{
			StringFlag: cli.StringFlag{
				Name: setting.Name, Aliases: strings.Fields(setting.Short), Usage: setting.Help, DefaultText: setting.Default,
			},
			placeholder: setting.Placeholder, choices: setting.Choices,
		})
	}
	return flags
}

// A settingFlag only collects text. The settings table says what is valid.
type settingFlag struct {
	cli.StringFlag
	placeholder string
	choices     []string
}

// A choiceFlag takes one of a few words, which the frame checks and shells complete.
type choiceFlag struct {
	cli.StringFlag
	choices []string
}

func oneOf[Word ~string](flag cli.StringFlag, choices ...Word) cli.Flag {
	chosen := &choiceFlag{StringFlag: flag}
	for _, choice := range choices {
		chosen.choices = append(chosen.choices, string(choice))
	}
	return chosen
}

func choicesOf(flag cli.Flag) []string {
	switch flag := flag.(type) {
	case *choiceFlag:
		return flag.choices
	case *settingFlag:
		return flag.choices
	}
	return nil
}

func (c *command) allFlags() []cli.Flag {
	return slices.Concat(c.flags, c.settingFlags(), sharedFlags())
}

// allSettings is for a command that takes every setting that can be a flag, but for run's own.
func allSettings() []string { return settingNames(false) }

func runSettings() []string { return settingNames(true) }

func settingNames(withRunOnly bool) []string {
	var names []string
	for _, setting := range core.SettingTable() {
		if !setting.NoFlag && (withRunOnly || !setting.RunOnly) {
			names = append(names, setting.Name)
		}
	}
	return names
}
