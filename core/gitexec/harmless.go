package gitexec

import (
	"slices"
	"strings"
)

// needsNoNamedProgram is true of calls that no filter, driver or hook can take part in, which saves
// asking git for their names. Such a call reads no working file, prints no patch, and writes no ref or index.
func needsNoNamedProgram(subcommand string, args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 && subcommand != "symbolic-ref" {
		args = args[:end]
	}
	const listing = "-z --raw --name-only --no-abbrev --no-renames --find-renames --diff-filter= --ignore-submodules --ignore-submodules= --end-of-options "
	switch subcommand {
	case "check-attr", "config", "for-each-ref", "ls-tree", "merge-base", "pack-objects", "rev-list", "rev-parse", "show-ref", "unpack-objects", "var":
		return true
	case "cat-file":
		return len(args) == 1 && strings.HasPrefix(args[0], "--batch")
	case "symbolic-ref":
		return slices.Equal(args, []string{"HEAD"}) || slices.Equal(args, []string{"--quiet", "HEAD"})
	case "ls-files":
		return optionsAmong(args, "-z --cached --stage --debug --unmerged --others --ignored --exclude-standard")
	case "diff", "diff-index":
		return len(args) > 0 && args[0] == "--cached" && (slices.Contains(args, "--raw") || slices.Contains(args, "--name-only")) && optionsAmong(args[1:], listing)
	case "diff-tree":
		return optionsAmong(args, listing+"-r --root --no-commit-id")
	case "log":
		return optionsAmong(args, "--walk-reflogs --ignore-missing --no-merges --max-count= --encoding= --date= --format=")
	}
	return false
}

// optionsAmong reports whether each option in args is a known one. Those that end in "=" take any value.
func optionsAmong(args []string, known string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool {
		if name, _, valued := strings.Cut(arg, "="); valued {
			arg = name + "="
		}
		return strings.HasPrefix(arg, "-") && !slices.Contains(strings.Fields(known), arg)
	})
}
