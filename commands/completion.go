package commands

import (
	"embed"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
)

// The scripts only pass the line to dshkit, so they hold for every version of it.
//
//go:embed completion
var completionScripts embed.FS

func completionCommand() *command {
	return &command{
		name:        "completion",
		operands:    "SHELL",
		summary:     "Print a script that completes commands and flags",
		description: `SHELL is bash, zsh, fish or powershell. Load the script from that shell's start-up file.`,
		examples: []string{
			`eval "$(dshkit completion bash)"`,
			`dshkit completion fish > dshkit.fish`,
		},
		flags: []cli.Flag{&cli.StringFlag{Name: "line", Usage: "instead, print the words that could end the command line `TEXT`"}},
		run:   complete,
	}
}

type completionScript struct {
	Script string `json:"script"`
}

func (c completionScript) writeText(out *stream) { out.printf("%s", c.Script) }

type completions struct {
	Words []helpEntry `json:"words"`
}

func (c completions) writeText(out *stream) {
	for _, word := range c.Words {
		out.printf("%s\t%s\n", word.Name, word.Help)
	}
}

func complete(in *invocation) (report, error) {
	if in.flags.IsSet("line") && in.operands == nil {
		return completeLine(rootCommand(), in.flags.String("line")), nil
	}
	if in.flags.IsSet("line") || len(in.operands) != 1 {
		return nil, in.command.usageError("give one shell: bash, zsh, fish or powershell")
	}
	shell, err := core.OneOf(in.operands[0], []string{"bash", "zsh", "fish", "powershell"})
	if err != nil {
		return nil, in.command.usageError("the shell %w", err)
	}
	script, err := completionScripts.ReadFile("completion/" + shell)
	return completionScript{string(script)}, err
}

// completeLine finds none where a path may stand, which the shell then completes by itself.
func completeLine(root *command, text string) completions {
	_, arguments, _ := strings.Cut(strings.TrimSpace(text), " ")
	words, begun := strings.Fields(arguments), ""
	if last := len(words) - 1; last >= 0 && !strings.HasSuffix(text, " ") {
		words, begun = words[:last], words[last]
	}
	candidates := nextWords(root, words, strings.HasPrefix(begun, "-"))
	return completions{slices.DeleteFunc(candidates, func(word helpEntry) bool { return !strings.HasPrefix(word.Name, begun) })}
}

func nextWords(root *command, words []string, isFlag bool) (next []helpEntry) {
	line := splitArguments(root, words)
	flags := line.command.allFlags()
	var open cli.Flag // the flag whose value comes next
	if len(words) > 0 {
		open = line.command.reachableFlag(words[len(words)-1])
	}
	switch {
	case line.rest != nil:
	case takesValue(open):
		for _, choice := range choicesOf(open) {
			next = append(next, helpEntry{Name: choice})
		}
	case isFlag:
		for _, flag := range flags {
			next = append(next, helpEntry{dashed(flag.Names()[0]), flagHelp(flag)})
		}
	case line.operands == nil:
		next = helpFor(line.command).Commands
	}
	return next
}
