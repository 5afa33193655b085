package node

import (
	_ "embed" // for builtins.txt
	"slices"
	"strings"
)

// builtins has a line for each of Node's own modules in Usual: the release, the module as builtinModules
// spells it, and its exports. Lines of other releases hold only what Usual lacks. builtins.mjs writes it.
//
//go:embed builtins.txt
var builtins string

// Usual is the major release of Node on which every dsh runs.
const Usual = "24"

// Builtin reports whether Node itself answers for a specifier, if only to say that it has no such module.
func Builtin(specifier string) bool {
	return strings.HasPrefix(specifier, "node:") || len(ReleasesWith(specifier, "default")) > 0
}

// ReleasesWith lists major releases of Node whose own module exports name. If Usual is one, it is the only one listed.
func ReleasesWith(specifier, name string) (releases []string) {
	for line := range strings.Lines(builtins) {
		release, rest, _ := strings.Cut(line, " ")
		module, names, _ := strings.Cut(rest, " ")
		if module != specifier && module != strings.TrimPrefix(specifier, "node:") {
			continue
		}
		// What node:constants holds depends on the system.
		if module == "constants" || slices.Contains(strings.Fields(names), name) {
			releases = append(releases, release)
		}
	}
	return releases
}
