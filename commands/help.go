package commands

import (
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"
)

const helpWidth = 80

type helpReport struct {
	Usage       string      `json:"usage"`
	Summary     string      `json:"summary"`
	Description string      `json:"description"`
	Examples    []string    `json:"examples"`
	Commands    []helpEntry `json:"commands"`
	Flags       []helpEntry `json:"flags"`
	Settings    []helpEntry `json:"settings"`
	SharedFlags []helpEntry `json:"sharedFlags"`
}

type helpEntry struct {
	Name string `json:"name"`
	Help string `json:"help"`
}

func helpFor(c *command) helpReport {
	help := helpReport{
		Summary: c.summary, Description: strings.TrimSpace(c.description), Examples: c.examples,
		Flags: describeFlags(c.flags), Settings: describeFlags(c.settingFlags()), SharedFlags: describeFlags(sharedFlags()),
	}
	if c.protocol != "" {
		help.SharedFlags = slices.DeleteFunc(help.SharedFlags, func(flag helpEntry) bool { return strings.HasPrefix(flag.Name, "--j") }) // --json and --jq
	}
	operands := c.operands
	for _, sub := range c.subcommands {
		if operands = "COMMAND"; c.operands != "" {
			operands = "[COMMAND] " + c.operands
		}
		help.Commands = append(help.Commands, helpEntry{sub.name, sub.summary})
	}
	help.Usage = strings.TrimSpace(c.path + " [flags] " + operands)
	return help
}

func describeFlags(flags []cli.Flag) []helpEntry {
	var entries []helpEntry
	for _, flag := range flags {
		described := flag.(cli.DocGenerationFlag)
		var names []string
		for _, name := range flag.Names() {
			names = append(names, dashed(name))
		}
		slices.SortStableFunc(names, func(a, b string) int { return min(len(a), 3) - min(len(b), 3) }) // short ones first
		entry := helpEntry{strings.Join(names, ", "), flagHelp(flag)}
		if described.TakesValue() {
			entry.Name += " " + placeholder(flag)
			if value := defaultText(described); value != "" {
				entry.Help += " (default: " + value + ")"
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func flagHelp(flag cli.Flag) string {
	return strings.ReplaceAll(flag.(cli.DocGenerationFlag).GetUsage(), "`", "")
}

// defaultText is empty for a zero, and has 10m where Go prints 10m0s.
func defaultText(flag cli.DocGenerationFlag) string {
	text := strings.Trim(flag.GetDefaultText(), `"`)
	if text == "0" || text == "0s" {
		return ""
	}
	return strings.Replace(strings.Replace(text, "h0m0s", "h", 1), "m0s", "m", 1)
}

func placeholder(flag cli.Flag) string {
	if setting, ok := flag.(*settingFlag); ok {
		return setting.placeholder
	}
	if parts := strings.Split(flag.(cli.DocGenerationFlag).GetUsage(), "`"); len(parts) > 2 {
		return parts[1]
	}
	return "VALUE"
}

func (h helpReport) writeText(out *stream) {
	out.printf("%s.\n\n%s\n  %s\n", h.Summary, paint("Usage", color.Bold), h.Usage)
	if h.Description != "" {
		for paragraph := range strings.SplitSeq(h.Description, "\n\n") {
			out.printf("\n%s\n", wrap(paragraph, 0, helpWidth))
		}
	}
	if len(h.Examples) > 0 {
		out.printf("\n%s\n", paint("Examples", color.Bold))
	}
	for _, example := range h.Examples {
		out.printf("%s\n", foldCommand("  "+example))
	}
	writeEntries(out, "Commands", h.Commands)
	writeEntries(out, "Flags", h.Flags)
	writeEntries(out, "Settings (also DSHKIT_* variables, and keys in settings files)", h.Settings)
	writeEntries(out, "Flags of every command", h.SharedFlags)
}

// foldCommand breaks a long line before a flag, a pipe or an && that is outside quotes, as a shell allows.
func foldCommand(line string) string {
	if len(line) <= helpWidth {
		return line
	}
	for at := helpWidth - len(` \`); strings.TrimSpace(line[:at]) != ""; at-- {
		quoted := strings.Count(line[:at], `"`)%2 == 1 || strings.Count(line[:at], "'")%2 == 1
		if rest := line[at:]; !quoted && (strings.HasPrefix(rest, " --") || strings.HasPrefix(rest, " | ") || strings.HasPrefix(rest, " && ")) {
			return line[:at] + " \\\n" + foldCommand("   "+line[at:])
		}
	}
	return line
}

func writeEntries(out *stream, title string, entries []helpEntry) {
	if len(entries) == 0 {
		return
	}
	width := 0
	for _, entry := range entries {
		width = max(width, len(entry.Name))
	}
	out.printf("\n%s\n", paint(title, color.Bold))
	for _, entry := range entries {
		out.printf("  %-*s  %s\n", width, paint(entry.Name, color.FgCyan), wrap(entry.Help, width+4, helpWidth))
	}
}
